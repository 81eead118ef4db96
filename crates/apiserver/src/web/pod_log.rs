//! `pods/NAME/log`.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::header;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::query::Query;
use crate::ApiServer;
use crate::live::{PodLog, PodLogLine};
use crate::object::read_stored;
use crate::registry::Resource;
use crate::status::{ApiError, Result};
use crate::store::blocking;

#[derive(Clone, Copy)]
struct Options {
    follow: bool,
    timestamps: bool,
    since: Timestamp,
    tail_lines: usize,
    limit_bytes: usize,
}

pub async fn handle(
    server: &ApiServer,
    pods: &Resource,
    namespace: &str,
    name: &str,
    query: Query,
) -> Result<Response> {
    let options = Options::read(&query, Timestamp::now())?;
    let (key, live) = (pods.key(namespace, name), server.live.clone());
    let missing = || ApiError::not_found(&pods.kind, name);
    let pod = server.source(pods).get(key.clone()).await?.ok_or_else(missing)?;
    let container = choose_container(&read_stored(&pod)?, name, &query)?;
    let log = blocking(move || Ok(live.log(&key.namespace, &key.name, &container))).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], options.body(log)).into_response())
}

fn choose_container(pod: &Value, name: &str, query: &Query) -> Result<String> {
    let lists = ["containers", "initContainers"].into_iter().filter_map(|key| pod["spec"][key].as_array());
    let names: Vec<_> = lists.flatten().filter_map(|container| container["name"].as_str()).collect();
    let default = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
    let chosen = query.text("container").or(default).or(names.first().copied()).unwrap_or_default();
    if !names.contains(&chosen) {
        let choices = names.join(" or ");
        return Err(ApiError::bad_request(format!(
            "container {chosen} is not valid for pod {name}; use {choices}"
        )));
    }
    if query.flag("previous") == Some(true) {
        return Err(ApiError::bad_request(format!(
            "pod {name} has no previous container: a log goes on across restarts, and the \
             newest pod's also holds the lines of instances that have ended"
        )));
    }
    Ok(chosen.to_owned())
}

impl Options {
    fn read(query: &Query, now: Timestamp) -> Result<Self> {
        let since = match (query.number::<u32>("sinceSeconds")?, query.text("sinceTime")) {
            (None, None) => Timestamp::MIN,
            (Some(seconds), None) => {
                now.checked_sub(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MIN)
            }
            (None, Some(time)) => time.parse().map_err(|_| {
                ApiError::bad_request(format!("sinceTime must be like 2026-01-31T12:00:00Z, not {time:?}"))
            })?,
            (Some(_), Some(_)) => {
                return Err(ApiError::bad_request("give sinceSeconds or sinceTime, not both"));
            }
        };
        if query.text("stream").is_some_and(|stream| stream != "All") {
            return Err(ApiError::bad_request("stream must be All: output and errors are kept as one"));
        }
        Ok(Self {
            follow: query.flag("follow") == Some(true),
            timestamps: query.flag("timestamps") == Some(true),
            since,
            tail_lines: query.number("tailLines")?.unwrap_or(usize::MAX),
            limit_bytes: query.number("limitBytes")?.unwrap_or(usize::MAX),
        })
    }

    fn body(self, PodLog { mut past, to_come }: PodLog) -> Body {
        let tail = past.split_off(past.len().saturating_sub(self.tail_lines));
        let to_come = if self.follow { to_come } else { stream::empty().boxed() };
        let batches = stream::iter([tail]).chain(to_come);
        Body::from_stream(stream::unfold(
            (batches, self.limit_bytes),
            move |(mut batches, room)| async move {
                let lines = if room > 0 { batches.next().await? } else { return None };
                let mut text = self.render(lines).into_bytes();
                text.truncate(room);
                let room = room - text.len();
                Some((Ok::<_, Infallible>(text), (batches, room)))
            },
        ))
    }

    fn render(self, lines: Vec<PodLogLine>) -> String {
        let render = |PodLogLine { time, text }| match self.timestamps {
            true => format!("{time:.9} {text}\n"),
            false => text + "\n",
        };
        lines.into_iter().filter(|line| line.time >= self.since).map(render).collect()
    }
}
