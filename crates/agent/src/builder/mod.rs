//! Runs builds in the builder's container, one at a time, and leaves nothing of one for the next.
//!
//! The command is run by the image's own `server`, or by the `language`'s starter.

mod cache;
mod language;
mod server;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use hearth_builds::limits::watch_disk;
use hearth_builds::secrecy::Secrets;
use hearth_builds::{off_thread, scripts};
use hearth_model::{Build, Digest, Runtime, RuntimeReport};
use hearth_telemetry::{LineWriter, Log};
use hearth_wire::agent::BuildOrder;
use tokio::sync::{Mutex, oneshot};
use tokio_util::sync::CancellationToken;

use crate::site::Site;
use language::Toolchain;
use workspace::Workspace;

pub struct Builder {
    runner: Arc<Mutex<Runner>>,
    report: Option<RuntimeReport>,
    spoiled: CancellationToken,
}

enum Runner {
    Language(Box<Toolchain>),
    /// It cannot be told to stop a build.
    Server {
        is_busy: bool,
    },
}

struct Job {
    site: Arc<Site>,
    build: Arc<Build>,
    secrets: Arc<Secrets>,
    workspace: Workspace,
    log: Log,
    cancelled: CancellationToken,
}

impl Builder {
    /// Waits until it can build.
    pub async fn connect(site: &Arc<Site>, runtime: Option<&Runtime>) -> Result<Self, hearth_model::Failure> {
        let (runner, report) = match runtime {
            Some(runtime) => {
                let toolchain = Toolchain::connect(site, runtime).await?;
                let report = toolchain.report();
                (Runner::Language(Box::new(toolchain)), Some(report))
            }
            None => {
                server::wait_until_it_listens().await;
                (Runner::Server { is_busy: false }, None)
            }
        };
        Ok(Self { runner: Arc::new(Mutex::new(runner)), report, spoiled: CancellationToken::new() })
    }

    pub fn report(&self) -> Option<RuntimeReport> {
        self.report.clone()
    }

    /// Ends once a build has left something that only a new pod is rid of.
    pub async fn spoiled(&self) {
        self.spoiled.cancelled().await;
    }

    /// Uploads the result. Dropping the future ends the build.
    pub async fn build(&self, site: &Arc<Site>, order: BuildOrder, log: Log) -> Result<Digest, String> {
        let mut runner = self.runner.clone().lock_owned().await;
        if self.spoiled.is_cancelled() {
            // The controller gives the build to this pod's successor.
            return std::future::pending().await;
        }
        let (secrets, cancelled) = (Secrets::new(&[], &order.secrets)?.into(), CancellationToken::new());
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let workspace = Workspace::new(site, &order.build);
        let job = Job { site: site.clone(), build: order.build.into(), secrets, workspace, log, cancelled };
        let (spoiled, (done, result)) = (self.spoiled.clone(), oneshot::channel());
        // A task of its own, which clears up after a build that nobody waits for any more.
        tokio::spawn(async move {
            _ = done.send(job.run(&mut runner).await);
            if let Err(cause) = job.clear(&mut runner).await {
                tracing::warn!("this builder takes no further build: {cause}");
                spoiled.cancel();
            }
        });
        result.await.map_err(|_| "the builder's agent failed; see its log".to_owned())?
    }
}

impl Job {
    async fn run(&self, runner: &mut Runner) -> Result<Digest, String> {
        // Only an agent that was killed leaves anything.
        self.clear(runner).await?;
        self.workspace.fetch(&self.site, self.build.source).await?;
        let (workspace, build) = (self.workspace.clone(), self.build.clone());
        let may_enter_wrapper = matches!(runner, Runner::Language(_));
        let prepared = off_thread(move || {
            let wrapper = scripts::wrapper(&workspace.source(), &build.command).filter(|_| may_enter_wrapper);
            workspace.furnish(wrapper.as_deref())?;
            let command = scripts::make_runnable(&workspace.source(), &build.command)?;
            workspace.open_to_any_user();
            Ok((wrapper, command))
        });
        let (wrapper, command) = prepared.await?;

        let made = tokio::select! {
            biased;
            () = self.cancelled.cancelled() => Err("it was cancelled".to_owned()),
            cause = watch_disk(self.workspace.top().to_owned()) => Err(cause),
            made = self.run_command(runner, command) => made,
        }?;
        self.reclaim(runner).await;
        let (workspace, build, secrets) = (self.workspace.clone(), self.build.clone(), self.secrets.clone());
        let log = self.log.clone();
        // A compiled language's entrypoints name no folders.
        let wrapper = wrapper.filter(|_| !matches!(runner, Runner::Language(it) if it.is_compiled()));
        let packed =
            off_thread(move || workspace.pack(&build, &made, wrapper.as_deref(), &secrets, &log)).await?;
        let uploaded = self.cancelled.run_until_cancelled(self.site.hub.upload(&packed)).await;
        uploaded.unwrap_or_else(|| Err("it was cancelled".to_owned()))
    }

    /// Returns where the result is.
    async fn run_command(&self, runner: &mut Runner, command: Vec<String>) -> Result<PathBuf, String> {
        let mut mask = self.secrets.mask();
        let filter = Box::new(move |piece: &[u8]| mask.apply(piece));
        let lines = LineWriter::new(self.log.clone(), "build").filtered(Some(filter));
        let shown = self.build.command.join(" ");
        match runner {
            Runner::Language(toolchain) => {
                self.log.note(&format!("hearth: running `{shown}` with {}", toolchain.report().toolchain));
                toolchain.build(&self.build, &self.workspace, command, lines).await
            }
            Runner::Server { is_busy } => {
                self.log.note(&format!("hearth: running `{shown}` in {}", self.site.pod));
                *is_busy = true;
                let made = server::build(&self.workspace, &command, &shown, lines).await;
                *is_busy = false;
                made
            }
        }
    }

    /// Lets the agent read and remove what the build's user has made. Where that does not work, the
    /// reading or the removal says so.
    async fn reclaim(&self, runner: &mut Runner) {
        let parts = self.workspace.parts().into_iter().filter(|part| !part.is_symlink());
        let parts: Vec<_> = parts.map(|part| part.to_string_lossy().into_owned()).collect();
        let command = ["chmod", "-R", "a+rwX"].map(str::to_owned).into_iter().chain(parts).collect();
        let outcome = match runner {
            Runner::Language(toolchain) => toolchain.run_quietly(command).await,
            Runner::Server { .. } => server::run_quietly(&self.workspace, &command).await,
        };
        _ = outcome.inspect_err(|cause| tracing::debug!("cannot run chmod in the builder: {cause}"));
    }

    async fn clear(&self, runner: &mut Runner) -> Result<(), String> {
        match runner {
            Runner::Server { is_busy: true } => {
                return Err("a build that was cancelled still runs".to_owned());
            }
            Runner::Server { is_busy: false } => {}
            Runner::Language(toolchain) => {
                toolchain.tend_cache().await?;
                toolchain.wait_until_idle().await?;
            }
        }
        let clear = || {
            let workspace = self.workspace.clone();
            off_thread(move || workspace.clear())
        };
        if clear().await.is_ok() {
            return Ok(());
        }
        self.reclaim(runner).await;
        clear().await
    }
}
