//! Gives a function to a started pod: its code, its files, and then the call that loads them.
//!
//! The containers already run, so the server never writes where they can: the code is copied beside its
//! volume and renamed into it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{fs, io};

use hearth_artifacts::Store;
use hearth_dispatch::probe::{Prober, Role, Subject};
use hearth_dispatch::{Unspecialized, specialize};
use hearth_model::{Failure, ObjectRef, Probe, Reason, Sensitive, Specialization, VolumeFile};

use super::run::Run;
use super::site::Site;
use super::supervisor::Supervisor;
use super::volumes;
use crate::{disk, unavailable};

/// For a server that has hung up to end, and so to be reported by its exit and its last words.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Specializing<'a> {
    pub owner: &'a ObjectRef,
    pub specialization: &'a Specialization,
    pub artifacts: &'a Store,
}

impl Specializing<'_> {
    pub async fn run(self, site: &Arc<Site>, supervisor: &Supervisor) -> Result<(), Failure> {
        supervisor.is_specialized.store(true, Ordering::Relaxed);
        let (run, staged) = tokio::join!(listening(site, supervisor), self.stage(site));
        let (from, to) = staged?;
        fs::rename(from, to)
            .map_err(|error| unavailable(format!("cannot put the code in place: {error}")))?;

        let it = self.specialization;
        let waiting = format!("POST {} has not been answered", it.path);
        supervisor.slots[supervisor.pod.init.len()].lock().complaint = Some(waiting);
        let what = match specialize(&*site.dialer, supervisor.pod.port, it).await {
            Ok(()) => return Ok(()),
            Err(Unspecialized::Refused(what)) => what,
            Err(Unspecialized::Unanswered(what)) => {
                tokio::time::sleep(LAST_WORDS).await;
                what
            }
        };
        // What it printed before it answered may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(Failure::new(Reason::SpecializationFailed, what).with_output(&run.process.last_output()))
    }

    /// Writes the files, and returns where the copy of the code is and where it belongs.
    async fn stage(&self, site: &Arc<Site>) -> Result<(PathBuf, PathBuf), Failure> {
        let (site, it, store) = (site.clone(), self.specialization.clone(), self.artifacts.clone());
        let identity = [
            ("name", format!("{}-{}", self.owner.name, site.name)),
            ("namespace", self.owner.namespace.to_string()),
        ];
        let identity = identity.map(|(path, text)| {
            (
                it.identity_volume.clone(),
                VolumeFile { path: path.to_owned(), mode: 0o644, content: Sensitive(text.into()) },
            )
        });
        let stage = move || -> io::Result<_> {
            for (volume, file) in it.files.iter().chain(&identity) {
                volumes::write_file(&site.volumes.folder(volume)?, file)?;
            }
            let _hold = store.hold(it.code.artifact);
            let code = store.materialize(it.code.artifact, it.code.unpack).map_err(io::Error::other)?;
            let volume = site.volumes.folder(&it.code_volume)?;
            let copy = volume.with_extension("code");
            disk::copy_tree(&code, &copy)?;
            disk::walk(&copy, |path, _| disk::give_to_sandbox(path));
            Ok((copy, volume.join(&it.code.path)))
        };
        let staged = tokio::task::spawn_blocking(stage).await.map_err(unavailable)?;
        staged.map_err(|error| unavailable(format!("cannot give the instance its code and files: {error}")))
    }
}

/// Waits for the sidecars, which the function may need as it loads, and for the server's port. Not for the
/// server's own readiness probe, which may pass only with a function.
async fn listening(site: &Site, supervisor: &Supervisor) -> Arc<Run> {
    let serving = &supervisor.slots[supervisor.pod.init.len()];
    let mut states = supervisor.states.subscribe();
    let run = loop {
        let has_sidecars = states.borrow_and_update().iter().skip(1).all(|state| state.is_ready);
        if let Some(run) = serving.lock().run.clone().filter(|_| has_sidecars) {
            break run;
        }
        _ = states.changed().await;
    };
    let subject = Subject { dialer: site.dialer.clone(), executor: run.clone(), h2c_port: None };
    Prober::new(Role::Readiness, &Probe::open_port(supervisor.pod.port), subject, run.since)
        .next_verdict()
        .await;
    run
}
