//! Takes all counts at one time.

use std::sync::Arc;

use hearth_dispatch::Engine;
use hearth_model::{CallKind, Measures, ObjectRef, Observation, PoolObservation};
use hearth_telemetry::Logs;
use hearth_triggers::{TriggerCounts, Triggers};

use crate::builds::BuildCounts;
use crate::{Builds, Control};

pub struct Sources {
    engine: Arc<dyn Engine>,
    logs: Logs,
    triggers: Triggers,
    builds: Builds,
}

pub struct Reading {
    pub targets: Vec<(ObjectRef, TargetReading)>,
    pub pools: Vec<(ObjectRef, PoolObservation)>,
    pub triggers: Vec<(ObjectRef, TriggerCounts)>,
    pub builds: BuildCounts,
}

pub struct TargetReading {
    pub observation: Observation,
    pub measures: Option<Box<Measures>>,
    pub dropped_lines: u64,
}

impl Sources {
    pub fn of(Control { engine, logs, triggers, builds, .. }: &Control) -> Self {
        Self {
            engine: engine.clone(),
            logs: logs.clone(),
            triggers: triggers.clone(),
            builds: builds.clone(),
        }
    }

    pub fn read(&self) -> Reading {
        let target = |(name, observation)| {
            let dropped_lines = self.logs.find(&name).map_or(0, |log| log.dropped());
            let reading = TargetReading { observation, measures: self.engine.measures(&name), dropped_lines };
            (name, reading)
        };
        let pool = |name| self.engine.observe_pool(&name).map(|pool| (name, pool));
        Reading {
            targets: by_name(self.engine.observe_all().into_iter().map(target).collect()),
            pools: by_name(self.engine.pools().into_iter().filter_map(pool).collect()),
            triggers: by_name(self.triggers.counts()),
            builds: self.builds.counts(),
        }
    }
}

impl TargetReading {
    pub fn calls(&self) -> impl Iterator<Item = (&CallKind, u64)> {
        self.measures.iter().flat_map(|measures| &measures.calls).map(|(kind, count)| (kind, *count))
    }
}

fn by_name<T>(mut all: Vec<(ObjectRef, T)>) -> Vec<(ObjectRef, T)> {
    all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    all
}
