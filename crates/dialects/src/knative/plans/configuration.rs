//! A Configuration: has a Revision for its present template, and knows the latest that became ready.

use hearth_model::ObjectRef;
use jiff::Timestamp;
use serde_json::Value;

use super::object::notes;
use super::writes::{self, Child, with};
use super::{Object, Scene, Write, collection, routing_state};
use crate::knative::REVISIONS;
use crate::knative::names::{
    CONFIGURATION, CONFIGURATION_GENERATION, CONFIGURATION_UID, CREATOR, LAST_MODIFIER, ROUTED_BY,
    ROUTING_STATE, ROUTING_STATE_MODIFIED, SERVICE, SERVICE_UID,
};
use crate::knative::status::{Report, State};
use crate::kubernetes::child_name;
use crate::status::{READY, Truth, whole_second};

pub(super) const LATEST_CREATED: &str = "latestCreatedRevisionName";
pub(super) const LATEST_READY: &str = "latestReadyRevisionName";

/// The generation that went back to an older Revision by its name, while that is the latest ready one.
const RETURNED_AT: &str = "hearth/returned-at-generation";
const KIND: &str = "Configuration";
const FAILED: &str = "RevisionFailed";

pub struct Plan {
    pub writes: Vec<Write>,
    /// `None` while the newest Revision is being stored.
    pub report: Option<Report>,
    /// When a Revision is next due for collection.
    pub wake_at: Option<Timestamp>,
}

/// Where the Revision for the present template stands.
pub(super) enum Newest<'a> {
    Exists(&'a Object),
    Absent(String),
    /// What has the name is being deleted.
    Leaving(String),
    Taken(String),
}

pub(super) fn references(configuration: &Object) -> Vec<ObjectRef> {
    vec![configuration.neighbour(REVISIONS, &name_at(configuration, configuration.metadata.generation))]
}

pub fn plan(scene: Scene, configuration: &Object) -> Plan {
    let routes = routing_state::routes_of_configuration(scene, configuration);
    let annotations = with(&configuration.annotations, &[(ROUTED_BY, &routes)]);
    let mut writes = Vec::new();
    let newest = newest(scene, configuration);
    let ready = match &newest {
        Newest::Exists(revision) => Some(readiness(revision)),
        Newest::Absent(name) => {
            let manifest = revision(configuration, name, &routes, scene.now);
            let object = configuration.neighbour(REVISIONS, name);
            let refusal = scene.refusal_of(&object);
            writes.push(Write::Create(object, manifest));
            refusal.map(|why| State::failed(FAILED, format!("Revision {name:?} cannot be made: {why}")))
        }
        Newest::Leaving(name) => {
            Some(State::unknown("", format!("Revision {name:?} is being deleted, and will be made anew.")))
        }
        Newest::Taken(name) => {
            let advice = "Delete that, or give the template another name";
            Some(State::failed(
                FAILED,
                format!("Revision {name:?} exists with another spec or owner. {advice}."),
            ))
        }
    };
    writes.extend(writes::patch(configuration, configuration.labels.clone(), annotations, None));

    let created = match newest {
        Newest::Exists(revision) => revision.name(),
        _ => configuration.status_text(LATEST_CREATED),
    };
    let (latest_ready, returned_at) = latest_ready(scene, configuration, &newest);
    let spared = [created, latest_ready, configuration.status_text(LATEST_READY)];
    let candidates = revisions(scene, configuration).into_iter().filter(|it| !spared.contains(&it.name()));
    let unrouted = candidates.filter(|it| routing_state::routes_of_revision(scene, it).is_empty());
    let (expired, wake_at) = collection::expired(unrouted, &scene.settings.collection, scene.now);
    writes.extend(expired.into_iter().map(|it| Write::Delete(it.metadata.name.clone())));

    let name = |field, name: &str| (field, Value::from((!name.is_empty()).then_some(name)));
    let report = ready.map(|ready| Report {
        dependents: vec![(READY, ready)],
        informational: Vec::new(),
        fields: vec![
            name(LATEST_CREATED, created),
            name(LATEST_READY, latest_ready),
            notes([(RETURNED_AT, returned_at)]),
        ],
    });
    Plan { writes, report, wake_at }
}

fn revisions<'a>(scene: Scene<'a>, configuration: &Object) -> Vec<&'a Object> {
    let mut revisions = scene.objects.referrers(&configuration.metadata.name, REVISIONS);
    revisions.retain(|it| it.is_controlled_by(configuration) && !it.is_terminating);
    revisions
}

fn name_at(configuration: &Object, number: i64) -> String {
    match configuration.template_name.as_str() {
        "" => child_name(configuration.name(), &format!("-{number:05}")),
        own => own.to_owned(),
    }
}

