//! Ends an instance that has written more to a folder on disk than its limit allows.
//!
//! Quotas would need privileges and a file system set up for them, so this counts, as the kubelet does.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hearth_model::{Failure, Reason};

use crate::disk::bytes_in;
use crate::host::Host;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_IDLE_PAUSE: Duration = Duration::from_secs(10);
/// The pause after a count is at least this many times as long as the count.
const REST_FACTOR: u32 = 100;

#[derive(Clone)]
pub struct DiskLimit {
    pub folder: PathBuf,
    max_bytes: u64,
    /// What has happened if it is passed.
    breach: String,
}

impl DiskLimit {
    pub fn of_volume(name: &str, folder: PathBuf, max_bytes: u64) -> Self {
        let breach = format!("its volume {name} passed its sizeLimit of {} KiB", max_bytes >> 10);
        Self { folder, max_bytes, breach }
    }

    /// For a folder that has no limit of its own.
    pub fn by_default(what: &str, folder: PathBuf, host: &Host) -> Self {
        let max_bytes = host.max_scratch_bytes;
        let breach = format!("its {what} passed the server's --max-scratch of {} MiB", max_bytes >> 20);
        Self { folder, max_bytes, breach }
    }
}

/// Returns only if one is passed. An instance whose `cpu_time` stands still has written nothing.
pub async fn enforce(limits: &[DiskLimit], cpu_time: impl Fn() -> Option<Duration>) -> Failure {
    if limits.is_empty() {
        return std::future::pending().await;
    }
    let (mut pause, mut counted_at) = (SHORTEST_PAUSE, None);
    loop {
        tokio::time::sleep(pause).await;
        let used = cpu_time();
        if used.is_some() && std::mem::replace(&mut counted_at, used) == used {
            pause = (pause * 2).min(LONGEST_IDLE_PAUSE);
            continue;
        }
        let (began, limits) = (Instant::now(), limits.to_vec());
        let count = move || limits.into_iter().find(|limit| bytes_in(&limit.folder) > limit.max_bytes);
        if let Ok(Some(DiskLimit { breach, .. })) = tokio::task::spawn_blocking(count).await {
            return Failure::new(Reason::InstanceExited, format!("the instance was ended, since {breach}"));
        }
        pause = (began.elapsed() * REST_FACTOR).max(SHORTEST_PAUSE);
    }
}
