//! Runs a build in a sandbox, on a folder of its own.
//!
//! `workspace` is that folder, `caches` outlast it, `tools` make it run what Fission's builder images would, `settings` is what
//! the operator passes in, and `process` is the sandbox. A build `in_image` has containers in place of those
//! tools and settings.

mod caches;
mod in_image;
mod ini;
mod process;
mod settings;
mod tools;
mod workspace;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_artifacts::Store;
use hearth_builds::result::{self, Finished};
use hearth_builds::secrecy::Secrets;
use hearth_builds::{off_thread, scripts};
use hearth_dispatch::Builder;
use hearth_model::{Build, Digest, Toolchain};
use hearth_telemetry::Log;
use tokio_util::sync::CancellationToken;

use crate::LocalBackend;
use crate::disk::write_file;
use crate::runtime::Prepared;
use crate::worker::private_place;
use caches::Cache;
pub use caches::Caches;
use in_image::Order;
use settings::Settings;
use workspace::Workspace;

/// A build, with all that it needs in place. Dropping it blocks.
struct Job {
    name: String,
    build: Build,
    runtime: Arc<Prepared>,
    settings: Settings,
    secrets: Secrets,
    workspace: Workspace,
    cache: Cache,
    /// The one folder that wraps the whole source, if the build runs inside it.
    wrapper: Option<String>,
    command: Vec<String>,
    /// As the build sees it, like `directory`.
    source: PathBuf,
    directory: PathBuf,
    /// What it may read of the host, beyond what a function may.
    host_paths: Vec<PathBuf>,
}

impl Builder for LocalBackend {
    fn build(&self, build: Build, log: Log) -> BoxFuture<'_, Result<Digest, String>> {
        async move {
            let (store, cancelled) = (self.artifacts.clone(), CancellationToken::new());
            let announce =
                |with: &str| log.note(&format!("hearth: running `{}` with {with}", build.command.join(" ")));
            let work = match build.toolchain.clone() {
                Toolchain::Language(language) => {
                    let runtime = self.runtimes.get(&language).await.map_err(|failure| failure.detail)?;
                    announce(&runtime.report(&language).toolchain);
                    run(build, runtime, store, self.build_caches.clone(), log, cancelled.clone()).boxed()
                }
                Toolchain::Image(image) => {
                    announce(&image.pod.serving.image.to_string());
                    let (pods, cancelled) = (self.pods.clone(), cancelled.clone());
                    Order { build, pods, store, log, cancelled }.run_builder(*image).boxed()
                }
                Toolchain::Steps(steps) => {
                    let (pods, cancelled) = (self.pods.clone(), cancelled.clone());
                    Order { build, pods, store, log, cancelled }.run_steps(*steps).boxed()
                }
            };
            // A task of its own, which clears up after a build that nobody waits for any more.
            let task = tokio::spawn(work);
            let _cancel_on_drop = cancelled.drop_guard();
            task.await.map_err(|panic| panic.to_string())?
        }
        .boxed()
    }

    fn collect_caches(&self, namespaces: &HashSet<Arc<str>>, grace: Duration) {
        self.build_caches.collect(namespaces, grace);
    }
}

async fn run(
    build: Build,
    runtime: Arc<Prepared>,
    store: Store,
    caches: Arc<Caches>,
    log: Log,
    cancelled: CancellationToken,
) -> Result<Digest, String> {
    let job = off_thread({
        let store = store.clone();
        move || Job::prepare(build, runtime, &store, &caches)
    });
    let job = job.await?;
    if !job.build.files.is_empty() && !job.workspace.is_mounted() {
        log.note("hearth: this server's isolation allows no mounts, so /configs is at $CONFIGS_DIR instead");
    }
    let ran = process::run(&job, &log, &cancelled).await;
    off_thread(move || {
        let path = &job.workspace.on_host(workspace::RESULT);
        // A compiled language's entrypoints name no folders.
        let wrapper = job.wrapper.as_deref().filter(|_| !job.runtime.worker.language.is_compiled);
        let finished = Finished { build: &job.build, path, wrapper, secrets: &job.secrets };
        ran.and_then(|()| result::store(&finished, &store, &log))
    })
    .await
}

