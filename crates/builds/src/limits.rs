//! What ends a build that takes too much.

use std::path::PathBuf;
use std::time::Duration;

use crate::disk::bytes_in;
use crate::off_thread;

pub const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// A dependency cache that a build leaves larger than this is emptied.
pub const MAX_CACHE_BYTES: u64 = 4 << 30;
const MAX_DISK_BYTES: u64 = 8 << 30;
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub fn too_much_output() -> String {
    format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)
}

/// Resolves if the folder grows too large.
pub async fn watch_disk(folder: PathBuf) -> String {
    loop {
        tokio::time::sleep(DISK_CHECK_INTERVAL).await;
        let folder = folder.clone();
        if off_thread(move || Ok(bytes_in(&folder))).await.is_ok_and(|bytes| bytes > MAX_DISK_BYTES) {
            return format!("it used more than {} GiB of disk", MAX_DISK_BYTES >> 30);
        }
    }
}
