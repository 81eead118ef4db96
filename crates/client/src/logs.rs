//! Reads what a function or a Service has printed.

use hearth_telemetry::{KEPT_SINCE_HEADER, LogLine, LogQuery};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::function_logs::FunctionLogs;
use crate::object::{Key, SERVICE};
use crate::{Error, Result, Server, ServiceLogs, function, named};

pub struct LogStream {
    body: Incoming,
    /// The start of a line whose end has not arrived.
    unfinished: Vec<u8>,
    function: Value,
    url: String,
    pub(crate) kept_since: Option<Timestamp>,
}

pub enum Log<'a> {
    Build(Box<LogStream>),
    Function(Box<FunctionLogs<'a>>),
    Service(Box<ServiceLogs<'a>>),
}

/// With `follow`, the log lasts until the function or the Service is deleted, and fails if the server stops.
pub async fn logs<'a>(server: &'a Server, namespace: &str, name: &str, query: &LogQuery) -> Result<Log<'a>> {
    let (key, object) = named::find(server, namespace, name).await?;
    if key.kind == SERVICE {
        return Ok(Log::Service(ServiceLogs::open(server, key, query).await?.into()));
    }
    Ok(Log::Function(FunctionLogs::open(server, key, object, query).await?.into()))
}

impl Log<'_> {
    /// The lines that have arrived since the last call.
    pub async fn next(&mut self) -> Result<Option<Vec<LogLine>>> {
        match self {
            Self::Build(stream) => stream.next().await,
            Self::Function(logs) => logs.next().await,
            Self::Service(logs) => logs.next().await,
        }
    }

    /// If the query reaches back to lines that have made room for newer ones, the time since which none has.
    pub fn kept_since(&self) -> Option<Timestamp> {
        match self {
            Self::Build(stream) => stream.kept_since,
            Self::Function(logs) => logs.kept_since(),
            Self::Service(logs) => logs.kept_since,
        }
    }
}

/// A followed log ends when its owner is deleted, but also when the server stops.
pub(crate) async fn confirm_deletion(server: &Server, owner: &Key, uid: &Value) -> Result<()> {
    let is_there =
        |it: &Value| it["metadata"]["uid"] == *uid && it["metadata"]["deletionTimestamp"].is_null();
    match server.api.get(owner).await {
        Ok(object) if !object.as_ref().is_some_and(is_there) => Ok(()),
        Ok(_) | Err(Error::Connection { .. }) => {
            Err(Error::Connection { url: server.internal.url.clone(), cause: "it has stopped".into() })
        }
        Err(error) => Err(error),
    }
}

impl LogStream {
    pub(crate) fn new(server: &Server, reply: Response<Incoming>, function: Value) -> Self {
        let kept_since = reply.headers().get(KEPT_SINCE_HEADER).and_then(|it| it.to_str().ok()?.parse().ok());
        let (body, url) = (reply.into_body(), server.internal.url.clone());
        Self { body, unfinished: Vec::new(), function, url, kept_since }
    }

    /// The lines that have arrived since the last call.
    pub async fn next(&mut self) -> Result<Option<Vec<LogLine>>> {
        let Some(frame) = self.body.frame().await else { return Ok(None) };
        let data =
            frame.map_err(|error| Error::connection(&self.url, &error))?.into_data().unwrap_or_default();
        let mut lines: Vec<LogLine> =
            whole_lines(&mut self.unfinished, &data).map_err(|error| Error::connection(&self.url, &error))?;
        for line in &mut lines {
            line.text = function::in_user_terms(&self.function, &line.text);
        }
        Ok(Some(lines))
    }
}

pub(crate) fn whole_lines<T: DeserializeOwned>(
    unfinished: &mut Vec<u8>,
    data: &[u8],
) -> serde_json::Result<Vec<T>> {
    unfinished.extend_from_slice(data);
    let end = unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let lines = serde_json::Deserializer::from_slice(&unfinished[..end]).into_iter().collect();
    unfinished.drain(..end);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_may_arrive_in_parts() {
        let line = "{\"time\": \"2026-01-01T00:00:00Z\", \"instance\": \"a\", \"text\": \"é\"}\n".repeat(2);
        let mut unfinished = Vec::new();
        let lines = line.as_bytes().chunks(1).flat_map(|part| whole_lines(&mut unfinished, part).unwrap());
        assert_eq!(lines.map(|line: LogLine| line.text).collect::<Vec<_>>(), ["é", "é"]);
    }
}
