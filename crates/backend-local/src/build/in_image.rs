//! Runs a build in containers: that of the builder's own image, or one for each step.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hearth_artifacts::Store;
use hearth_builds::limits::{MAX_OUTPUT_BYTES, too_much_output, watch_disk};
use hearth_builds::result::{self, Finished};
use hearth_builds::secrecy::Secrets;
use hearth_builds::{MOUNT_POINT, RESULT, SOURCE, TEMPORARY, announcement, off_thread, scripts};
use hearth_dispatch::Process;
use hearth_model::{
    Build, BuilderImage, Container, Digest, ObjectRef, PodVolume, Reason, Sensitive, Steps, VolumeSource,
};
use hearth_telemetry::{Log, OutputFilter};
use tokio_util::sync::CancellationToken;

use crate::pod::{Pods, Run, Site};
use crate::{disk, disk_limits};

pub struct Order {
    pub build: Build,
    pub pods: Arc<Pods>,
    pub store: Store,
    pub log: Log,
    pub cancelled: CancellationToken,
}

/// Where an order's containers run.
struct Workshop {
    site: Arc<Site>,
    /// The workspace, as the server reaches it.
    folder: PathBuf,
    secrets: Arc<Secrets>,
    flooded: CancellationToken,
}

impl Order {
    pub async fn run_builder(self, image: BuilderImage) -> Result<Digest, String> {
        let BuilderImage { namespace, pod, workspace } = image;
        let owner = ObjectRef::new("builds", &namespace, &pod.serving.name);
        let workshop = self.open(&owner, &pod.volumes, &workspace).await?;
        let builder = off_thread({
            let (build, store, folder) = (self.build.clone(), self.store.clone(), workshop.folder.clone());
            move || prepare(&build, pod.serving, &store, &folder)
        });
        let builder = builder.await?;
        for container in &pod.init {
            self.run(&workshop, container, &format!("the init container {}", container.name)).await?;
        }
        self.run(&workshop, &builder, &format!("`{}`", self.build.command.join(" "))).await?;
        self.keep(workshop.folder.join(RESULT), workshop).await
    }

    pub async fn run_steps(self, steps: Steps) -> Result<Digest, String> {
        let Steps { namespace, containers, workspace, mut volumes, .. } = steps;
        volumes
            .push(PodVolume { name: workspace.clone(), source: VolumeSource::Artifact(self.build.source) });
        let workshop =
            self.open(&ObjectRef::new("builds", &namespace, "build"), &volumes, &workspace).await?;
        for container in &containers {
            self.log.note(&announcement(container));
            self.run(&workshop, container, &format!("the container {}", container.name)).await?;
        }
        self.keep(workshop.folder.clone(), workshop).await
    }

    async fn open(
        &self,
        owner: &ObjectRef,
        volumes: &[PodVolume],
        workspace: &str,
    ) -> Result<Workshop, String> {
        let secrets = Arc::new(Secrets::new(&[], &self.build.secrets)?);
        let site =
            Site::new(&self.pods, owner, volumes, None, self.log.clone()).await.map_err(|it| it.detail)?;
        let flooded = CancellationToken::new();
        _ = site.filters.set(filters(secrets.clone(), flooded.clone()));
        let folder =
            site.volumes.folder(workspace).map_err(|error| format!("it has no workspace: {error}"))?;
        Ok(Workshop { site, folder, secrets, flooded })
    }

    async fn run(&self, workshop: &Workshop, container: &Container, what: &str) -> Result<(), String> {
        let run = Run::start(&workshop.site, container, false).await.map_err(|failure| failure.detail)?;
        let mut other_volumes = workshop.site.volumes.disk_limits.clone();
        other_volumes.retain(|limit| limit.folder != workshop.folder);
        let stopped = tokio::select! {
            _ = run.process.exited() => None,
            cause = watch_disk(workshop.folder.clone()) => Some(cause),
            full = disk_limits::enforce(&other_volumes, || None) => {
                Some(full.detail.replacen("the instance", what, 1))
            }
            () = workshop.flooded.cancelled() => Some(too_much_output()),
            () = self.cancelled.cancelled() => Some("it was cancelled".to_owned()),
        };
        run.process.kill();
        // Not `Run::ended`, whose words hold output that is not masked.
        let end = run.process.exited().await;
        match (stopped, run.process.exit()) {
            (Some(cause), _) => Err(cause),
            (None, Some(exit)) if exit.is_success() => Ok(()),
            (None, Some(exit)) if end.reason != Reason::OutOfMemory => {
                let message = workshop.secrets.masked(&run.message());
                Err(format!("{what} {exit}\n{message}").trim_end().to_owned())
            }
            (None, _) => Err(end.detail.replacen("the instance", what, 1)),
        }
    }

    async fn keep(self, path: PathBuf, workshop: Workshop) -> Result<Digest, String> {
        off_thread(move || {
            let Workshop { site: _has_the_folder, secrets, .. } = workshop;
            let finished = Finished { build: &self.build, path: &path, wrapper: None, secrets: &secrets };
            result::store(&finished, &self.store, &self.log)
        })
        .await
    }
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
