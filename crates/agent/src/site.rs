//! The pod, as all parts of its agent know it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use hearth_model::ContainerState;
use hearth_telemetry::Log;
use hearth_wire::PodName;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::hub::Hub;

pub struct Site {
    /// What its lines in a log are marked with: the end of the pod's name.
    pub name: Arc<str>,
    pub pod: PodName,
    /// Its lines go to the controller.
    pub log: Log,
    pub hub: Hub,
    /// The agent is the last container to start, so the others have run at least since then.
    pub started: Instant,
    /// The other containers, as the controller last heard of them. It is a second or more behind.
    pub kubelet_view: watch::Sender<Vec<ContainerState>>,
    /// Cancelled just before the agent exits.
    pub ended: CancellationToken,
    root: PathBuf,
    awaited: Mutex<String>,
}

impl Site {
    pub fn new(pod: PodName, root: PathBuf, hub: Hub) -> Self {
        let name = pod.name.rsplit('-').next().unwrap_or_default().into();
        let (log, kubelet_view, ended, awaited) = Default::default();
        Self { name, pod, log, hub, started: Instant::now(), kubelet_view, ended, root, awaited }
    }

    pub fn path(&self, absolute: &str) -> PathBuf {
        self.root.join(absolute.trim_start_matches('/'))
    }

    /// Notes, in a sentence, why the load is not over yet.
    pub fn wait_for(&self, what: impl Into<String>) {
        *self.awaited.lock() = what.into();
    }

    pub fn awaited(&self) -> String {
        self.awaited.lock().clone()
    }
}
