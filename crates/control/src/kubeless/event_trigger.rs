//! A CronJobTrigger, KafkaTrigger or NATSTrigger: nothing fires it, and its status says so.

use hearth_dialects::kubeless::status;
use hearth_model::ObjectRef;

use super::Controller;

impl Controller {
    pub(super) fn reconcile_event_trigger(&mut self, name: &ObjectRef) {
        if let Some(trigger) = self.objects.event_triggers.get(name) {
            self.statuses.report(&mut self.jobs, name, status::event_trigger_report(trigger.spec.as_ref()));
        }
    }
}
