//! A worker: started in a sandbox with no function, and later claimed by one.

mod files;
mod process;

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hearth_artifacts::Hold;
use hearth_dispatch::frames::{Channel, HandshakeError, Load};
use hearth_dispatch::{Instance, Process, Transport};
use hearth_model::{Failure, Handler, Reason, Resident, Volume, VolumeKind, Workload};
use hearth_sandbox::{Launch, PRIVATE_FOLDERS};
use hearth_telemetry::{LineWriter, Log};
use tokio::sync::Notify;

use crate::disk_limits::DiskLimit;
use crate::runtime::{Prepared, Variables};
use crate::unavailable;
use files::Files;
pub use files::{cell_folder, host_access, private_place};
pub use process::{Resources, STATUS_PATIENCE, Sandboxed, output_pipe, server_log_pipe};

const READY_TIMEOUT: Duration = Duration::from_secs(60);
/// A start that takes longer is waiting for something, and gives its turn to the next.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// Dropping it ends it.
pub struct Worker {
    name: Arc<str>,
    since: SystemTime,
    runtime: Arc<Prepared>,
    outfit: Outfit,
    channel: Channel,
    files: Files,
    process: Arc<Sandboxed>,
}

/// A function, and where its code is on the host.
pub struct Assignment {
    pub workload: Arc<Workload>,
    pub code: PathBuf,
}

/// What a worker has from its first instruction, and so must share with any function that claims it.
#[derive(PartialEq)]
pub struct Outfit {
    startup_env: Variables,
    volumes: Vec<Volume>,
}

impl Outfit {
    pub fn new(runtime: &Prepared, env: &Variables, volumes: &[Volume]) -> Self {
        Self { startup_env: runtime.startup_variables(env), volumes: volumes.to_vec() }
    }

    /// Whether a worker could start with these variables only once a function's files are in place.
    pub fn names_private_files(&self) -> bool {
        let filled = self.volumes.iter().filter(|volume| volume.kind != VolumeKind::Scratch);
        let mut places = PRIVATE_FOLDERS.into_iter().chain(filled.map(|volume| volume.path.as_str()));
        places.any(|place| self.startup_env.values().any(|value| value.0.contains(place)))
    }
}

