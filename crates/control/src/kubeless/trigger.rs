//! An HTTPTrigger: its route is in force unless it loses to another, whatever the state of its Function and
//! its Secrets.

use hearth_dialects::{kubeless, routes};
use hearth_model::ObjectRef;

use super::Controller;
use crate::addresses::Standing;
use crate::triggers;

impl Controller {
    pub(super) fn reconcile_trigger(&mut self, name: &ObjectRef) {
        let (objects, settings) = (&self.objects, &self.objects.settings);
        let Some(trigger) = objects.triggers.get(name) else { return };
        let spec = match settings.watches(&name.namespace) {
            true => trigger.spec.as_ref().map_err(Clone::clone),
            false => Err(kubeless::code_status::unwatched(&name.namespace)),
        };
        let (mut report, needs, url) = match &spec {
            Ok(spec) => {
                let (route, exposure) =
                    (kubeless::trigger_route(&trigger.metadata, spec), spec.exposure(settings));
                let standing = self.exposures.publish_trigger(&route, &exposure, self.statuses.stored(name));
                let needs = triggers::needs(name, &route.destinations, &exposure, &standing);
                let mut inputs = objects.inputs(needs.clone());
                let function = triggers::worst_offer(&route.destinations, &objects.offers, &mut inputs);
                let mut report = routes::trigger_report(
                    &route,
                    standing.hindrance(),
                    function,
                    &spec.notes(settings),
                    inputs,
                );
                standing.add_to(&mut report);
                (report, needs, spec.url(settings, self.public_port, &standing))
            }
            Err(cause) => {
                // In a namespace that is not watched, no route leads to its function.
                let shut = objects.shut_triggers.get(name).filter(|_| settings.watches(&name.namespace));
                let shut =
                    shut.map(|it| (kubeless::trigger_route(&trigger.metadata, it), it.exposure(settings)));
                let report = self.exposures.publish_shut(name, shut, cause, self.statuses.stored(name));
                (report, Vec::new(), String::new())
            }
        };
        report.fields.push(("url", url.into()));
        self.dependencies.set(name, needs);
        if objects.place.is_cluster() {
            let addresses = spec.iter().flat_map(|spec| spec.addresses(&trigger.metadata, settings));
            match self.ingresses.ensure(&mut self.jobs, &trigger.metadata, addresses.collect()) {
                Standing::There => {}
                Standing::Coming => return self.statuses.hold(name),
                Standing::Refused(cause) => routes::add_ingress_failure(&mut report, &cause),
            }
        }
        self.statuses.report(&mut self.jobs, name, report);
    }
}
