//! An HTTPTrigger: its route is in force unless it loses to another, whatever the state of its Function and
//! its Secret.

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
        let (mut report, needs) = match &spec {
            Ok(spec) => {
                let (route, closure) = kubeless::trigger_route(&trigger.metadata, spec, &objects.configs);
                self.urls.claim(name, Some(route.clone()));
                let loss = self.urls.losses(name).into_iter().next();
                let mut needs = triggers::needs(name, &route.destinations, loss.as_ref());
                needs.extend(spec.secret(name));
                let mut inputs = objects.inputs(needs.clone());
                let function = triggers::worst_offer(&route.destinations, &objects.offers, &mut inputs);
                let hindrance = loss.map(|loss| loss.verdict).or(closure);
                (routes::trigger_report(&route, hindrance, function, &spec.notes(settings), inputs), needs)
            }
            Err(cause) => {
                self.urls.claim(name, None);
                (routes::unrouted_trigger_report(cause.clone(), Vec::new()), Vec::new())
            }
        };
        let url = spec.as_ref().map(|spec| spec.url(settings, self.public_port));
        report.fields.push(("url", url.unwrap_or_default().into()));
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
