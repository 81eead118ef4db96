//! A Service: keeps a Configuration and a Route of its own name, and sums up what they say.

use hearth_model::ObjectRef;
use serde_json::{Value, json};

use super::configuration::{self, LATEST_CREATED, LATEST_READY, Newest};
use super::traffic::Entry;
use super::writes::{Child, with};
use super::{Object, Scene, Write, exposure};
use crate::access;
use crate::knative::names::{ROLLOUT_DURATION, ROUTED_BY, SERVICE, SERVICE_UID};
use crate::knative::status::{Report, State};
use crate::knative::{CONFIGURATIONS, ROUTES};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const KIND: &str = "Service";
const OUT_OF_DATE: &str = "OutOfDate";

pub struct Plan {
    pub writes: Vec<Write>,
    pub report: Report,
    /// Whether the report only says that a child has yet to catch up, which takes a few writes.
    pub is_provisional: bool,
}

/// The Configuration, and then the Route.
pub fn children(service: &Object) -> [ObjectRef; 2] {
    [CONFIGURATIONS, ROUTES].map(|resource| service.neighbour(resource, service.name()))
}

pub fn plan(scene: Scene, service: &Object) -> Plan {
    let [configuration, route] = children(service).map(|name| Slot::of(scene, service, name));
    let wanted = wanted_configuration(service, configuration.owned());
    let (first_write, configured) = configuration.keep(scene, service, wanted);
    let name_conflict =
        configuration.owned().filter(|_| first_write.is_none()).and_then(|it| name_conflict(scene, it));

    // The Route must find its targets: the Configuration, and any Revision that this is about to make.
    let is_behind = configured.reason == OUT_OF_DATE;
    let names_revisions = service.traffic.iter().any(|it| !it.revision_name.is_empty());
    let is_awaited = is_behind && (first_write.is_some() || names_revisions);
    let is_stuck = name_conflict.is_some() || first_write.is_some() || configuration.owned().is_none();
    let (second_write, routed) = match route.owned() {
        _ if is_awaited => (None, out_of_date("Route")),
        None if is_stuck => (None, State::unknown(OUT_OF_DATE, "The Route waits for the Configuration.")),
        // Its labels and annotations decide who can reach it, so they follow the Service's in any case.
        Some(it) if is_stuck => {
            route.keep(scene, service, Child { spec: it.spec(), ..wanted_route(service) })
        }
        _ => route.keep(scene, service, wanted_route(service)),
    };
    let routed = name_conflict.unwrap_or_else(|| migrated(routed, configuration.owned(), route.owned()));

    let field =
        |slot: &Slot, name| (name, slot.owned().map_or(Value::Null, |it| it.status.field(name).clone()));
    let latest = [LATEST_CREATED, LATEST_READY].map(|name| field(&configuration, name));
    let fields =
        latest.into_iter().chain(["url", "address", "traffic"].map(|name| field(&route, name))).collect();
    Plan {
        writes: first_write.into_iter().chain(second_write).collect(),
        is_provisional: is_behind || (routed.reason == OUT_OF_DATE && !is_stuck),
        report: Report {
            dependents: vec![("ConfigurationsReady", configured), ("RoutesReady", routed)],
            informational: route.owned().map(exposure::repeated).unwrap_or_default(),
            fields,
        },
    }
}

/// What has the name of one of the Service's children.
enum Slot<'a> {
    Free(ObjectRef),
    Leaving,
    Foreign,
    Owned(&'a Object),
}

impl<'a> Slot<'a> {
    fn of(scene: Scene<'a>, service: &Object, name: ObjectRef) -> Self {
        match scene.objects.get(&name) {
            None => Self::Free(name),
            Some(it) if it.is_leaving(service, KIND) => Self::Leaving,
            Some(it) if it.is_controlled_by(service) => Self::Owned(it),
            Some(_) => Self::Foreign,
        }
    }

