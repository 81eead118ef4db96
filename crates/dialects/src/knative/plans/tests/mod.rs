mod revisions;
mod routes;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::knative::names::{CONFIGURATION_GENERATION, CONFIGURATION_UID};
use crate::knative::status::{Report, State, Status};
use crate::kubernetes::Metadata;
use crate::testing::overlay;

/// Objects of one namespace, each of whose uid is its kind and name. Times are seconds since 1970.
#[derive(Default)]
struct World {
    stored: BTreeMap<ObjectRef, (Value, Object)>,
    settings: Settings,
}

fn name_of(kind: &str, name: &str) -> ObjectRef {
    ObjectRef::new(&format!("{}s.serving.knative.dev", kind.to_lowercase()), "ns", name)
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn owned_by(kind: &str, name: &str) -> Value {
    json!([{"kind": kind, "name": name, "uid": format!("{kind}/{name}"), "controller": true}])
}

fn ready(status: &str) -> Value {
    json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": status, "message": "why"}]})
}

impl World {
    /// Makes the object if need be, and lays `changes` over it.
    fn put(&mut self, kind: &str, name: &str, changes: Value) {
        let metadata =
            json!({"name": name, "namespace": "ns", "uid": format!("{kind}/{name}"), "generation": 1});
        let name = name_of(kind, name);
        let mut stored =
            self.stored.remove(&name).map_or(json!({"metadata": metadata}), |(stored, _)| stored);
        overlay(&mut stored, changes);
        let object = Object::of(&Metadata::of(&name.resource, &stored), &stored);
        self.stored.insert(name, (stored, object));
    }

    /// `app-<generation>`, of the Configuration `app`.
    fn revision(&mut self, generation: i64, status: &str) {
        let labels =
            json!({CONFIGURATION_GENERATION: generation.to_string(), CONFIGURATION_UID: "Configuration/app"});
        let metadata = json!({"labels": labels, "ownerReferences": owned_by("Configuration", "app")});
        self.put(
            "Revision",
            &format!("app-{generation:05}"),
            json!({"metadata": metadata, "status": ready(status)}),
        );
    }

    fn object(&self, kind: &str, name: &str) -> &Object {
        self.get(&name_of(kind, name)).unwrap()
    }

    fn at(&self, seconds: i64) -> Scene<'_> {
        Scene { objects: self, settings: &self.settings, now: time(seconds), refusal: None }
    }

    /// Stores the report on `app`, and returns the status.
    fn record(&mut self, kind: &str, report: &Report) -> Status {
        let object = self.object(kind, "app");
        let status = report.status(&object.status, object.metadata.generation, time(0));
        self.put(kind, "app", json!({"status": null}));
        self.put(kind, "app", json!({"status": status}));
        status
    }
}

impl Objects for World {
    fn get(&self, name: &ObjectRef) -> Option<&Object> {
        self.stored.get(name).map(|(_, object)| object)
    }

    fn referrers(&self, name: &ObjectRef, resource: &str) -> Vec<&Object> {
        let all = self.stored.values().map(|(_, object)| object);
        all.filter(|it| {
            &*it.metadata.name.resource == resource && references(it, &self.settings).contains(name)
        })
        .collect()
    }
}

#[test]
fn ready_copies_the_most_recent_false_dependent_and_else_the_most_recent_unknown() {
    let mut status = Status::default();
    let (unknown, failed) = (|reason| State::unknown(reason, ""), |reason| State::failed(reason, ""));
    let steps = [
        (unknown("a"), unknown("b"), unknown("a")),
        (unknown("a"), failed("b"), failed("b")),
        (failed("a"), failed("other"), failed("a")),
        (unknown("a"), failed("b"), failed("b")),
        (State::TRUE, State::TRUE, State::TRUE),
    ];
    for (second, (a, b, expected)) in (0..).zip(steps) {
        let informational = vec![("Active", failed("NoTraffic"))];
        let report = Report { dependents: vec![("Z", a), ("B", b)], informational, fields: Vec::new() };
        status = report.status(&status, 1, time(second));
        assert_eq!(status.ready_at(1), Some(&expected), "at {second}");
    }
    assert_eq!(Vec::from_iter(status.conditions.iter().map(|it| &it.kind)), ["Active", "B", "Ready", "Z"]);
}

