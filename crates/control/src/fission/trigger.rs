//! An HTTPTrigger: its route is in force unless it loses to another, whatever its function's state.

use hearth_dialects::conflicts::Loss;
use hearth_dialects::fission::{self, status};
use hearth_dialects::status::Report;
use hearth_model::{ObjectRef, Route};

use super::Controller;
use super::objects::Objects;

impl Controller {
    pub(super) fn reconcile_trigger(&mut self, name: &ObjectRef) {
        let Some(trigger) = self.objects.triggers.get(name) else { return };
        let (report, needs) = match &trigger.spec {
            Ok(spec) => {
                let (route, function) =
                    (fission::trigger_route(&trigger.metadata, spec), spec.function(name));
                self.claim(name, Some(route.clone()));
                report(&self.objects, &route, &function, self.claims.loss(name))
            }
            Err(cause) => {
                let report = status::unrouted_trigger_report(cause.clone(), Vec::new());
                self.claim(name, None);
                (report, Vec::new())
            }
        };
        self.dependencies.set(name, needs);
        self.statuses.report(&mut self.jobs, name, report);
    }

    pub(super) fn claim(&mut self, name: &ObjectRef, route: Option<Route>) {
        for owner in self.claims.set(name, route) {
            self.control.routes.set_routes(&owner, Vec::from_iter(self.claims.in_force(&owner).cloned()));
            if owner != *name {
                self.mark(&owner);
            }
        }
    }
}

/// The report, and the objects that it depends on.
fn report(
    objects: &Objects,
    route: &Route,
    function: &ObjectRef,
    loss: Option<&Loss>,
) -> (Report, Vec<ObjectRef>) {
    let needs: Vec<_> = [function].into_iter().chain(loss.map(|loss| &loss.winner)).cloned().collect();
    let mut inputs = objects.inputs(needs.clone());
    let verdict = match objects.offers.get(function) {
        Some(offer) => {
            inputs.extend(offer.inputs.iter().cloned());
            status::inherited(function, &offer.verdict)
        }
        None => status::missing(function),
    };
    (status::trigger_report(route, loss.map(|loss| loss.verdict.clone()), verdict, inputs), needs)
}
