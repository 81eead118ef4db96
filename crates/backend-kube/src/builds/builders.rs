//! The builder pods that are connected, and the build that each has.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_model::{Digest, ObjectRef};
use hearth_telemetry::LineWriter;
use hearth_wire::PodName;
use hearth_wire::agent::{BuildOrder, FromAgent, ToAgent};
use hearth_wire::gateway::Obstacle;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use crate::DeploymentName;

pub type Outbox = Arc<dyn Fn(ToAgent) + Send + Sync>;

#[derive(Default)]
pub struct Builders {
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    /// The one that each pool has now. Pods of an earlier one get no build.
    deployments: HashMap<ObjectRef, DeploymentName>,
    obstacles: HashMap<DeploymentName, Obstacle>,
    pods: HashMap<PodName, Pod>,
}

struct Pod {
    deployment: DeploymentName,
    send: Outbox,
    job: Option<Job>,
}

struct Job {
    id: u64,
    source: Digest,
    lines: LineWriter,
    done: oneshot::Sender<Result<Digest, String>>,
}

/// A build that a pod has. Dropping it cancels the build.
pub struct Placed<'a> {
    builders: &'a Builders,
    id: u64,
    pub pod: PodName,
    /// Closes if the pod goes.
    pub result: oneshot::Receiver<Result<Digest, String>>,
}

/// Why a build has no pod.
#[derive(Debug, PartialEq, Eq)]
pub enum Wait {
    NoPool,
    NoPod(Option<Obstacle>),
    Busy,
}

impl Builders {
    /// Its agent can take builds.
    pub fn offer(&self, deployment: &DeploymentName, pod: PodName, send: Outbox) {
        self.change(|state| {
            let job = state.pods.remove(&pod).and_then(|known| known.job);
            state.pods.insert(pod, Pod { deployment: deployment.clone(), send, job });
        });
    }

    pub fn withdraw(&self, pod: &PodName) {
        if self.state.lock().pods.remove(pod).is_some() {
            self.changes.send_replace(());
        }
    }

    pub fn obstruct(&self, deployment: &DeploymentName, obstacle: Option<Obstacle>) {
        self.change(|state| match obstacle {
            Some(obstacle) => _ = state.obstacles.insert(deployment.clone(), obstacle),
            None => _ = state.obstacles.remove(deployment),
        });
    }

    pub fn hear(&self, pod: &PodName, message: FromAgent) {
        match message {
            FromAgent::BuildOutput { id, lines } => {
                let mut state = self.state.lock();
                let job = state.pods.get_mut(pod).and_then(|pod| pod.job.as_mut());
                if let Some(job) = job.filter(|job| job.id == id) {
                    lines.into_iter().for_each(|line| job.lines.write((line + "\n").as_bytes()));
                }
            }
            FromAgent::Built { id, result } => _ = self.end(pod, id).map(|(job, _)| job.done.send(result)),
            _ => {}
        }
    }

    pub fn may_download(&self, pod: &PodName, artifact: Digest) -> bool {
        self.source_of(pod) == Some(artifact)
    }

    pub fn may_upload(&self, pod: &PodName) -> bool {
        self.source_of(pod).is_some()
    }

    pub(super) fn set_deployment(&self, pool: &ObjectRef, deployment: Option<DeploymentName>) {
        self.change(|state| {
            let earlier = match &deployment {
                Some(deployment) => state.deployments.insert(pool.clone(), deployment.clone()),
                None => state.deployments.remove(pool),
            };
            earlier.filter(|it| Some(it) != deployment.as_ref()).map(|it| state.obstacles.remove(&it));
        });
    }

    pub(super) fn has_pool(&self, pool: &ObjectRef) -> bool {
        self.state.lock().deployments.contains_key(pool)
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Gives the build to a free pod of the pool.
    pub(super) fn place(
        &self,
        pool: &ObjectRef,
        order: &BuildOrder,
        lines: LineWriter,
    ) -> Result<Placed<'_>, Wait> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let deployment = state.deployments.get(pool).ok_or(Wait::NoPool)?;
        let mut pods = state.pods.iter_mut().filter(|(_, pod)| pod.deployment == *deployment).peekable();
        pods.peek().ok_or_else(|| Wait::NoPod(state.obstacles.get(deployment).cloned()))?;
        let (name, pod) = pods.find(|(_, pod)| pod.job.is_none()).ok_or(Wait::Busy)?;
        let (done, result) = oneshot::channel();
        pod.job = Some(Job { id: order.id, source: order.build.source, lines, done });
        let (send, pod) = (pod.send.clone(), name.clone());
        drop(guard);
        send(ToAgent::Build(Box::new(order.clone())));
        Ok(Placed { builders: self, id: order.id, pod, result })
    }

    fn source_of(&self, pod: &PodName) -> Option<Digest> {
        Some(self.state.lock().pods.get(pod)?.job.as_ref()?.source)
    }

    fn end(&self, pod: &PodName, id: u64) -> Option<(Job, Outbox)> {
        self.change(|state| {
            let pod = state.pods.get_mut(pod)?;
            Some((pod.job.take_if(|job| job.id == id)?, pod.send.clone()))
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changes.send_replace(());
        outcome
    }
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        if let Some((_, send)) = self.builders.end(&self.pod, self.id) {
            send(ToAgent::CancelBuild(self.id));
        }
    }
}