/// Whether the Revision is the one for the Configuration's present template.
pub(super) fn is_newest(revision: &Object, configuration: &Object) -> bool {
    match configuration.template_name.as_str() {
        "" => revision.generation_of(configuration) == Some(configuration.metadata.generation),
        own => revision.name() == own && revision.is_controlled_by(configuration),
    }
}

pub(super) fn newest<'a>(scene: Scene<'a>, configuration: &Object) -> Newest<'a> {
    let (generation, is_named) = (configuration.metadata.generation, !configuration.template_name.is_empty());
    let mut number = generation;
    loop {
        let name = name_at(configuration, number);
        let Some(found) = scene.objects.get(&configuration.neighbour(REVISIONS, &name)) else {
            let made = revisions(scene, configuration).into_iter().find(|it| is_newest(it, configuration));
            return made.map_or(Newest::Absent(name), Newest::Exists);
        };
        let has_same_spec = || {
            let spec = configuration.spec()["template"]["spec"].take();
            writes::spec_patch("Revision", spec, found, scene.settings).is_none()
        };
        if found.is_leaving(configuration, KIND) {
            return Newest::Leaving(name);
        } else if !found.is_controlled_by(configuration) {
            return Newest::Taken(name);
        } else if found.generation_of(configuration) == Some(generation) || (is_named && has_same_spec()) {
            return Newest::Exists(found);
        } else if is_named {
            return Newest::Taken(name);
        }
        // Revisions that were imported have numbers which this Configuration has yet to reach.
        number += 1;
    }
}

fn readiness(revision: &Object) -> State {
    let (name, ready) = (revision.name(), revision.ready().cloned().unwrap_or_default());
    match ready.status {
        Truth::True => State::TRUE,
        Truth::Unknown => State::unknown("", ready.message),
        Truth::False => {
            State::failed(FAILED, format!("Revision {name:?} failed with message: {}", ready.message))
        }
    }
}

/// Its name, and the note that goes with it. It only ever moves forwards, so that a Revision which fails
/// later does not hand its traffic to an older one.
pub(super) fn latest_ready<'a>(
    scene: Scene<'a>,
    configuration: &'a Object,
    newest: &Newest<'a>,
) -> (&'a str, String) {
    let (generation, present) = (configuration.metadata.generation, configuration.status_text(LATEST_READY));
    let unchanged = (present, configuration.note(RETURNED_AT).to_owned());
    match newest {
        Newest::Exists(it) if it.is_ready() => {
            let has_returned = it.generation_of(configuration) != Some(generation);
            return (it.name(), if has_returned { generation.to_string() } else { String::new() });
        }
        Newest::Absent(name) | Newest::Leaving(name) if name == present => return unchanged,
        _ => {}
    }
    let revisions = revisions(scene, configuration);
    let floor = revisions
        .iter()
        .find(|it| it.name() == present)
        .map(|it| unchanged.1.parse().ok().or(it.generation_of(configuration)).unwrap_or_default());
    let later = revisions.into_iter().filter(|it| it.is_ready() && it.generation_of(configuration) > floor);
    later.max_by_key(|it| it.generation_of(configuration)).map_or(unchanged, |it| (it.name(), String::new()))
}

fn revision(configuration: &Object, name: &str, routes: &str, now: Timestamp) -> Value {
    let mut template = configuration.spec()["template"].take();
    let texts = |key: &str| template["metadata"][key].as_object().cloned().unwrap_or_default();
    let labels = with(
        &texts("labels"),
        &[
            (CONFIGURATION, configuration.name()),
            (CONFIGURATION_UID, &configuration.metadata.uid),
            (CONFIGURATION_GENERATION, &configuration.metadata.generation.to_string()),
            (SERVICE, configuration.label(SERVICE)),
            (SERVICE_UID, configuration.label(SERVICE_UID)),
            (ROUTING_STATE, if routes.is_empty() { routing_state::PENDING } else { routing_state::ACTIVE }),
        ],
    );
    let annotations = with(
        &texts("annotations"),
        &[
            (CREATOR, configuration.annotation(LAST_MODIFIER)),
            (ROUTED_BY, routes),
            (ROUTING_STATE_MODIFIED, &whole_second(now).to_string()),
        ],
    );
    let child = Child { kind: "Revision", labels, annotations, spec: template["spec"].take() };
    let mut manifest = child.manifest(name, configuration, KIND);
    if let Some(finalizers) = template["metadata"].get("finalizers") {
        manifest["metadata"]["finalizers"] = finalizers.clone();
    }
    manifest
}
