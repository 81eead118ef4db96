//! Waits until objects are ready, or says why they are not.

mod certificate;
mod tally;

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hearth_dialects::status::Truth;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use crate::object::Key;
use crate::verdict::{self, Snapshot};
use crate::{Error, Progress, Result, Server, service};
pub use certificate::until_certified;
use tally::Tally;
pub use tally::{DELETED, TIME_TO_RECOVER};

const QUICK_POLL: Duration = Duration::from_millis(5);
const CLUSTER_POLL: Duration = Duration::from_millis(50);
const SLOW_POLL: Duration = Duration::from_millis(200);
const PARALLEL_READS: usize = 8;
/// Steps that end sooner are not worth a line.
const QUIET_START: Duration = Duration::from_millis(200);
/// After a failure, how long unrelated objects get to show theirs, so that one run reports them all.
const TIME_FOR_OTHER_FAILURES: Duration = Duration::from_secs(2);

pub async fn until_ready(
    server: &Server,
    keys: Vec<Key>,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<()> {
    let started = Instant::now();
    let mut tally = Tally::new(keys);
    let quickest = if server.on_cluster.is_some() { CLUSTER_POLL } else { QUICK_POLL };
    let mut first_failure = None;
    let mut shown = HashSet::new();
    loop {
        let round = Instant::now();
        tally.update(&snapshot(server, tally.pending()).await?, round);
        let is_settled = tally.pending().is_empty();
        let is_late = started.elapsed() >= timeout;
        if let Some(failure) = tally.failure() {
            let waited = first_failure.get_or_insert(round).elapsed();
            if is_settled || is_late || waited >= TIME_FOR_OTHER_FAILURES {
                return Err(failure);
            }
        } else if is_settled {
            tally.remarks().iter().for_each(|remark| progress.warn(remark));
            return Ok(());
        } else if is_late {
            return Err(Error::Timeout { timeout, pending: tally.activities() });
        }
        if started.elapsed() >= QUIET_START
            && let Some(activity) = tally.activity()
            && shown.insert(activity.clone())
        {
            progress.step(&activity);
        }
        // With many objects, leave the server at least half of the time.
        sleep((started.elapsed() / 10).clamp(quickest, SLOW_POLL).max(round.elapsed())).await;
    }
}

/// The objects, and then the inputs of those that have a verdict.
pub async fn snapshot(server: &Server, keys: Vec<Key>) -> Result<Snapshot> {
    let mut snapshot = read(server, keys).await?;
    let decided = snapshot.values().filter(|object| verdict::unchecked(object).status != Truth::Unknown);
    let revisions = snapshot.values().flat_map(service::status::telling_revisions);
    let inputs: HashSet<_> = decided
        .flat_map(verdict::inputs)
        .chain(revisions)
        .filter(|key| !snapshot.contains_key(key))
        .collect();
    // A route's rival may be in a namespace that the user cannot see.
    let get = |key: Key| async move {
        match server.api.get(&key).await {
            Err(error) if error.has_status(StatusCode::FORBIDDEN) => Ok(Some((key, verdict::HIDDEN))),
            object => object.map(|object| Some((key, object?))),
        }
    };
    let inputs: Vec<_> = stream::iter(inputs).map(get).buffer_unordered(PARALLEL_READS).try_collect().await?;
    snapshot.extend(inputs.into_iter().flatten());
    Ok(snapshot)
}

async fn read(server: &Server, keys: Vec<Key>) -> Result<Snapshot> {
    let get =
        |key: Key| async move { Ok::<_, Error>(server.api.get(&key).await?.map(|object| (key, object))) };
    let objects: Vec<_> = stream::iter(keys).map(get).buffer_unordered(PARALLEL_READS).try_collect().await?;
    Ok(objects.into_iter().flatten().collect())
}
