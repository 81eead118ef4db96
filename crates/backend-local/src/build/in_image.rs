//! Runs a build in a container of the builder's own image.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hearth_artifacts::Store;
use hearth_builds::limits::{MAX_OUTPUT_BYTES, too_much_output, watch_disk};
use hearth_builds::result::{self, Finished};
use hearth_builds::secrecy::Secrets;
use hearth_builds::{MOUNT_POINT, RESULT, SOURCE, TEMPORARY, off_thread, scripts};
use hearth_dispatch::Process;
use hearth_model::{Build, BuilderImage, Container, Digest, ObjectRef, Reason, Sensitive};
use hearth_telemetry::{Log, OutputFilter};
use tokio_util::sync::CancellationToken;

use crate::disk;
use crate::pod::{Pods, Run, Site};

pub async fn run(
    build: Build,
    BuilderImage { namespace, pod, workspace }: BuilderImage,
    pods: Arc<Pods>,
    store: Store,
    log: Log,
    cancelled: CancellationToken,
) -> Result<Digest, String> {
    let secrets = Arc::new(Secrets::new(&[], &build.secrets)?);
    let build = Arc::new(build);
    let owner = ObjectRef::new("builds", &namespace, &pod.serving.name);
    let site = Site::new(&pods, &owner, &pod.volumes, None, log.clone()).await.map_err(|it| it.detail)?;
    let flooded = CancellationToken::new();
    _ = site.filters.set(filters(secrets.clone(), flooded.clone()));
    let folder = site.volumes.folder(&workspace).map_err(|error| format!("it has no workspace: {error}"))?;
    let builder = off_thread({
        let (build, store, folder) = (build.clone(), store.clone(), folder.clone());
        move || prepare(&build, pod.serving, &store, &folder)
    });
    let builder = builder.await?;

    let steps = pod.init.iter().map(|it| (it, format!("the init container {}", it.name)));
    for (container, what) in steps.chain([(&builder, format!("`{}`", build.command.join(" ")))]) {
        let run = Run::start(&site, container, false).await.map_err(|failure| failure.detail)?;
        let stopped = tokio::select! {
            _ = run.process.exited() => None,
            cause = watch_disk(folder.clone()) => Some(cause),
            () = flooded.cancelled() => Some(too_much_output()),
            () = cancelled.cancelled() => Some("it was cancelled".to_owned()),
        };
        run.process.kill();
        // Not `Run::ended`, whose words hold output that is not masked.
        let end = run.process.exited().await;
        match (stopped, run.process.exit()) {
            (Some(cause), _) => return Err(cause),
            (None, Some(exit)) if exit.is_success() => {}
            (None, Some(exit)) if end.reason != Reason::OutOfMemory => return Err(format!("{what} {exit}")),
            (None, _) => return Err(end.detail.replacen("the instance", &what, 1)),
        }
    }
    off_thread(move || {
        let _has_the_folder = site;
        result::store(
            &Finished { build: &build, path: &folder.join(RESULT), wrapper: None, secrets: &secrets },
            &store,
            &log,
        )
    })
    .await
}

/// Puts the source in `folder`, and returns the container that builds it.
fn prepare(build: &Build, mut builder: Container, store: &Store, folder: &Path) -> Result<Container, String> {
    let _hold = store.hold(build.source);
    let source = store.materialize(build.source, true).map_err(|error| error.to_string())?;
    disk::copy_tree(&source, &folder.join(SOURCE))
        .and_then(|()| std::fs::create_dir(folder.join(TEMPORARY)))
        .map_err(|error| format!("cannot make a folder to build in: {error}"))?;
    let command = scripts::make_runnable(&folder.join(SOURCE), &build.command)?;
    disk::walk(folder, |path, _| disk::give_to_sandbox(path));

    let place = |name| format!("{MOUNT_POINT}/{name}");
    builder.env.entry("TMPDIR".to_owned()).or_insert(Sensitive(place(TEMPORARY)));
    builder.env.insert("SRC_PKG".to_owned(), Sensitive(place(SOURCE)));
    builder.env.insert("DEPLOY_PKG".to_owned(), Sensitive(place(RESULT)));
    Ok(Container {
        command: command.into_iter().map(Sensitive).collect(),
        args: Vec::new(),
        working_dir: Some(if source.is_dir() { place(SOURCE) } else { MOUNT_POINT.to_owned() }),
        limits: build.limits,
        ..builder
    })
}

/// Each masks the secrets, and together they cancel `flooded` once there has been too much.
fn filters(secrets: Arc<Secrets>, flooded: CancellationToken) -> Box<dyn Fn() -> OutputFilter + Send + Sync> {
    let total = Arc::new(AtomicUsize::new(0));
    Box::new(move || {
        let (mut mask, total, flooded) = (secrets.mask(), total.clone(), flooded.clone());
        Box::new(move |piece| {
            if total.fetch_add(piece.len(), Relaxed) > MAX_OUTPUT_BYTES {
                flooded.cancel();
            }
            mask.apply(piece)
        })
    })
}
