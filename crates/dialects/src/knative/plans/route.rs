//! A Route: serves the traffic that its spec asks for once every target is ready, and until then the last.

use std::collections::BTreeSet;

use hearth_model::{ObjectRef, Route, Visibility};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::hosts::{Address, HELD, Split};
use super::object::notes;
use super::rollout::{self, BEGUN, Stage};
use super::traffic::{self, Entry};
use super::{CORE_SERVICES, CoreServices, Object, Scene, exposure};
use crate::access::{Exposure, Standing};
use crate::knative::status::{Report, State};
use crate::knative::{CONFIGURATIONS, REVISIONS, Settings};

pub(super) const INGRESS_READY: &str = "IngressReady";

pub struct Plan {
    pub routes: Vec<Route>,
    pub core_services: CoreServices,
    /// When a rollout takes its next step.
    pub wake_at: Option<Timestamp>,
    pub outcome: Outcome,
}

/// All of the report but how the routes fare against others.
pub struct Outcome {
    pub exposure: Exposure,
    stage: Stage,
    assigned: State,
    addresses: Vec<Address>,
    /// Why some host has no valid name.
    fault: Option<String>,
    /// Why one of its core Services cannot be made.
    pub unmade: Option<String>,
}

/// The targets of its spec and of its traffic in force, and its core Services.
pub(super) fn references(route: &Object, settings: &Settings) -> Vec<ObjectRef> {
    let targets = route.traffic.iter().map(|target| match target.revision_name.as_str() {
        "" => route.neighbour(CONFIGURATIONS, &target.configuration_name),
        name => route.neighbour(REVISIONS, name),
    });
    let entries = Entry::stored(route);
    let serving = entries.iter().map(|entry| route.neighbour(REVISIONS, &entry.revision_name));
    let hosts = tags(&entries).filter_map(|tag| settings.tagged_name(route.name(), tag).ok());
    targets.chain(serving).chain(hosts.map(|name| route.neighbour(CORE_SERVICES, &name))).collect()
}

/// Each once, beginning with the empty one of the main host.
pub(super) fn tags(entries: &[Entry]) -> impl Iterator<Item = &str> {
    BTreeSet::from_iter(entries.iter().map(|it| it.tag.as_str()).chain([""])).into_iter()
}

pub fn plan(scene: Scene, route: &Object) -> Plan {
    let settings = scene.settings;
    let (stage, assigned) = match traffic::resolve(scene, route) {
        Ok(goals) => (rollout::stage(scene, route, goals), State::TRUE),
        Err(obstacle) => (
            Stage { entries: Entry::stored(route), next_step: None, begun: route.note(BEGUN).into() },
            obstacle,
        ),
    };
    let (mut addresses, mut fault) = (Vec::new(), None);
    for tag in tags(&stage.entries) {
        match Address::of(route, tag, scene) {
            Ok(address) => addresses.push(address),
            Err(why) => _ = fault.get_or_insert(why),
        }
    }
    let split = Split { route, entries: &stage.entries, scene };
    let routes = addresses.iter().flat_map(|address| {
        let public = address.public.iter().map(|host| (host, Visibility::Public));
        let hosts = public.chain(address.private.iter().map(|host| (host, Visibility::Private)));
        hosts.map(|(host, visibility)| split.serve(route, host, visibility, &address.tag))
    });
    Plan {
        routes: routes.collect(),
        core_services: CoreServices::of(route, &addresses),
        wake_at: stage.next_step,
        outcome: Outcome {
            exposure: exposure::of(route, None, None, settings),
            stage,
            assigned,
            addresses,
            fault,
            unmade: None,
        },
    }
}

impl Outcome {
    /// For when the routes are published.
    pub fn report(mut self, standing: &Standing, settings: &Settings) -> Report {
        let losses = &standing.losses;
        for entry in self.stage.entries.iter_mut().filter(|it| !it.tag.is_empty()) {
            let address = self.addresses.iter().find(|it| it.tag == entry.tag);
            entry.url = address.map(|it| it.url(standing, settings)).unwrap_or_default();
        }
        let ingress = if let Some(why) = self.fault {
            State::failed("InvalidHost", why)
        } else if let Some(loss) = losses.first() {
            State::failed("NotOwned", &loss.verdict.message)
        } else if let Some(why) = self.unmade {
            State::failed("NotOwned", why)
        } else if let Some(closure) = &standing.closure {
            exposure::state(closure)
        } else if self.stage.entries.is_empty() {
            State::unknown("IngressNotConfigured", "No Revision is ready for traffic yet.")
        } else if self.stage.next_step.is_some() {
            State::unknown("RolloutInProgress", "Traffic is moving to the latest Revision step by step.")
        } else {
            State::TRUE
        };
        let hosts = self.addresses.iter().flat_map(|it| it.public.iter().chain(&it.private[..1]));
        let held = hosts.filter(|host| losses.iter().all(|loss| loss.host.as_ref() != Some(host)));
        let main = self.addresses.iter().find(|it| it.tag.is_empty());
        let entries = &self.stage.entries;
        let mut report = Report {
            dependents: vec![("AllTrafficAssigned", self.assigned), (INGRESS_READY, ingress)],
            informational: Vec::new(),
            fields: vec![
                ("url", main.map(|it| it.url(standing, settings)).into()),
                ("address", main.map(|it| json!({"url": it.private_url()})).into()),
                ("traffic", if entries.is_empty() { Value::Null } else { json!(entries) }),
                notes([(HELD, Vec::from_iter(held.cloned()).join(",")), (BEGUN, self.stage.begun)]),
            ],
        };
        exposure::add_conditions(&mut report, &self.exposure.tls, standing);
        report
    }
}