#[test]
fn a_service_is_ready_only_once_its_route_has_followed_its_configuration() {
    let mut world = World::default();
    let spec = json!({"template": {"spec": {"containers": [{"image": "a"}]}}, "traffic": [{"percent": 100}]});
    world.put("Service", "app", json!({"spec": spec}));
    let step = |world: &mut World| {
        let plan = service::plan(world.at(0), world.object("Service", "app"));
        let mut made = Vec::new();
        for write in plan.writes {
            let Write::Create(_, mut child) = write else { panic!("{write:?}") };
            let kind = child["kind"].as_str().unwrap().to_owned();
            crate::knative::defaults::fill(&kind, &mut child, None, &world.settings);
            world.put(&kind, "app", child);
            made.push(kind);
        }
        let reason = world.record("Service", &plan.report).ready_at(1).unwrap().reason.clone();
        (made.concat(), reason, plan.is_provisional)
    };
    assert_eq!(step(&mut world), ("Configuration".into(), "OutOfDate".into(), true));
    assert_eq!(step(&mut world), ("Route".into(), "OutOfDate".into(), true));
    world.put("Configuration", "app", json!({"status": ready("True")}));
    world.put("Configuration", "app", json!({"status": {"latestReadyRevisionName": "new"}}));
    assert_eq!(step(&mut world), (String::new(), "OutOfDate".into(), true));
    world.put("Route", "app", json!({"status": ready("True")}));
    for (serving, reason) in [("old", "TrafficNotMigrated"), ("new", "")] {
        world.put(
            "Route",
            "app",
            json!({"status": {"traffic": [{"revisionName": serving, "latestRevision": true}]}}),
        );
        assert_eq!(step(&mut world), (String::new(), reason.into(), false));
    }
}

#[test]
fn a_service_that_never_got_its_defaults_leaves_its_route_s_traffic_alone() {
    let mut world = World::default();
    let spec = json!({"template": {"spec": {"containers": [{"image": "a"}]}}});
    world.put("Service", "app", json!({"spec": spec}));
    let labels = json!({"serving.knative.dev/service": "app"});
    let metadata = json!({"ownerReferences": owned_by("Service", "app"), "labels": labels});
    let traffic = json!([{"configurationName": "app", "latestRevision": true, "percent": 100}]);
    world.put("Route", "app", json!({"metadata": metadata, "spec": {"traffic": traffic}}));
    world.put("Configuration", "app", json!({"metadata": metadata, "spec": spec, "status": ready("True")}));
    world.put(
        "Configuration",
        "app",
        json!({"metadata": {"labels": {"serving.knative.dev/serviceUID": "Service/app"}}}),
    );
    assert_eq!(service::plan(world.at(0), world.object("Service", "app")).writes, []);
}

#[test]
fn a_child_that_cannot_be_written_fails_its_parent_with_the_cause() {
    let mut world = World::default();
    for (parent, child) in
        [("Service", name_of("Configuration", "app")), ("Configuration", name_of("Revision", "app-00001"))]
    {
        world.put(parent, "app", json!({}));
        let refusal = Refusal { object: child, cause: "over the limit".into() };
        let (scene, object) = (Scene { refusal: Some(&refusal), ..world.at(0) }, world.object(parent, "app"));
        let report = match parent {
            "Service" => {
                Some(service::plan(scene, object)).filter(|it| !it.is_provisional).map(|it| it.report)
            }
            _ => configuration::plan(scene, object).report,
        };
        let status = world.record(parent, &report.unwrap());
        assert!(status.ready_at(1).is_some_and(|it| it.is_false() && it.message.ends_with("over the limit")));
    }
}
