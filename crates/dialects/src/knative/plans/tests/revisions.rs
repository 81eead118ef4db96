use std::time::Duration;

use super::*;
use crate::knative::Collection;
use crate::knative::names::{NO_COLLECTION, ROUTING_STATE, ROUTING_STATE_MODIFIED};

fn latest_ready(world: &mut World, generation: i64, template_name: &str) -> Value {
    let spec = json!({"template": {"metadata": {"name": template_name}}});
    world.put("Configuration", "app", json!({"metadata": {"generation": generation}, "spec": spec}));
    let report = configuration::plan(world.at(0), world.object("Configuration", "app")).report;
    world.record("Configuration", &report.unwrap()).field("latestReadyRevisionName").clone()
}

#[test]
fn the_latest_ready_revision_moves_only_forwards() {
    let mut world = World::default();
    for (generation, status) in [(1, "True"), (2, "Unknown"), (3, "False")] {
        world.revision(generation, status);
    }
    assert_eq!(latest_ready(&mut world, 3, ""), "app-00001");
    for status in ["True", "False"] {
        world.revision(2, status);
        assert_eq!(latest_ready(&mut world, 3, ""), "app-00002");
    }
}

#[test]
fn a_return_to_an_older_revision_holds_while_the_next_one_starts() {
    let mut world = World::default();
    world.revision(1, "True");
    world.revision(2, "True");
    world.put("Revision", "app-00001", json!({"spec": {"timeoutSeconds": 1}}));
    world.put("Configuration", "app", json!({"spec": {"template": {"spec": {"timeoutSeconds": 1}}}}));
    assert_eq!(latest_ready(&mut world, 3, "app-00001"), "app-00001");
    world.revision(4, "Unknown");
    assert_eq!(latest_ready(&mut world, 4, ""), "app-00001");
}

#[test]
fn a_number_that_an_imported_revision_has_is_passed_over() {
    let mut world = World::default();
    world.revision(2, "True");
    world.put("Revision", "app-00002", json!({"metadata": {"labels": {CONFIGURATION_UID: null}}}));
    world.put("Configuration", "app", json!({"metadata": {"generation": 2}}));
    let plan = configuration::plan(world.at(0), world.object("Configuration", "app"));
    let [Write::Create(name, made)] = &plan.writes[..] else { panic!("{:?}", plan.writes) };
    assert_eq!(&*name.name, "app-00003");
    world.put("Revision", "app-00003", made.clone());
    assert_eq!(configuration::plan(world.at(0), world.object("Configuration", "app")).writes, []);
}

#[test]
fn a_revision_that_gets_no_traffic_is_active_until_it_has_proved_itself() {
    let mut world = World::default();
    world.put(
        "Configuration",
        "app",
        json!({"metadata": {"generation": 2, "ownerReferences": owned_by("Service", "app")}}),
    );
    world.put("Route", "app", json!({"spec": {"traffic": [{"revisionName": "app-00001"}]}}));
    world.put("Revision", "app-00002", json!({"metadata": {"labels": {ROUTING_STATE: "active"}}}));
    for (status, state) in [("Unknown", Value::Null), ("False", Value::Null), ("True", "reserve".into())] {
        world.revision(2, status);
        let patch = match routing_state::plan(world.at(0), world.object("Revision", "app-00002")) {
            Some(Write::Patch(_, patch)) => patch,
            _ => Value::Null,
        };
        assert_eq!(patch["metadata"]["labels"][ROUTING_STATE], state, "{status}");
    }
}

#[test]
fn collection_takes_the_stale_beyond_the_minimum_and_then_any_beyond_the_maximum() {
    let mut world = World::default();
    for (name, state, created, active, keep) in [
        ("a", "reserve", 0, 10, ""),
        ("b", "reserve", 0, 20, ""),
        ("c", "reserve", 25, 30, ""),
        ("kept", "reserve", 0, 0, "True"),
        ("pending", "pending", 0, 0, ""),
    ] {
        let annotations = json!({ROUTING_STATE_MODIFIED: time(active), NO_COLLECTION: keep});
        let metadata = json!({"creationTimestamp": time(created), "labels": {ROUTING_STATE: state}, "annotations": annotations});
        world.put("Revision", name, json!({"metadata": metadata}));
    }
    for (ages, min, max, now, expected, next) in [
        ([Some(100), Some(85)], 0, None, 99, "", Some(100)),
        ([Some(100), Some(85)], 0, None, 100, "a", Some(105)),
        ([Some(100), Some(85)], 0, None, 120, "ab", Some(125)),
        ([None, Some(85)], 0, None, 120, "abc", None),
        ([Some(100), Some(85)], 2, None, 999, "a", None),
        ([Some(100), Some(85)], 0, Some(1), 100, "ab", Some(125)),
        ([None, None], 0, Some(2), 999, "a", None),
    ] {
        let [retain_since_create_time, retain_since_last_active_time] =
            ages.map(|it| it.map(Duration::from_secs));
        let rules = Collection {
            retain_since_create_time,
            retain_since_last_active_time,
            min_non_active_revisions: min,
            max_non_active_revisions: max,
        };
        let (expired, wake_at) =
            collection::expired(world.stored.values().map(|(_, it)| it), &rules, time(now));
        let names = String::from_iter(expired.into_iter().map(Object::name));
        assert_eq!((names.as_str(), wake_at), (expected, next.map(time)), "{rules:?} at {now}");
    }
}
