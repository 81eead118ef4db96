//! A TimeTrigger, MessageQueueTrigger or KubernetesWatchTrigger: it runs whatever its function's state.

use hearth_dialects::fission::FUNCTIONS;
use hearth_model::ObjectRef;

use super::Controller;
use crate::event_triggers::Scene;

impl Controller {
    pub(super) fn reconcile_event_trigger(&mut self, name: &ObjectRef) {
        let Some(trigger) = self.objects.event_triggers.get(name) else { return };
        let spec = trigger.spec.as_ref();
        let function = spec.map(|it| ObjectRef::new(FUNCTIONS, &name.namespace, &it.function));
        let scene = Scene {
            metadata: &trigger.metadata,
            firing: spec.map(|it| &it.firing),
            functions: function.map(|it| vec![it]).map_err(Clone::clone),
            configs: &self.objects.configs,
            offers: &self.objects.offers,
        };
        let needs = scene.needs();
        let report = self.event_triggers.reconcile(&mut self.jobs, scene, self.objects.inputs(needs.clone()));
        self.dependencies.set(name, needs);
        self.statuses.report(&mut self.jobs, name, report);
    }
}
