//! A language made ready on this machine: toolchain found, libraries installed, root built.

mod command;
mod install;
mod toolchain;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hearth_model::{Failure, Runtime, RuntimeReport, Sensitive, Volume};
use hearth_runtimes::Paths;
use hearth_sandbox::{Isolation, Root, RootSpec, Template};
use parking_lot::Mutex;

use crate::host::Host;
use crate::unavailable;
pub use command::run;
pub use install::install_libraries;
pub use toolchain::{Toolchain, is_on_path};
pub use view::{system_paths, with_volumes};

pub type Variables = BTreeMap<String, Sensitive<String>>;

pub struct Prepared {
    pub host: Arc<Host>,
    pub worker: &'static hearth_runtimes::Worker,
    /// As a worker sees them.
    pub paths: Paths,
    pub view: View,
    /// What the private root was made from.
    pub root_spec: Option<RootSpec>,
    toolchain: Toolchain,
    template: tokio::sync::Mutex<Option<Arc<Template>>>,
}

pub enum View {
    Private(Root),
    /// The host's own file system, of which only these parts may be read.
    Host(Vec<PathBuf>),
}

type Preparing = Shared<BoxFuture<'static, Result<Arc<Prepared>, Failure>>>;

pub struct Runtimes {
    host: Arc<Host>,
    known: Mutex<HashMap<(String, Option<String>), Preparing>>,
}

impl Runtimes {
    pub fn new(host: Arc<Host>) -> Self {
        Self { host, known: Mutex::default() }
    }

    /// The work goes on if a caller leaves, and is tried afresh after a failure.
    pub async fn get(&self, runtime: &Runtime) -> Result<Arc<Prepared>, Failure> {
        let preparing = {
            let mut known = self.known.lock();
            known.retain(|_, preparing| !matches!(preparing.peek(), Some(Err(_))));
            let start = || {
                let task = tokio::spawn(Prepared::new(self.host.clone(), runtime.clone()));
                task.map(|joined| joined.map_err(unavailable)?.map(Arc::new)).boxed().shared()
            };
            known.entry((runtime.language.clone(), runtime.version.clone())).or_insert_with(start).clone()
        };
        preparing.await
    }
}

impl Prepared {
    async fn new(host: Arc<Host>, runtime: Runtime) -> Result<Self, Failure> {
        let worker = hearth_runtimes::worker(&runtime.language)
            .ok_or_else(|| unavailable(format!("hearth has no worker for {:?}", runtime.language)))?;
        let toolchain = Toolchain::find(worker, runtime.version.as_deref()).await?;
        let on_host = install::install(worker, &toolchain, &host.cache_dir, &host.executable).await?;
        let shim = worker.uses_shim().then_some(&*on_host.shim);
        let (view, root_spec, paths) = if host.keeper.isolation() == Isolation::Namespaces {
            let (spec, inside) =
                view::root(&toolchain.paths, shim, &on_host, &host.data_dir, host.networks.is_some());
            (
                View::Private(host.keeper.make_root(spec.clone()).await.map_err(unavailable)?),
                Some(spec),
                inside,
            )
        } else {
            (View::Host(view::readable_paths(&toolchain.paths, shim, &on_host)), None, on_host)
        };
        Ok(Self { host, worker, paths, view, root_spec, toolchain, template: Default::default() })
    }

    /// A root with places for these volumes. `None` where the usual view will have to do.
    pub async fn root_with(&self, volumes: &[Volume]) -> Result<Option<Root>, Failure> {
        let Some(spec) = self.root_spec.as_ref().filter(|_| !volumes.is_empty()) else { return Ok(None) };
        let spec = view::with_volumes(spec, volumes).map_err(unavailable)?;
        self.host.keeper.make_root(spec).await.map(Some).map_err(unavailable)
    }

    pub fn report(&self, runtime: &Runtime) -> RuntimeReport {
        let title = self.worker.language.title;
        let toolchain = format!("{title} {}", self.toolchain.version).trim_end().to_owned();
        let other_version = runtime.version.iter().filter(|wanted| !self.toolchain.is(wanted));
        let notes = other_version
            .map(|wanted| format!("{title} {wanted} is not available here, so {toolchain} runs"));
        RuntimeReport { notes: notes.collect(), toolchain }
    }

    /// Those of `env` that a worker must have from its first instruction.
    pub fn startup_variables(&self, env: &Variables) -> Variables {
        env.iter()
            .filter(|(name, _)| self.worker.reads_at_start(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// A worker's whole environment, before its function's variables. Nothing comes from hearth's own.
    pub fn base_env(&self) -> BTreeMap<String, String> {
        let beside_toolchain = self.paths.toolchain.parent().unwrap_or(Path::new("/bin")).display();
        let path = format!("{beside_toolchain}:/usr/local/bin:/usr/bin:/bin");
        let common = [("PATH", &*path), ("HOME", "/tmp"), ("LANG", "C.UTF-8")];
        let all = common.into_iter().chain(self.worker.env.iter().map(|(name, value)| (*name, *value)));
        all.map(|(name, value)| (name.to_owned(), self.paths.expand(value))).collect()
    }

    /// The process that forks this language's workers, if it has one. It is started when first needed,
    /// and again if it has died.
    pub async fn template(&self) -> Result<Option<Arc<Template>>, Failure> {
        let Some(command) = &self.worker.template_command else { return Ok(None) };
        let mut template = self.template.lock().await;
        if !template.as_ref().is_some_and(|template| template.is_alive()) {
            let root = if let View::Private(root) = &self.view { Some(root) } else { None };
            let output = crate::worker::server_log_pipe(self.worker.language.title).map_err(unavailable)?;
            let command = self.paths.expand_all(command);
            let started =
                self.host.keeper.start_template(command, self.base_env(), root, output.as_fd()).await;
            *template = Some(Arc::new(started.map_err(unavailable)?));
        }
        Ok(template.clone())
    }
}
