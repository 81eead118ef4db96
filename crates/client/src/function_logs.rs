//! Reads a function's log, and for one request its canary's too, since either may have served that.

use futures::future::OptionFuture;
use hearth_telemetry::{LogLine, LogQuery};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use crate::logs::confirm_deletion;
use crate::object::{FUNCTION, Key};
use crate::releases::canary;
use crate::{LogStream, Result, Server, function};

pub struct FunctionLogs<'a> {
    server: &'a Server,
    key: Key,
    uid: Value,
    query: LogQuery,
    own: LogStream,
    canary: Option<LogStream>,
}

impl<'a> FunctionLogs<'a> {
    pub(crate) async fn open(server: &'a Server, key: Key, object: Value, query: &LogQuery) -> Result<Self> {
        let uid = object["metadata"]["uid"].clone();
        let own = read(server, &key, object, query).await?;
        let may_be_canarys = query.request.is_some() && key.kind == FUNCTION;
        let canary = if may_be_canarys { read_canary(server, &key, query).await? } else { None };
        Ok(Self { server, key, uid, query: query.clone(), own, canary })
    }

    pub(crate) fn kept_since(&self) -> Option<Timestamp> {
        self.own.kept_since.max(self.canary.as_ref().and_then(|it| it.kept_since))
    }

    /// The lines that have arrived since the last call.
    pub async fn next(&mut self) -> Result<Option<Vec<LogLine>>> {
        if !self.query.follow && self.canary.is_some() {
            return self.merged().await.map(Some);
        }
        let lines = self.next_of_either().await?;
        if lines.is_none() && self.query.follow {
            confirm_deletion(self.server, &self.key, &self.uid).await?;
        }
        Ok(lines)
    }

    async fn merged(&mut self) -> Result<Vec<LogLine>> {
        let mut all = Vec::new();
        if let Some(mut canary) = self.canary.take() {
            while let Some(lines) = canary.next().await? {
                all.extend(labelled(&self.key, lines));
            }
        }
        while let Some(lines) = self.own.next().await? {
            all.extend(lines);
        }
        all.sort_by_key(|line| line.time);
        all.drain(..self.query.tail.map_or(0, |tail| all.len().saturating_sub(tail)));
        Ok(all)
    }

    /// Ends with the function's own log.
    async fn next_of_either(&mut self) -> Result<Option<Vec<LogLine>>> {
        loop {
            let of_canary = OptionFuture::from(self.canary.as_mut().map(LogStream::next));
            let lines = tokio::select! {
                lines = self.own.next() => return lines,
                Some(lines) = of_canary => lines?,
            };
            match lines {
                Some(lines) => return Ok(Some(labelled(&self.key, lines))),
                None => self.canary = None,
            }
        }
    }
}

async fn read(server: &Server, key: &Key, object: Value, query: &LogQuery) -> Result<LogStream> {
    let file = query.grep.as_ref().and(function::file_name(&object)).map(str::to_owned);
    let reply = server.internal.logs(&key.to_ref(), &LogQuery { file, ..query.clone() }).await?;
    Ok(LogStream::new(server, reply, object))
}

async fn read_canary(server: &Server, function: &Key, query: &LogQuery) -> Result<Option<LogStream>> {
    let key = canary::key_of(function);
    let object = match server.api.get(&key).await {
        // A role may name the one function that its holder can see.
        Err(error) if error.has_status(StatusCode::FORBIDDEN) => None,
        object => object?.filter(|object| canary::owner_of(&key, object).is_some()),
    };
    let Some(object) = object else { return Ok(None) };
    match read(server, &key, object, query).await {
        Err(error) if error.has_status(StatusCode::NOT_FOUND) => Ok(None),
        stream => stream.map(Some),
    }
}

/// Each line's `instance` also names the canary of `function`.
fn labelled(function: &Key, mut lines: Vec<LogLine>) -> Vec<LogLine> {
    let canary = canary::key_of(function).name;
    lines.iter_mut().for_each(|line| line.instance = format!("{canary}/{}", line.instance).into());
    lines
}
