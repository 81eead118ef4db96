//! One life of one container, from its start to its end.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Process;
use hearth_dispatch::probe::Executor;
use hearth_model::{Container, Failure, Reason};
use hearth_sandbox::{Child, ContainerSpec, Identity, Invocation, NotStarted};
use tokio::io::AsyncReadExt;

use super::berths::Vacancy;
use super::explain::Obstacle;
use super::site::Site;
use super::volumes::DEFAULT_MEMORY_BYTES;
use super::{explain, invocation, var_log};
use crate::host::Host;
use crate::worker::{STATUS_PATIENCE, Sandboxed, output_pipe};

const SIGTERM: u8 = 15;
const MAX_MESSAGE: usize = 4 << 10;
const MAX_COMMAND_OUTPUT: u64 = 1 << 10;

/// Dropping it kills the container.
pub struct Run {
    pub process: Arc<Sandboxed>,
    pub since: Instant,
    name: String,
    host: Arc<Host>,
    invocation: Invocation,
    identity: Identity,
    /// What would keep it from changing its user.
    obstacle: Option<Obstacle>,
    stop_signal: u8,
    message: Option<File>,
}

impl Run {
    /// Returns once its command runs.
    pub async fn start(
        site: &Arc<Site>,
        container: &Container,
        collects_var_log: bool,
    ) -> Result<Self, Failure> {
        let name = container.name.clone();
        let cannot = |cause: &str| {
            Failure::new(Reason::SpecializationFailed, format!("the container {name} cannot start: {cause}"))
        };
        let image = site.images.get(&container.image);
        let image = image.ok_or_else(|| cannot(&format!("its image {} is not stored", container.image)))?;
        let config = &image.summary.config;
        let invocation = invocation::invocation(container, config, &site.hostname)
            .ok_or_else(|| cannot("its image has no entry point; give the container a command"))?;
        let (user, group) = invocation::user_and_group(container, config);
        let mut spec = ContainerSpec {
            layers: image.lower_dirs.clone(),
            writable_bytes: container.limits.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES),
            read_only_root: container.read_only_root,
            etc: site.etc(),
            mounts: container.mounts.iter().map(|it| site.volumes.mount(it)).collect::<Result<_, _>>()?,
            hostname: site.hostname.clone(),
            user,
            group,
            refuses_root: container.refuses_root,
            invocation,
            message_path: container.termination_message_path.as_ref().map(Into::into),
        };
        let stop_signal = config.stop_signal.unwrap_or(SIGTERM);
        let mut collection = None;
        if collects_var_log {
            let collected = var_log::collect(site, &name, &spec.layers, &mut spec.mounts).await;
            // A full disk must not keep a container from serving.
            let go_without = |error| site.note(&format!("/var/log in {name} is not collected: {error}"));
            collection = collected.map_err(go_without).unwrap_or_default();
        }
        let (collection, disk_limit) = collection.unzip();

        let Vacancy { berth, process } = site.vacancy().await?;
        process.keep((site.clone(), image, collection));
        disk_limit.into_iter().for_each(|limit| process.limit_disk(limit));
        process.assign(site.log_of(&name), &site.owner, container.limits)?;
        let started = match berth.start(&spec, &site.volumes.memories).await {
            Ok(started) => started,
            Err(NotStarted { cause, exit_code }) => {
                process.kill();
                let end = process.exited().await;
                let failure = Failure { exit_code, ..cannot(&cause) };
                return Err(if end.reason == Reason::OutOfMemory { end } else { failure });
            }
        };
        let mut invocation = spec.invocation;
        invocation.env.entry("HOME".into()).or_insert(started.identity.home.clone());
        Ok(Self {
            process,
            since: Instant::now(),
            name,
            host: site.host.clone(),
            invocation,
            obstacle: Obstacle::of(started.identity.user, started.has_other_users, &container.capabilities),
            identity: started.identity,
            stop_signal,
            message: started.message,
        })
    }

    /// Waits for its end, and says why that came. One that succeeded has the exit code 0.
    pub async fn ended(&self) -> Failure {
        let Failure { reason, detail, .. } = self.process.exited().await;
        let exit = self.process.exit();
        let what = match exit {
            Some(exit) if reason != Reason::OutOfMemory && !self.process.has_overfilled_disk() => {
                format!("the container {} {exit}", self.name)
            }
            _ => detail.replacen("the instance", &format!("the container {}", self.name), 1),
        };
        let failure =
            explain::ending(reason, &what, &self.message(), &self.process.last_output(), self.obstacle);
        Failure { exit_code: exit.and_then(|exit| exit.code()), ..failure }
    }

    /// What it has written to its termination message's file.
    pub fn message(&self) -> String {
        let mut message = [0; MAX_MESSAGE];
        let length = self.message.as_ref().and_then(|file| file.read_at(&mut message, 0).ok()).unwrap_or(0);
        String::from_utf8_lossy(&message[..length]).into_owned()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.invocation.env.get(name).map(String::as_str)
    }

    /// Asks it to end, and waits for as long as that takes.
    pub async fn stop(&self) {
        tokio::join!(self.process.child().stop_container(self.stop_signal), self.process.exited());
    }

    async fn run_inside(&self, command: &[String]) -> Result<(), String> {
        let invocation = Invocation { command: command.to_vec(), ..self.invocation.clone() };
        let entrances = self.process.with_cgroup(|cgroup| Some(cgroup.entrances()));
        let entrances = entrances.ok_or("the container has ended")?.map_err(|it| it.to_string())?;
        let (mut output, their_output) = output_pipe().map_err(|it| it.to_string())?;
        let child = self.host.keeper.run_inside(
            self.process.child(),
            &entrances,
            &invocation,
            &self.identity,
            their_output.as_fd(),
        );
        let guest = Guest(child.await.map_err(|it| it.to_string())?);
        drop((their_output, entrances));

        let mut said = Vec::new();
        let listen = async {
            _ = (&mut output).take(MAX_COMMAND_OUTPUT).read_buf(&mut said).await;
            _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
            std::future::pending().await
        };
        let exit = tokio::select! {
            biased;
            never = listen => never,
            exit = guest.0.wait_for_status(STATUS_PATIENCE) => exit,
        };
        if exit.is_success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&said);
        let colon = if said.trim().is_empty() { "" } else { ": " };
        Err(format!("the command `{}` {exit}{colon}{}", command.join(" "), said.trim()))
    }
}

impl Executor for Run {
    fn run<'a>(&'a self, command: &'a [String]) -> BoxFuture<'a, Result<(), String>> {
        self.run_inside(command).boxed()
    }
}

/// A command that is given up on takes its children with it.
struct Guest(Child);

impl Drop for Guest {
    fn drop(&mut self) {
        self.0.kill_group();
    }
}
