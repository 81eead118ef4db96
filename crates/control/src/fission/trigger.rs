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
                // A split with a part missing would answer 404 at random, so all of it does. The
                // destinations stay named, since a private route hides a part of them.
                let is_missing = |it: &Destination| !self.objects.functions.contains_key(&it.target);
                if destinations.len() > 1 && destinations.iter().any(is_missing) {
                    route.destinations.iter_mut().for_each(|it| it.weight = 0);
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
                let shut = self.objects.shut_triggers.get(name);
                let shut =
                    shut.map(|it| (fission::trigger_route(&trigger.metadata, it), it.exposure.clone()));
                (self.exposures.publish_shut(name, shut, cause, self.statuses.stored(name)), Vec::new())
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
