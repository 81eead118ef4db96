//! Gives a run a `/var/log` on disk, and copies what is written there into the log.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearth_sandbox::VolumeMount;
use hearth_telemetry::var_log::{Collector, MAX_FOLDERS};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::site::Site;
use super::volumes::Scratch;
use crate::disk::{self, make_open_folder};
use crate::disk_limits::DiskLimit;

const VAR_LOG: &str = "/var/log";

/// Adds the folder to `mounts`. Dropping the guard reads it a last time, and removes it.
pub async fn collect(
    site: &Arc<Site>,
    container: &str,
    layers: &[PathBuf],
    mounts: &mut Vec<VolumeMount>,
) -> io::Result<Option<(DropGuard, DiskLimit)>> {
    if mounts.iter().any(|mount| mount.target == Path::new(VAR_LOG)) {
        site.note(&format!("the container {container} has a volume at {VAR_LOG}, which is not collected"));
        return Ok(None);
    }
    let folder = std::path::absolute(site.host.scratch.join(crate::random_name()))?;
    let (scratch, layers) = (Scratch(folder.clone()), layers.to_vec());
    let scratch = tokio::task::spawn_blocking(move || make_folders(&scratch.0, &layers).map(|()| scratch));
    let scratch = scratch.await??;
    let writer = {
        let (site, container) = (site.clone(), container.to_owned());
        move || site.log_of(&container)
    };
    let host = site.host.clone();
    let (site, gap) = (site.clone(), format!("not all of {VAR_LOG} in {container} is collected"));
    let on_gap = move |error| site.note(&format!("{gap}: {error}"));
    let collector = Collector::new(folder.clone(), writer, on_gap).await?;
    let limit = DiskLimit::by_default(VAR_LOG, folder.clone(), &host);
    let first_inside = mounts.iter().position(|mount| mount.target.starts_with(VAR_LOG));
    let mount =
        VolumeMount { memory: None, folder, sub_path: None, target: VAR_LOG.into(), read_only: false };
    mounts.insert(first_inside.unwrap_or(mounts.len()), mount);
    let ended = CancellationToken::new();
    let collected = collector.run(ended.clone());
    tokio::spawn(async move {
        collected.await;
        drop(scratch);
    });
    Ok(Some((ended.drop_guard(), limit)))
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
