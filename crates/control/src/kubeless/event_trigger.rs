//! A CronJobTrigger, KafkaTrigger or NATSTrigger: it runs for each Function that it names or selects.

use hearth_dialects::events;
use hearth_dialects::kubeless::{FUNCTIONS, Functions};
use hearth_dialects::status::Verdict;
use hearth_model::ObjectRef;

use super::Controller;
use super::objects::Objects;
use crate::event_triggers::Scene;

/// What a trigger with a selector depends on: which Functions a namespace has, and their labels.
pub(super) fn labels_in(namespace: &str) -> ObjectRef {
    ObjectRef::new(FUNCTIONS, namespace, "*")
}

impl Controller {
    pub(super) fn reconcile_event_trigger(&mut self, name: &ObjectRef) {
        let Some(trigger) = self.objects.event_triggers.get(name) else { return };
        let spec = trigger.spec.as_ref();
        let scene = Scene {
            metadata: &trigger.metadata,
            firing: spec.map(|it| &it.firing),
            functions: spec.map_err(Clone::clone).and_then(|it| find(&it.functions, name, &self.objects)),
            configs: &self.objects.configs,
            offers: &self.objects.offers,
        };
        let mut needs = scene.needs();
        let report = self.event_triggers.reconcile(&mut self.jobs, scene, self.objects.inputs(needs.clone()));
        let selects = spec.is_ok_and(|it| matches!(it.functions, Functions::Selected(_)));
        needs.extend(selects.then(|| labels_in(&name.namespace)));
        self.dependencies.set(name, needs);
        self.statuses.report(&mut self.jobs, name, report);
    }
}

fn find(functions: &Functions, trigger: &ObjectRef, objects: &Objects) -> Result<Vec<ObjectRef>, Verdict> {
    let namespace = &trigger.namespace;
    if !objects.settings.watches(namespace) {
        return Err(hearth_dialects::kubeless::code_status::unwatched(namespace));
    }
    match functions {
        Functions::Named(name) => Ok(vec![ObjectRef::new(FUNCTIONS, namespace, name)]),
        Functions::Selected(selector) => {
            let from_first = objects.labels.range(ObjectRef::new(FUNCTIONS, namespace, "")..);
            let beside = from_first.take_while(|(function, _)| function.namespace == *namespace);
            let selected =
                Vec::from_iter(beside.filter(|(_, labels)| selector.matches(labels)).map(|it| it.0.clone()));
            if selected.is_empty() { Err(events::unselected(selector)) } else { Ok(selected) }
        }
    }
}
