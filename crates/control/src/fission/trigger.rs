//! An HTTPTrigger: its route is in force unless it loses to another, whatever its functions' state.

use hearth_dialects::conflicts::Loss;
use hearth_dialects::fission::{self, status};
use hearth_dialects::status::{Report, Truth};
use hearth_model::{Destination, ObjectRef, Route};

use super::Controller;
use super::objects::Objects;
use crate::addresses::Standing;

impl Controller {
    pub(super) fn reconcile_trigger(&mut self, name: &ObjectRef) {
        let Some(trigger) = self.objects.triggers.get(name) else { return };
        let (mut report, needs) = match &trigger.spec {
            Ok(spec) => {
                let (mut route, destinations) =
                    (fission::trigger_route(&trigger.metadata, spec), spec.destinations(name));
                // A split with a part missing would answer 404 at random, so all of it does.
                let is_missing = |it: &Destination| !self.objects.functions.contains_key(&it.target);
                if destinations.len() > 1 && destinations.iter().any(is_missing) {
                    route.destinations.clear();
                }
                self.urls.claim(name, Some(route.clone()));
                report(&self.objects, &route, &destinations, self.urls.losses(name).first())
            }
            Err(cause) => {
                let report = status::unrouted_trigger_report(cause.clone(), Vec::new());
                self.urls.claim(name, None);
                (report, Vec::new())
            }
        };
        self.dependencies.set(name, needs);
        if let Some(cluster) = self.objects.place.as_cluster() {
            let addresses =
                trigger.spec.iter().flat_map(|it| fission::trigger_addresses(&trigger.metadata, it, cluster));
            match self.addresses.ensure(&mut self.jobs, &trigger.metadata, addresses.collect()) {
                Standing::There => {}
                Standing::Coming => return self.statuses.hold(name),
                Standing::Refused(cause) => status::add_ingress_failure(&mut report, &cause),
            }
        }
        self.statuses.report(&mut self.jobs, name, report);
    }
}

/// The report, and the objects that it depends on.
fn report(
    objects: &Objects,
    route: &Route,
    destinations: &[Destination],
    loss: Option<&Loss>,
) -> (Report, Vec<ObjectRef>) {
    let functions = destinations.iter().map(|destination| &destination.target);
    let winner = loss.map(|loss| &loss.winner).filter(|winner| &*winner.resource == fission::HTTP_TRIGGERS);
    let needs: Vec<_> = functions.chain(winner).cloned().collect();
    let mut inputs = objects.inputs(needs.clone());
    let verdicts = destinations.iter().filter_map(|Destination { target, weight }| {
        let Some(offer) = objects.offers.get(target) else { return Some(status::missing(target)) };
        // A function that gets no requests need only exist.
        let offer = (*weight > 0).then_some(offer)?;
        inputs.extend(offer.inputs.iter().cloned());
        Some(status::inherited(target, &offer.verdict))
    });
    let worst =
        verdicts.min_by_key(|verdict| (verdict.status != Truth::False, verdict.status == Truth::True));
    let verdict = worst.unwrap_or_else(|| status::serving(&[]));
    (status::trigger_report(route, loss.map(|loss| loss.verdict.clone()), verdict, inputs), needs)
}
