use super::*;
use crate::knative::old_forms::convert;

fn converted(kind: &str, spec: Value) -> (Value, Findings) {
    let mut object = json!({"apiVersion": "serving.knative.dev/v1alpha1", "kind": kind, "spec": spec});
    let findings = convert(kind_of(&object), &mut object);
    (object["spec"].take(), findings)
}

fn in_mode(mode: &str, mut fields: Value) -> Value {
    fields["configuration"] = json!({"revisionTemplate": {"spec": {"container": {"image": "a"}}}});
    json!({mode: fields})
}

#[test]
fn each_mode_of_a_service_becomes_its_traffic() {
    let latest = json!({"tag": "latest", "latestRevision": true, "percent": 0});
    for (mode, fields, traffic) in [
        ("runLatest", json!({}), json!([{"latestRevision": true, "percent": 100}])),
        ("pinned", json!({"revisionName": "a"}), json!([{"revisionName": "a", "percent": 100}])),
        (
            "release",
            json!({"revisions": ["a"]}),
            json!([{"tag": "current", "revisionName": "a", "percent": 100}, latest]),
        ),
        (
            "release",
            json!({"revisions": ["a", "@latest"], "rolloutPercent": 20}),
            json!([
                {"tag": "current", "revisionName": "a", "percent": 80},
                {"tag": "candidate", "latestRevision": true, "percent": 20},
                latest,
            ]),
        ),
    ] {
        let expected = json!({"template": {"spec": {"containers": [{"image": "a"}]}}, "traffic": traffic});
        assert_eq!(converted("Service", in_mode(mode, fields)), (expected, Findings::default()));
    }
}

#[test]
fn old_fields_get_their_new_names_or_are_dropped_with_a_warning() {
    assert_eq!(converted("Route", json!({"traffic": [{"name": "a"}]})).0, json!({"traffic": [{"tag": "a"}]}));
    let (spec, findings) =
        converted("Revision", json!({"concurrencyModel": "Single", "servingState": "Active"}));
    assert_eq!(spec, json!({"containerConcurrency": 1}));
    assert_only(&findings.warnings, "spec.servingState: is dropped");
}

#[test]
fn what_cannot_be_converted_is_refused_where_it_stands() {
    let mut mixed = in_mode("runLatest", json!({}));
    mixed["traffic"] = json!([]);
    for (kind, spec, expected) in [
        ("Service", json!({"manual": {}}), "spec.manual: cannot be converted"),
        ("Service", json!({"runLatest": {"configuration": {"build": {}}}}), "configuration.build: cannot be"),
        ("Service", json!({"runLatest": {}}), "spec.runLatest.configuration: is required"),
        ("Service", json!({"runLatest": 1}), "must be an object"),
        ("Service", mixed, "cannot be combined"),
        ("Service", in_mode("pinned", json!({})), "revisionName: is required"),
        ("Service", in_mode("runLatest", json!({"percent": 1})), "spec.runLatest.percent: unknown field"),
        ("Service", in_mode("release", json!({"revisions": []})), "one or two"),
        ("Service", in_mode("release", json!({"revisions": ["a"], "rolloutPercent": 5})), "a second entry"),
        ("Service", in_mode("release", json!({"revisions": ["a", "b"], "rolloutPercent": 100})), "0 to 99"),
        ("Configuration", json!({"template": {}, "revisionTemplate": {}}), "keep one of the two"),
        ("Revision", json!({"buildRef": {"name": "b"}}), "spec.buildRef: cannot be converted"),
        ("Revision", json!({"concurrencyModel": "Few"}), "Single or Multi"),
    ] {
        assert_only(&converted(kind, spec).1.errors, expected);
    }
}
