//! Reads what containers have printed, for as long as somebody follows a target's log.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use hearth_model::ObjectRef;
use hearth_telemetry::{Filter, LogLine};
use jiff::Timestamp;
use kube::api::LogParams;
use kube::core::Request;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::Cluster;
use crate::state::Source;

const PERIOD: Duration = Duration::from_secs(1);
/// For all of a target's containers. What has not come by then is read the next time.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);
const MOST_READS: usize = 8;
const MOST_LINES: i64 = 2000;
const MOST_BYTES: i64 = 1 << 20;
const QUOTED_LINES: usize = 20;
const QUOTED_LINE_BYTES: usize = 400;

/// The targets whose containers are being read.
pub struct Followed {
    targets: Mutex<HashSet<ObjectRef>>,
    /// An earlier controller may have read and stored what was printed before this.
    began: Timestamp,
}

impl Default for Followed {
    fn default() -> Self {
        Self { targets: Mutex::default(), began: Timestamp::now() }
    }
}

pub async fn fetch_log(cluster: &Cluster, target: &ObjectRef) {
    read(cluster, cluster.read(|state| state.sources(target))).await;
    if cluster.0.followed.targets.lock().insert(target.clone()) {
        tokio::spawn(follow(cluster.clone(), target.clone()));
    }
}

async fn follow(cluster: Cluster, target: ObjectRef) {
    loop {
        sleep(PERIOD).await;
        {
            let mut followed = cluster.0.followed.targets.lock();
            if !cluster.0.logs.find(&target).is_some_and(|log| log.has_readers()) {
                followed.remove(&target);
                return;
            }
        }
        read(&cluster, cluster.read(|state| state.sources(&target))).await;
    }
}

/// All are of one target.
pub async fn read(cluster: &Cluster, sources: Vec<Source>) {
    let both_runs = |source: Source| async move {
        let previous =
            if source.has_restarted { read_one(cluster, source.clone(), true).await } else { None };
        previous.into_iter().chain(read_one(cluster, source, false).await)
    };
    let mut reads = stream::iter(sources).map(both_runs).buffer_unordered(MOST_READS).boxed();
    let mut texts = Vec::new();
    let all = async {
        while let Some(text) = reads.next().await {
            texts.extend(text);
        }
    };
    _ = timeout(READ_TIMEOUT, all).await;
    find_places(cluster, &mut texts).await;
    cluster.update(|state| state.add_output(texts));
}

/// Learns from the stored log how far an earlier controller had read, so that no line is kept twice.
async fn find_places(cluster: &Cluster, texts: &mut [(Source, String)]) {
    let is_from_before = |text: &str| times(text).next().is_some_and(|time| time < cluster.0.followed.began);
    let unplaced = texts.iter().find(|(source, text)| source.read_until.is_none() && is_from_before(text));
    let Some(log) = unplaced.and_then(|(source, _)| cluster.0.logs.find(&source.target)) else { return };
    let fetched: HashSet<Timestamp> = texts.iter().flat_map(|(_, text)| times(text)).collect();
    // Lines from /var/log have the same names, but never the kubelet's very nanosecond.
    let search = move || {
        let known = log.read(Filter::default()).0.flatten().filter(|line| fetched.contains(&line.time));
        Vec::from_iter(known.map(|LogLine { instance, container, time, .. }| (instance, container, time)))
    };
    let known = tokio::task::spawn_blocking(search).await.unwrap_or_default();
    for (source, _) in texts {
        let own = known.iter().filter(|(pod, container, _)| {
            *pod == source.pod.name && container.as_deref() == Some(source.container.as_str())
        });
        source.read_until = source.read_until.max(own.map(|(.., time)| *time).max());
    }
}

fn times(text: &str) -> impl Iterator<Item = Timestamp> {
    text.lines().filter_map(|line| line.split_once(' ')?.0.parse().ok())
}

/// The last lines of each. They are empty if they cannot be had in time.
pub async fn tails(cluster: &Cluster, sources: Vec<Source>) -> String {
    // The kubelet gives out no log until it has noticed that the container runs.
    let patiently = |source: Source| async move {
        loop {
            match read_one(cluster, source.clone(), false).await {
                Some(text) => return text,
                None => sleep(RETRY).await,
            }
        }
    };
    let texts = join_all(sources.into_iter().map(|source| timeout(READ_TIMEOUT, patiently(source)))).await;
    let lines = texts.iter().flatten().flat_map(|(_, text)| {
        let skipped = text.lines().count().saturating_sub(QUOTED_LINES);
        text.lines().skip(skipped).filter_map(|line| Some(line.split_once(' ')?.1))
    });
    lines.map(|line| &line[..line.floor_char_boundary(QUOTED_LINE_BYTES)]).collect::<Vec<_>>().join("\n")
}

async fn read_one(cluster: &Cluster, source: Source, previous: bool) -> Option<(Source, String)> {
    let parameters = LogParams {
        container: Some(source.container.clone()),
        // The API goes by whole seconds.
        since_time: source.read_until.and_then(|time| Timestamp::from_second(time.as_second()).ok()),
        tail_lines: Some(MOST_LINES),
        limit_bytes: Some(MOST_BYTES),
        timestamps: true,
        previous,
        ..LogParams::default()
    };
    let pods = Request::new(format!("/api/v1/namespaces/{}/pods", source.pod.namespace));
    let request = pods.logs(&source.pod.name, &parameters).ok()?;
    let body = async {
        let mut bytes = Vec::new();
        let mut body = std::pin::pin!(cluster.0.client.request_stream(request).await?);
        futures::AsyncReadExt::read_to_end(&mut body, &mut bytes).await.map_err(kube::Error::ReadEvents)?;
        kube::Result::Ok(bytes)
    };
    match body.await {
        Ok(bytes) => return Some((source, String::from_utf8_lossy(&bytes).into_owned())),
        // The container has not started yet, or has gone.
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 404) => {}
        Err(error) => tracing::warn!("cannot read the log of {}: {error}", source.pod),
    }
    None
}
