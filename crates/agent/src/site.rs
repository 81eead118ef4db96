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
    probed_sidecars: Vec<String>,
    root: PathBuf,
    awaited: Mutex<String>,
}

impl Site {
    pub fn new(pod: PodName, root: PathBuf, hub: Hub, probed_sidecars: Vec<String>) -> Self {
        let name = pod.name.rsplit('-').next().unwrap_or_default().into();
        let (log, kubelet_view, ended, awaited) = Default::default();
        Self {
            name,
            pod,
            log,
            hub,
            started: Instant::now(),
            kubelet_view,
            ended,
            probed_sidecars,
            root,
            awaited,
        }
    }

    pub fn path(&self, absolute: &str) -> PathBuf {
        self.root.join(absolute.trim_start_matches('/'))
    }

    /// Those beside a worker or a builder that have startup or readiness probes.
    pub fn sidecars(&self) -> Vec<ContainerState> {
        let view = self.kubelet_view.borrow();
        let state = |name: &String| {
            let unseen = || ContainerState { name: name.clone(), is_ready: false, restarts: 0 };
            view.iter().find(|it| it.name == *name).cloned().unwrap_or_else(unseen)
        };
        self.probed_sidecars.iter().map(state).collect()
    }

    pub async fn sidecars_ready(&self) {
        let mut view = self.kubelet_view.subscribe();
        while let Some(ContainerState { name, .. }) = self.sidecars().into_iter().find(|it| !it.is_ready) {
            self.wait_for(format!("the container {name} has not passed its probes"));
            _ = view.changed().await;
        }
    }

    /// Notes, in a sentence, why the load is not over yet.
    pub fn wait_for(&self, what: impl Into<String>) {
        *self.awaited.lock() = what.into();
    }

    pub fn awaited(&self) -> String {
        self.awaited.lock().clone()
    }
}
