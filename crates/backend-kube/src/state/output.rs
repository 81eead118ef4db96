//! What containers print. The kubelet has it, and it is read when somebody asks or the pod goes.

use std::sync::Arc;

use hearth_model::{ObjectRef, Program};
use hearth_telemetry::LogLine;
use hearth_wire::PodName;
use jiff::Timestamp;

use super::State;
use super::pod::Pod;
use crate::pods::names::is_own;
use crate::seen::SeenContainer;

/// One container's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub pod: PodName,
    pub container: String,
    pub read_until: Option<Timestamp>,
    /// The kubelet then keeps the run before this one too, which says why.
    pub has_restarted: bool,
    pub target: ObjectRef,
}

impl State {
    pub fn sources(&self, target: &ObjectRef) -> Vec<Source> {
        self.residents_of(target).flat_map(|(name, pod)| self.sources_in(name, pod)).collect()
    }

    /// Each text has a time before each line. Lines that are known already are left out.
    pub fn add_output(&mut self, texts: Vec<(Source, String)>) {
        let (mut log, mut lines) = (None, Vec::new());
        for (source, text) in texts {
            let known = self.pods.get_mut(&source.pod).map(|pod| &mut pod.read_until);
            let until =
                known.as_ref().and_then(|it| it.get(&source.container).copied()).or(source.read_until);
            let container: Arc<str> = source.container.as_str().into();
            let parse = |line: &str| {
                let (time, text) = line.split_once(' ')?;
                let line = LogLine::new(time.parse().ok()?, source.pod.name.clone(), text.to_owned());
                Some(LogLine { container: Some(container.clone()), ..line })
            };
            let new: Vec<_> = text.lines().filter_map(parse).filter(|line| Some(line.time) > until).collect();
            if let Some((known, last)) = known.zip(new.iter().map(|line| line.time).max().or(until)) {
                known.insert(source.container, last);
            }
            lines.extend(new);
            log = self.logs.find(&source.target);
        }
        lines.sort_by_key(|line| line.time);
        log.inspect(|log| log.extend(lines));
    }

    pub(super) fn sources_in(&self, name: &PodName, pod: &Pod) -> Vec<Source> {
        let (Some(task), Some(seen)) = (&pod.task, &pod.seen) else { return Vec::new() };
        let Some(record) = self.targets.get(&task.target) else { return Vec::new() };
        let workload = self.versions.get(&task.version).map(|version| &version.workload);
        // The agent passes on what a worker prints.
        let worker = workload.or(record.target.workload.as_ref().ok()).and_then(|workload| {
            let template =
                workload.template.as_ref().filter(|_| matches!(workload.program, Program::Handler(_)));
            template.map(|template| &template.main)
        });
        let is_worker = |name: &String| worker == Some(name);
        let others = seen.containers.iter().filter(|it| !is_own(&it.name) && !is_worker(&it.name));
        let source = |container: &SeenContainer| Source {
            pod: name.clone(),
            container: container.name.clone(),
            read_until: pod.read_until.get(&container.name).copied(),
            has_restarted: container.restarts > 0,
            target: task.target.clone(),
        };
        others.map(source).collect()
    }
}
