//! Gives a run a `/var/log` on disk, and copies what is written there into the log.

mod tails;
mod watcher;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hearth_sandbox::VolumeMount;
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::site::Site;
use super::volumes::Scratch;
use crate::disk::{self, make_open_folder};
use tails::{MAX_FOLDERS, Tails};
use watcher::Watcher;

const VAR_LOG: &str = "/var/log";
/// Between passes over a folder that keeps changing.
const PAUSE: Duration = Duration::from_millis(100);

static WATCHER: OnceCell<Arc<Watcher>> = OnceCell::const_new();

/// Adds the folder to `mounts`. Dropping the guard reads it a last time, and removes it.
pub async fn collect(
    site: &Arc<Site>,
    container: &str,
    layers: &[PathBuf],
    mounts: &mut Vec<VolumeMount>,
) -> io::Result<Option<DropGuard>> {
    if mounts.iter().any(|mount| mount.target == Path::new(VAR_LOG)) {
        site.note(&format!("the container {container} has a volume at {VAR_LOG}, which is not collected"));
        return Ok(None);
    }
    let watcher = WATCHER.get_or_try_init(async || Watcher::start()).await?;
    let folder = std::path::absolute(site.host.scratch.join(crate::random_name()))?;
    let (scratch, layers) = (Scratch(folder.clone()), layers.to_vec());
    let scratch = tokio::task::spawn_blocking(move || make_folders(&scratch.0, &layers).map(|()| scratch));
    let collector = Collector {
        scratch: scratch.await??,
        site: site.clone(),
        container: container.to_owned(),
        watcher,
        changed: Arc::default(),
        tails: Tails::default(),
        has_warned: false,
    };
    let first_inside = mounts.iter().position(|mount| mount.target.starts_with(VAR_LOG));
    let mount =
        VolumeMount { memory: None, folder, sub_path: None, target: VAR_LOG.into(), read_only: false };
    mounts.insert(first_inside.unwrap_or(mounts.len()), mount);
    let ended = CancellationToken::new();
    tokio::spawn(collector.run(ended.clone()));
    Ok(Some(ended.drop_guard()))
}

/// With the folders that the image has there, which its programs count on.
fn make_folders(top: &Path, layers: &[PathBuf]) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    for layer in layers.iter().filter(|layer| !layer.join("var").is_symlink()) {
        let theirs = layer.join("var/log");
        disk::walk(&theirs, |path, about| {
            folders.extend(path.strip_prefix(&theirs).ok().filter(|_| about.is_dir()).map(|it| top.join(it)));
        });
    }
    folders.sort();
    folders.dedup();
    folders.iter().take(MAX_FOLDERS).try_for_each(|folder| make_open_folder(folder))
}

struct Collector {
    scratch: Scratch,
    site: Arc<Site>,
    container: String,
    watcher: &'static Watcher,
    changed: Arc<Notify>,
    tails: Tails,
    has_warned: bool,
}

impl Collector {
    async fn run(mut self, ended: CancellationToken) {
        loop {
            let is_last = ended.is_cancelled();
            self = match tokio::task::spawn_blocking(move || self.pass()).await {
                Ok(collector) if !is_last => collector,
                _ => return,
            };
            let next = async { tokio::join!(self.changed.notified(), tokio::time::sleep(PAUSE)) };
            ended.run_until_cancelled(next).await;
        }
    }

    fn pass(mut self) -> Self {
        let watch = |folder: &_| self.watcher.tell(folder, &self.changed);
        let read = self.tails.catch_up(&self.scratch.0, watch, || self.site.log_of(&self.container));
        if let Err(error) = read
            && !std::mem::replace(&mut self.has_warned, true)
        {
            self.site.note(&format!("not all of {VAR_LOG} in {} is collected: {error}", self.container));
        }
        self
    }
}
