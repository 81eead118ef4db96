//! Hands targets to the engine, in such a way that a change of configuration fails no request.

use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::knative::revision_status::Obstacle;
use hearth_dispatch::Engine;
use hearth_model::{Failure, ObjectRef, Target, Workload};

use crate::jobs::{Jobs, Lane, Pace};

const TRIALS: Pace =
    Pace { parallel: 8, first_delay: Duration::from_secs(1), longest_delay: Duration::from_secs(300) };

pub struct Publisher {
    engine: Arc<dyn Engine>,
    trials: Lane<Target, (), Failure>,
}

impl Publisher {
    pub fn new(engine: Arc<dyn Engine>) -> Self {
        Self { engine, trials: Lane::new(TRIALS) }
    }

    pub fn serving(&self, name: &ObjectRef) -> Option<Arc<Workload>> {
        self.engine.target(name)?.workload.ok()
    }

    /// If a workload serves afterwards but is not the wanted one, says why.
    pub fn publish(
        &mut self,
        jobs: &mut Jobs,
        wanted: Result<Arc<Workload>, Obstacle>,
        has_started: bool,
        target: impl Fn(Result<Arc<Workload>, Failure>) -> Target,
    ) -> Result<Option<String>, Obstacle> {
        let next = target(wanted.as_ref().cloned().map_err(Obstacle::failure));
        let name = next.name.clone();
        let is_running = || self.engine.observe(&name).is_some_and(|it| it.instances > 0);
        match (wanted, self.serving(&name).filter(|_| has_started)) {
            (Ok(wanted), Some(serving)) if wanted.id() != serving.id() && is_running() => {
                self.set(target(Ok(serving)));
                let engine = self.engine.clone();
                self.trials.ensure(jobs, &name, next.clone(), move || {
                    let (engine, target) = (engine.clone(), next.clone());
                    async move { engine.roll_out(target, Box::new(|_| {})).await }
                });
                let failure = self.trials.outcome(&name).and_then(|(_, outcome)| outcome.err());
                Ok(failure.map(|failure| format!("with the new ones it did not start: {failure}")))
            }
            (Err(Obstacle::Config(verdict)), Some(serving)) => {
                self.trials.cancel(&name);
                self.set(target(Ok(serving)));
                Ok(Some(verdict.message))
            }
            (wanted, _) => {
                self.trials.cancel(&name);
                self.set(next);
                wanted.map(|_| None)
            }
        }
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.trials.cancel(name);
        self.engine.remove(name);
    }

    fn set(&self, target: Target) {
        if self.engine.target(&target.name).is_none_or(|published| published != target) {
            self.engine.publish(target);
        }
    }
}
