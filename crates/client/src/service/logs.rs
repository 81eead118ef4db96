//! Reads what a Service's Revisions have printed, as one log.

use std::collections::HashMap;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt};
use hearth_dialects::knative::names::ROUTING_STATE;
use hearth_telemetry::{LogLine, LogQuery, Since};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Interval, MissedTickBehavior};

use super::{label, revisions};
use crate::logs::{LogStream, confirm_deletion};
use crate::object::{Key, REVISION, items};
use crate::{Result, Server};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

type Lines = LocalBoxStream<'static, Result<Vec<LogLine>>>;

pub struct ServiceLogs<'a> {
    server: &'a Server,
    service: Key,
    query: LogQuery,
    backlog: Option<Vec<LogLine>>,
    /// `None` unless it follows.
    looks: Option<Interval>,
    /// By the Revision's uid.
    places: HashMap<String, Place>,
    streams: SelectAll<LocalBoxStream<'static, Result<News>>>,
    pub(crate) kept_since: Option<Timestamp>,
}

enum News {
    Lines(Vec<LogLine>),
    /// Of the log of this Revision, with its uid.
    End(Key, Value),
}

enum Place {
    /// Its backlog ended in this line.
    After(Option<LogLine>),
    Followed,
}

impl<'a> ServiceLogs<'a> {
    pub(crate) async fn open(server: &'a Server, service: Key, query: &LogQuery) -> Result<Self> {
        let (follow, tail) = (query.follow, query.tail);
        // The last line marks the place to go on from, even if none is wanted.
        let past = LogQuery { follow: false, tail: tail.map(|it| it.max(1)), ..query.clone() };
        let (mut backlog, mut places, mut kept_since) = (Vec::new(), HashMap::new(), None);
        for revision in revisions(server, &service).await?.iter().rev() {
            let Some((lines, since)) = read(server, revision, &past).await? else { continue };
            kept_since = kept_since.max(since);
            let lines = lines.try_concat().await?;
            let newest = lines.iter().max_by_key(|line| line.time).cloned();
            places.insert(revision["metadata"]["uid"].to_string(), Place::After(newest));
            backlog.extend(lines);
        }
        backlog.sort_by_key(|line| line.time);
        backlog.drain(..tail.map_or(0, |tail| backlog.len().saturating_sub(tail)));
        // Other Revisions may have filled the tail with later lines.
        let is_full = tail.is_some_and(|tail| backlog.len() == tail);
        kept_since =
            kept_since.filter(|since| !is_full || backlog.first().is_some_and(|it| it.time < *since));
        let mut looks = tokio::time::interval(LOOK_INTERVAL);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (backlog, looks) = (Some(backlog), follow.then_some(looks));
        let query = LogQuery { tail: None, ..query.clone() };
        Ok(Self { server, service, query, backlog, looks, places, streams: SelectAll::new(), kept_since })
    }

    /// The lines that have arrived since the last call. `None` once the Service has gone.
    pub async fn next(&mut self) -> Result<Option<Vec<LogLine>>> {
        if let Some(backlog) = self.backlog.take() {
            return Ok(Some(backlog));
        }
        while let Some(looks) = &mut self.looks {
            tokio::select! {
                Some(news) = self.streams.next() => match news? {
                    News::Lines(lines) => return Ok(Some(lines)),
                    News::End(revision, uid) => confirm_deletion(self.server, &revision, &uid).await?,
                },
                _ = looks.tick() => self.look().await?,
            }
        }
        Ok(None)
    }

    async fn look(&mut self) -> Result<()> {
        if self.server.api.get(&self.service).await?.is_none() {
            self.looks = None;
        }
        for revision in revisions(self.server, &self.service).await? {
            let uid = revision["metadata"]["uid"].to_string();
            // A Service may keep a thousand of these, and each would hold a connection.
            let is_retired =
                label(&revision, ROUTING_STATE) == "reserve" && revision["status"]["actualReplicas"] == 0;
            let shown = match self.places.get(&uid) {
                Some(Place::Followed) => continue,
                Some(Place::After(_)) if is_retired => continue,
                Some(Place::After(last)) => last.as_ref().map(|line| line.time),
                None => None,
            };
            let query = LogQuery { since: shown.map(Since::At).or(self.query.since), ..self.query.clone() };
            let Some((lines, _)) = read(self.server, &revision, &query).await? else { continue };
            let unseen = move |lines: Vec<LogLine>| {
                News::Lines(Vec::from_iter(lines.into_iter().filter(|it| Some(it.time) > shown)))
            };
            let end = News::End(Key::of(REVISION, &revision), revision["metadata"]["uid"].clone());
            self.streams.push(lines.map_ok(unseen).chain(stream::iter([Ok(end)])).boxed_local());
            self.places.insert(uid, Place::Followed);
        }
        Ok(())
    }
}

/// `None` if the Revision has no log yet. Each line's `instance` also names the Revision, and the container
/// if there are several. With the lines comes [`crate::Log::kept_since`].
async fn read(
    server: &Server,
    revision: &Value,
    query: &LogQuery,
) -> Result<Option<(Lines, Option<Timestamp>)>> {
    let key = Key::of(REVISION, revision);
    let log = match server.internal.logs(&key.to_ref(), query).await {
        Err(error) if error.has_status(StatusCode::NOT_FOUND) => return Ok(None),
        body => LogStream::new(server, body?, Value::Null),
    };
    let has_several =
        items(revision, "/spec/containers").len() + items(revision, "/spec/initContainers").len() > 1;
    let labelled = move |line: LogLine| {
        let container = line.container.as_ref().filter(|_| has_several).map(|name| format!("/{name}"));
        let instance = format!("{}/{}{}", key.name, line.instance, container.unwrap_or_default());
        LogLine { instance: instance.into(), ..line }
    };
    let kept_since = log.kept_since;
    let batches = stream::try_unfold(log, async |mut log| Ok(log.next().await?.map(|lines| (lines, log))));
    let lines = batches.map_ok(move |lines| lines.into_iter().map(&labelled).collect());
    Ok(Some((lines.boxed_local(), kept_since)))
}
