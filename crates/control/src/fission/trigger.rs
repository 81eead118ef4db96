//! An HTTPTrigger: its route is in force unless it loses to another, whatever its functions' state.

use hearth_dialects::{fission, routes};
use hearth_model::{Destination, ObjectRef};

use super::Controller;
use crate::addresses::Standing;
use crate::triggers;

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
                let standing =
                    self.exposures.publish_trigger(&route, &spec.exposure, self.statuses.stored(name));
                let needs = triggers::needs(name, &destinations, &spec.exposure, &standing);
                let mut inputs = self.objects.inputs(needs.clone());
                let function = triggers::worst_offer(&destinations, &self.objects.offers, &mut inputs);
                let mut report = routes::trigger_report(&route, standing.hindrance(), function, &[], inputs);
                standing.add_to(&mut report);
                (report, needs)
            }
            Err(cause) => {
                let report = routes::unrouted_trigger_report(cause.clone(), Vec::new());
                self.exposures.withdraw(name);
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
                Standing::Refused(cause) => routes::add_ingress_failure(&mut report, &cause),
            }
        }
        self.statuses.report(&mut self.jobs, name, report);
    }
}