impl Worker {
    /// With no assignment it is for a pool, and rehearses before it reports ready.
    pub async fn start(
        runtime: Arc<Prepared>,
        outfit: Outfit,
        assignment: Option<Assignment>,
    ) -> Result<Self, Failure> {
        // Not cancelled half-way, which would leave a process with nobody to clear up after it.
        let (sender, worker) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let host = runtime.host.clone();
            let turn = host.starts.acquire().await;
            if sender.is_closed() {
                return;
            }
            let mut starting = std::pin::pin!(Self::start_now(runtime, outfit, assignment));
            let in_turn = tokio::time::timeout(LONGEST_TURN, &mut starting).await;
            drop(turn);
            _ = sender.send(match in_turn {
                Ok(started) => started,
                Err(_) => starting.await,
            });
        });
        worker.await.map_err(unavailable)?
    }

    async fn start_now(
        runtime: Arc<Prepared>,
        outfit: Outfit,
        assignment: Option<Assignment>,
    ) -> Result<Self, Failure> {
        let host = &runtime.host;
        let name = crate::random_name();
        let Outfit { startup_env, volumes } = &outfit;
        let template = if startup_env.is_empty() { runtime.template().await? } else { None };
        let cgroup = tokio::task::spawn_blocking({
            let (host, name) = (host.clone(), name.clone());
            move || host.cgroups.create(&name)
        });
        let network = async {
            match &host.networks {
                Some(networks) => networks.lend(&host.keeper).await.map(Some),
                None => Ok(None),
            }
        };
        let (files, network, cgroup) = tokio::join!(Files::new(&runtime, &name, volumes), network, cgroup);
        let ((files, access, scratch), network) = (files?, network.map_err(unavailable)?);
        let (cgroup, entrances) = cgroup.map_err(unavailable)?.map_err(unavailable)?;
        if let Some(assignment) = &assignment {
            files.fill(&runtime, &name, assignment).await?;
        }
        let (mut channel, ends) = Channel::pair().map_err(unavailable)?;
        let (output, their_output) = output_pipe().map_err(unavailable)?;

        let mut command = runtime.paths.expand_all(&runtime.worker.command);
        command.extend(assignment.is_none().then(|| "--warm".to_owned()));
        let mut env = runtime.base_env();
        env.extend(startup_env.iter().map(|(name, value)| (name.clone(), value.0.clone())));
        let launch = Launch {
            command,
            env,
            directory: &files.as_seen("/tmp"),
            hostname: "localhost",
            output: their_output.as_fd(),
            inherited: vec![ends.socket.as_fd(), ends.tickets.as_fd()],
            cgroups: &entrances,
            cell: files.cell(),
            network: network.as_ref().and_then(|loan| loan.namespace()),
            access: &access,
        };
        let child = host.keeper.spawn(launch, template.as_deref()).await.map_err(unavailable)?;
        drop((ends, their_output, entrances, access));
        let process = Sandboxed::watch(host.clone(), child, output, Resources { cgroup, network, scratch });

        let title = runtime.worker.language.title;
        let cause = match tokio::time::timeout(READY_TIMEOUT, channel.ready()).await {
            Ok(Ok(())) => {
                let (name, since) = (name.into(), SystemTime::now());
                return Ok(Self { name, since, runtime, outfit, channel, files, process });
            }
            Ok(Err(error)) => explain(error, &process).await.detail,
            Err(_) => format!("it was not ready after {} s", READY_TIMEOUT.as_secs()),
        };
        Err(unavailable(format!("the {title} worker did not start: {cause}")))
    }

    pub fn resident(&self) -> Resident {
        Resident { name: self.name.clone(), since: self.since, containers: Vec::new() }
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive()
    }

    pub fn notify_on_exit(&self, notify: Arc<Notify>) {
        self.process.notify_on_exit(notify);
    }

    /// Keeps its code from collection for as long as it lives.
    pub fn keep(&self, code: Hold) {
        self.process.keep(code);
    }

    pub fn suits(&self, runtime: &Arc<Prepared>, outfit: &Outfit) -> bool {
        Arc::ptr_eq(&self.runtime, runtime) && self.outfit == *outfit
    }

    /// Gives a pooled worker its function's files. A request is waiting, so all from here on is quick.
    pub async fn assign(self, assignment: &Assignment) -> Result<Self, Failure> {
        self.files.fill(&self.runtime, &self.name, assignment).await?;
        Ok(self)
    }

    pub async fn load(mut self, workload: &Workload, log: Log) -> Result<Instance, Failure> {
        let handler = crate::handler_of(workload)?;
        let lines = LineWriter::new(log, &self.name).of_worker();
        self.process.assign(lines, &workload.owner, workload.limits)?;
        if let Some(folder) = self.files.temporary_on_disk() {
            self.process.limit_disk(DiskLimit::by_default("temporary folder", folder, &self.runtime.host));
        }
        let code = self.files.as_seen(&handler.code.path);
        let mut env = self.files.variables();
        env.extend(workload.env.clone());
        // Without mounts the code is elsewhere, and a variable that names its place must follow.
        let code = code.to_string_lossy();
        env.values_mut().filter(|it| it.0 == handler.code.path).for_each(|it| it.0 = code.to_string());
        let Handler { convention, entrypoint, .. } = handler;
        let memory_limit = workload.limits.memory_bytes;
        let load = Load { convention: *convention, code: &code, entrypoint, env: &env, memory_limit };
        let serial = match self.channel.load(&load).await {
            Ok(loaded) => loaded.serial,
            Err(error) => return Err(explain(error, &self.process).await),
        };
        Ok(Instance {
            name: self.name,
            transport: Transport::Frames(self.channel),
            process: self.process,
            serial,
        })
    }
}

async fn explain(error: HandshakeError, process: &Sandboxed) -> Failure {
    let failed = |detail| Failure::new(Reason::SpecializationFailed, detail);
    if let HandshakeError::Failed(text) = error {
        process.catch_up_on_output(None);
        return failed(text);
    }
    match tokio::time::timeout(EXIT_WAIT, process.exited()).await {
        Ok(exit) if exit.reason == Reason::OutOfMemory => exit,
        Ok(exit) => failed(format!("{exit} while loading")).with_output(&process.last_output()),
        Err(_) => failed("the instance closed its connection to hearth while loading".to_owned()),
    }
}
