use super::names::{CREATOR, LAST_MODIFIER};
use super::*;

fn service(name: &str, container: Value) -> Value {
    object(
        "Service",
        json!({"spec": {"template": {"metadata": {"name": name}, "spec": {"containers": [container]}}}}),
    )
}

fn update(old: &Value, new: &mut Value, settings: &Settings) -> Vec<hearth_model::FieldIssue> {
    new["metadata"] = old["metadata"].clone();
    admit(kind_of(old), new, Some(old), settings, Some("bob")).errors
}

#[test]
fn a_named_template_changes_only_with_its_name() {
    let (old, settings) = (stored(service("it-1", json!({"image": "a"}))), Settings::default());
    assert_only(
        &update(&old, &mut service("it-1", json!({"image": "b"})), &settings),
        "without a name change; spec.template.spec.containers[0].image differs",
    );
    for name in ["it-2", ""] {
        assert_eq!(update(&old, &mut service(name, json!({"image": "b"})), &settings), []);
    }
}

#[test]
fn a_revisions_spec_cannot_change_but_its_annotations_can() {
    let old = stored(with_pod(json!({"timeoutSeconds": 500})));
    let stricter = Settings { max_revision_timeout_seconds: 400, ..Settings::default() };
    assert_only(&update(&old, &mut with_pod(json!({})), &stricter), "Immutable fields changed");
    let mut annotated = old.clone();
    annotated["metadata"]["annotations"]["autoscaling.knative.dev/min-scale"] = "1".into();
    assert_eq!(judge(&mut annotated, Some(&old), &stricter).errors, []);
}

#[test]
fn the_same_template_written_another_way_changes_nothing() {
    let container = json!({
        "image": "a", "env": [{"name": "E", "value": ""}], "resources": {"limits": {"cpu": "1000m"}},
        "livenessProbe": {"httpGet": {}, "initialDelaySeconds": 0},
    });
    let old = stored(service("it-1", container.clone()));
    let mut through_go = old.clone();
    overlay(
        &mut through_go["spec"]["template"]["spec"]["containers"][0],
        json!({
            "env": [{"name": "E"}], "resources": {"limits": {"cpu": "1"}},
            "livenessProbe": {"httpGet": {"port": 0}, "initialDelaySeconds": null},
        }),
    );
    let newer = Settings { resource_requests: [("cpu".into(), "1".into())].into(), ..Settings::default() };
    for (mut new, settings) in [(service("it-1", container), Settings::default()), (through_go, newer)] {
        assert_eq!(update(&old, &mut new, &settings), []);
        assert_eq!(new, old);
    }
}

#[test]
fn a_zero_that_means_something_is_a_change() {
    let context = |context: Value| service("", json!({"image": "a", "securityContext": context}));
    let (old, mut new) = (stored(context(json!({}))), context(json!({"runAsUser": 0})));
    assert_eq!(update(&old, &mut new, &Settings::default()), []);
    assert_eq!(new["spec"]["template"]["spec"]["containers"][0]["securityContext"]["runAsUser"], 0);
}

#[test]
fn the_creator_and_the_last_modifier_are_on_record() {
    let users =
        |object: &Value| [CREATOR, LAST_MODIFIER].map(|key| object["metadata"]["annotations"][key].clone());
    let (old, mut new) = (stored(service("", json!({"image": "a"}))), service("", json!({"image": "b"})));
    assert_eq!(update(&old, &mut new, &Settings::default()), []);
    assert_eq!([users(&old), users(&new)], [["ada", "ada"], ["ada", "bob"]]);
    for key in [CREATOR, LAST_MODIFIER] {
        let mut forged = old.clone();
        forged["metadata"]["annotations"][key] = "eve".into();
        assert_only(&judge(&mut forged, Some(&old), &Settings::default()).errors, "is immutable");
    }
    let owned = json!({"ownerReferences": [{"kind": "Service", "name": "s"}], "labels": {"serving.knative.dev/service": "s"}});
    assert_eq!(users(&stored(object("Route", json!({"metadata": owned})))), [Value::Null, Value::Null]);
}
