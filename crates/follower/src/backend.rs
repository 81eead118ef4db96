//! Starts an instance by asking for a pod.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use hearth_dispatch::{Backend, Instance, Launch};
use hearth_model::{Failure, ObjectRef, Reason, Runtime, RuntimeReport, Workload};
use tokio::sync::oneshot;
use tokio::time::timeout_at;

use crate::claim::{Miss, claim};
use crate::event::{Delay, End, Event, Events, Start, Supplied};

/// Code that takes its pod down as it loads must not use up the pool.
const MAX_BROKEN_CLAIMS: u32 = 3;

pub struct PodBackend {
    pub events: Events,
    pub tls_dir: PathBuf,
}

impl PodBackend {
    async fn obtain(&self, workload: &Arc<Workload>, launch: Launch) -> Result<Instance, Failure> {
        let (began, deadline, delay) =
            (Instant::now(), launch.deadline, Arc::new(Delay::new(launch.on_delay)));
        let late = |usually: &str| {
            let (seconds, cause) = ((deadline - began).as_secs_f64(), delay.last());
            let detail =
                format!("no pod was ready within {seconds:.0} s: {}", cause.as_deref().unwrap_or(usually));
            Failure::new(Reason::SpecializationTimeout, detail)
        };
        let mut broken = 0;
        loop {
            let supplied = timeout_at(deadline.into(), self.ask(workload, deadline, &delay)).await;
            let Supplied { instance, to_claim } = supplied.map_err(|_| late("none has started"))??;
            let Some(spare) = to_claim else { return Ok(instance) };
            let loaded = timeout_at(deadline.into(), claim(&spare, &self.tls_dir, &delay)).await;
            match loaded.unwrap_or_else(|_| Err(Miss::Failed(late("the code did not finish loading")))) {
                Ok(serial) => return Ok(Instance { serial, ..instance }),
                Err(Miss::Taken) => spare.grip.end(End::Taken),
                Err(Miss::Unreachable(error)) => {
                    delay.set(&format!("pod {} of the pool cannot be reached: {error}", instance.name));
                    spare.grip.end(End::Lost);
                }
                Err(Miss::Broken(failure)) => {
                    spare.grip.end(End::Lost);
                    broken += 1;
                    if broken == MAX_BROKEN_CLAIMS {
                        return Err(failure);
                    }
                }
                Err(Miss::Failed(failure)) => {
                    spare.grip.end(End::Stopped);
                    return Err(failure);
                }
            }
        }
    }

    async fn ask(
        &self,
        workload: &Arc<Workload>,
        deadline: Instant,
        delay: &Arc<Delay>,
    ) -> Result<Supplied, Failure> {
        let (answer, answered) = oneshot::channel();
        self.events.send(Event::Start(Start {
            workload: workload.clone(),
            deadline,
            delay: delay.clone(),
            answer,
        }));
        let mut asking = Asking { events: &self.events, target: &workload.owner, answered };
        match (&mut asking.answered).await {
            Ok(supplied) => supplied,
            // The queue has been replaced, and is about to give up its starts.
            Err(_) => std::future::pending().await,
        }
    }
}

/// Says when a start no longer waits.
struct Asking<'a> {
    events: &'a Events,
    target: &'a ObjectRef,
    answered: oneshot::Receiver<Result<Supplied, Failure>>,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if !self.answered.is_terminated() {
            self.answered.close();
            self.events.send(Event::GaveUp(self.target.clone()));
        }
    }
}

/// Runtimes and pools are the controller's to keep, so no gateway is asked about them.
impl Backend for PodBackend {
    fn start<'a>(
        &'a self,
        workload: &'a Arc<Workload>,
        launch: Launch,
    ) -> BoxFuture<'a, Result<Instance, Failure>> {
        Box::pin(self.obtain(workload, launch))
    }

    fn prepare<'a>(&'a self, _: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        Box::pin(async { Err(Failure::new(Reason::RuntimeUnavailable, "a gateway runs no code itself")) })
    }

    /// Each pod brings its own.
    fn cores(&self) -> u32 {
        u32::MAX
    }
}
