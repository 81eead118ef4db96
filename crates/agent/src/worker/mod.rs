//! One of hearth's own workers, in the container of a language's image.

pub(crate) mod language;
mod probe;
mod process;
pub(crate) mod starter;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use hearth_dispatch::frames::{Channel, HandshakeError, Load};
use hearth_dispatch::{Instance, Process, Transport};
use hearth_model::{Failure, Handler, Reason, Runtime, RuntimeReport, WorkloadSpec};
use hearth_runtimes::Paths;
use hearth_shim::Start;
use hearth_telemetry::LineWriter;
use tokio::time::timeout;

use crate::site::Site;
use language::{Language, unavailable, unreachable};
use process::Watched;

const READY_TIMEOUT: Duration = Duration::from_secs(120);
const EXIT_WAIT: Duration = Duration::from_secs(2);
const CODE_FOLDER: &str = "/userfunc";

pub struct Worker {
    language: Language,
    /// Why no function can run here. A load says so, since that is what reaches a status.
    obstacle: Option<Failure>,
    /// There is none if the container's variables name files that only a function brings.
    rehearsed: Option<Running>,
}

struct Running {
    channel: Channel,
    process: Watched,
}

impl Worker {
    pub async fn connect(site: &Arc<Site>, runtime: &Runtime) -> Result<Self, Failure> {
        let language = Language::connect(site, runtime).await?;
        let mut worker = Self { language, obstacle: None, rehearsed: None };
        if let Err(obstacle) = worker.equip(site).await {
            worker.language.report.notes.push(obstacle.detail.clone());
            worker.obstacle = Some(obstacle);
            return Ok(worker);
        }
        match worker.start(site, worker.language.env(), true).await {
            Ok(running) => worker.rehearsed = Some(running),
            Err(failure) => tracing::warn!("a worker is started only once a function needs it: {failure}"),
        }
        Ok(worker)
    }

    pub fn report(&self) -> Option<RuntimeReport> {
        Some(self.language.report.clone())
    }

    /// Ends if it dies before it has a function.
    pub async fn lost(&mut self) {
        match &self.rehearsed {
            Some(running) => _ = running.process.exited().await,
            None => std::future::pending().await,
        }
    }

    /// The function's code and files must be in place.
    pub async fn load(mut self, site: &Arc<Site>, workload: &WorkloadSpec) -> Result<Instance, Failure> {
        self.obstacle.take().map_or(Ok(()), Err)?;
        let Some(Handler { convention, code, entrypoint, .. }) = workload.program.handler() else {
            return Err(unavailable("a worker cannot run a container".to_owned()));
        };
        let mut env = self.language.env();
        let read_at_start = workload.env.iter().filter(|(name, _)| self.language.worker.reads_at_start(name));
        let missed = read_at_start.filter(|(name, value)| env.get(*name) != Some(&value.0));
        let missed: Vec<_> = missed.map(|(name, value)| (name.clone(), value.0.clone())).collect();
        let rehearsed = self.rehearsed.take().filter(|_| missed.is_empty());
        env.extend(missed);
        let Running { mut channel, process } = match rehearsed {
            Some(running) => running,
            None => self.start(site, env, false).await?,
        };

        process.note_memory_limit(workload.limits.memory_bytes);
        let code = site.path(&code.path);
        let (code, memory_limit) = (&*code.to_string_lossy(), workload.limits.memory_bytes);
        let load = Load { convention: *convention, code, entrypoint, env: &workload.env, memory_limit };
        let serial = match channel.load(&load).await {
            Ok(loaded) => loaded.serial,
            Err(error) => return Err(explain(error, &process).await),
        };
        let (name, transport) = (site.name.clone(), Transport::Frames(channel));
        Ok(Instance { name, transport, process: Arc::new(process), serial })
    }

    async fn equip(&mut self, site: &Site) -> Result<(), Failure> {
        if self.language.worker.toolchain.as_ref().is_some_and(|it| it.is_needed_to_run) {
            self.language.find_toolchain().await?;
        }
        self.language.install_libraries(site, self.language.worker.language.name).await?;
        let Some(folder) = self.language.worker.beside_code else { return Ok(()) };
        let link = site.path(CODE_FOLDER).join(folder);
        match std::os::unix::fs::symlink(self.language.paths.libraries.join(folder), &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(unavailable(format!("cannot create {}: {error}", link.display())))
            }
            _ => Ok(()),
        }
    }

    async fn start(
        &mut self,
        site: &Site,
        mut env: BTreeMap<String, String>,
        rehearses: bool,
    ) -> Result<Running, Failure> {
        let Language { worker, own_libraries, paths, .. } = &self.language;
        // The pinned libraries come before the image's own.
        let libraries =
            own_libraries.iter().fold(paths.libraries.display().to_string(), |all, it| all + ":" + it);
        let paths = Paths { libraries: libraries.into(), ..paths.clone() };
        let mut command = paths.expand_all(&worker.command);
        command.extend(rehearses.then(|| "--warm".to_owned()));
        env.extend(worker.env.iter().map(|(name, value)| (name.to_string(), paths.expand(value))));
        let (start, title) =
            (Start { command, env, directory: "/tmp".into(), is_worker: true }, worker.language.title);

        let starter = self.language.starter().await?;
        let (child, mut channel) = starter.start_worker(start).await.map_err(unreachable)?;
        let lines = LineWriter::new(site.log.clone(), &site.name).of_worker();
        let process = Watched::new(child, lines).map_err(unreachable)?;
        let cause = match timeout(READY_TIMEOUT, channel.ready()).await {
            Ok(Ok(())) => return Ok(Running { channel, process }),
            Ok(Err(error)) => explain(error, &process).await,
            Err(_) => unavailable(format!("it was not ready after {} s", READY_TIMEOUT.as_secs())),
        };
        let reason =
            if cause.reason == Reason::OutOfMemory { cause.reason } else { Reason::RuntimeUnavailable };
        Err(Failure::new(reason, format!("the {title} worker did not start: {cause}")))
    }
}

async fn explain(error: HandshakeError, process: &Watched) -> Failure {
    let failed = |detail| Failure::new(Reason::SpecializationFailed, detail);
    if let HandshakeError::Failed(text) = error {
        process.catch_up_on_output(None);
        return failed(text);
    }
    match timeout(EXIT_WAIT, process.exited()).await {
        Ok(exit) if exit.reason == Reason::OutOfMemory => exit,
        Ok(exit) => failed(format!("{exit} while loading")).with_output(&process.last_output()),
        Err(_) => failed("the instance closed its connection to hearth while loading".to_owned()),
    }
}