    fn owned(&self) -> Option<&'a Object> {
        if let Self::Owned(child) = self { Some(child) } else { None }
    }

    /// The write that the child needs, and the Service's condition for it.
    fn keep(&self, scene: Scene, service: &Object, wanted: Child) -> (Option<Write>, State) {
        let (kind, name) = (wanted.kind, service.name());
        let (child, write) = match self {
            Self::Free(child) => (child, Write::Create(child.clone(), wanted.manifest(name, service, KIND))),
            Self::Owned(child) => match wanted.patch(child, scene.settings) {
                Some(write) => (&child.metadata.name, write),
                None => return (None, child.ready().cloned().unwrap_or_else(|| out_of_date(kind))),
            },
            Self::Leaving => {
                return (
                    None,
                    State::unknown(
                        "Terminating",
                        format!("{kind} {name:?} is being deleted, and will be made anew."),
                    ),
                );
            }
            Self::Foreign => {
                let message = format!(
                    "{kind} {name:?} exists and is not this Service's. Delete it, or give the Service another name."
                );
                return (None, State::failed("NotOwned", message));
            }
        };
        let refused = |why| State::failed("WriteFailed", format!("{kind} {name:?} cannot be written: {why}"));
        (Some(write), scene.refusal_of(child).map_or_else(|| out_of_date(kind), refused))
    }
}

fn out_of_date(kind: &str) -> State {
    State::unknown(OUT_OF_DATE, format!("The {kind} has yet to catch up with the Service."))
}

fn wanted_configuration(service: &Object, stored: Option<&Object>) -> Child {
    // Once the Configuration exists, that annotation is its own plan's to keep.
    let routes = stored.map_or(service.name(), |it| it.annotation(ROUTED_BY));
    let mut annotations =
        with(&service.annotations, &[(LAST_APPLIED, ""), (ROLLOUT_DURATION, ""), (ROUTED_BY, routes)]);
    annotations.retain(|key, _| !access::NAMES.contains(&key.as_str()) && key != access::APPLIED);
    Child {
        kind: "Configuration",
        labels: with(&service.labels, &[(SERVICE, service.name()), (SERVICE_UID, &service.metadata.uid)]),
        annotations,
        spec: json!({"template": service.spec()["template"].take()}),
    }
}

fn wanted_route(service: &Object) -> Child {
    let mut traffic = service.spec()["traffic"].take();
    // One that was stored before hearth came may never have been given its defaults.
    if service.traffic.is_empty() {
        traffic = json!([{"configurationName": service.name(), "latestRevision": true, "percent": 100}]);
    }
    for (entry, target) in traffic.as_array_mut().into_iter().flatten().zip(&service.traffic) {
        if target.revision_name.is_empty() {
            entry["configurationName"] = service.name().into();
        }
    }
    Child {
        kind: "Route",
        labels: with(&service.labels, &[(SERVICE, service.name())]),
        annotations: with(&service.annotations, &[(LAST_APPLIED, "")]),
        spec: json!({"traffic": traffic}),
    }
}

fn name_conflict(scene: Scene, configuration: &Object) -> Option<State> {
    let Newest::Taken(name) = configuration::newest(scene, configuration) else { return None };
    let message = format!("Another Revision has the name {name:?}, so traffic stays as it is.");
    Some(State::failed("RevisionNameTaken", message))
}

/// A Route that is ready may still be so for the Revision that was the latest a moment ago.
fn migrated(routed: State, configuration: Option<&Object>, route: Option<&Object>) -> State {
    let latest = configuration.map_or("", |it| it.status_text(LATEST_READY));
    let entries = route.map(Entry::stored).unwrap_or_default();
    if routed.is_true() && entries.iter().any(|it| it.latest_revision && it.revision_name != latest) {
        return State::unknown("TrafficNotMigrated", "Traffic has yet to move to the latest Revision.");
    }
    routed
}