impl Job {
    fn prepare(
        build: Build,
        runtime: Arc<Prepared>,
        store: &Store,
        caches: &Arc<Caches>,
    ) -> Result<Self, String> {
        let _hold = store.hold(build.source);
        let unpacked = store.materialize(build.source, true).map_err(|error| error.to_string())?;
        let settings = Settings::of_operator(&runtime.worker.builder);
        let secrets = Secrets::new(&settings.credentials(), &build.secrets)?;
        let name = format!("build-{}", crate::random_name());
        let wrapper = scripts::wrapper(&unpacked, &build.command);
        let top = wrapper.as_ref().map_or(unpacked.clone(), |folder| unpacked.join(folder));

        let cannot = |error| format!("cannot make a folder to build in: {error}");
        let workspace = Workspace::create(&runtime.host, &name).map_err(cannot)?;
        workspace.copy_source(&top).map_err(cannot)?;
        for (name, text) in &settings.files {
            write_file(&workspace.on_host(workspace::HOME).join(name), text.as_bytes()).map_err(cannot)?;
        }
        let cache = caches.open(&build.namespace, runtime.worker.language.family).map_err(cannot)?;
        if !workspace.is_mounted() {
            place_without_mounts(&build, &workspace)?;
        }
        let mut host_paths = tools::install(&workspace, &runtime).map_err(cannot)?;
        host_paths.extend(settings.paths());
        let command = scripts::make_runnable(&workspace.on_host(workspace::SOURCE), &build.command)?;
        workspace.hand_over(&runtime.host);

        let source = workspace.as_seen(workspace::SOURCE);
        let directory = if top.is_dir() { source.clone() } else { workspace.as_seen("") };
        Ok(Self {
            name,
            build,
            runtime,
            settings,
            secrets,
            workspace,
            cache,
            wrapper,
            command,
            source,
            directory,
            host_paths,
        })
    }

    /// Its whole environment. Later layers win.
    fn env(&self) -> BTreeMap<String, String> {
        let place = |name: &str| self.workspace.as_seen(name).to_string_lossy().into_owned();
        let (configs, cache) = match self.workspace.is_mounted() {
            true => ("/configs".to_owned(), self.workspace.as_seen(workspace::CACHE)),
            false => (place(&format!("{}/configs", workspace::FILES)), self.cache.folder.clone()),
        };
        let defaults = [
            ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".to_owned()),
            ("HOME", place(workspace::HOME)),
            ("TMPDIR", place(workspace::TEMPORARY)),
            ("LANG", "C.UTF-8".to_owned()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("CONFIGS_DIR", configs),
        ];
        let of_language = self.runtime.worker.builder.variables(&self.runtime.paths, &cache);
        let mut env: BTreeMap<_, _> =
            defaults.into_iter().chain(of_language).map(|(name, value)| (name.to_owned(), value)).collect();
        env.extend(self.settings.variables.clone());
        env.extend(self.build.env.iter().map(|(name, value)| (name.clone(), value.0.clone())));
        env.entry("PATH".into()).and_modify(|path| *path = format!("{}:{path}", place(workspace::TOOLS)));
        env.insert("SRC_PKG".into(), self.source.to_string_lossy().into_owned());
        env.insert("DEPLOY_PKG".into(), place(workspace::RESULT));
        env
    }
}

fn place_without_mounts(build: &Build, workspace: &Workspace) -> Result<(), String> {
    if let Some(volume) = build.volumes.first() {
        let path = &volume.path;
        return Err(format!(
            "{path} needs a mount, which this server's isolation does not allow; use a variable"
        ));
    }
    build.files.iter().try_for_each(|file| {
        let place =
            private_place(&workspace.on_host(workspace::FILES), &file.path, &[]).map_err(|it| it.detail)?;
        write_file(&place, &file.content.0).map_err(|error| format!("cannot write {}: {error}", file.path))
    })
}
