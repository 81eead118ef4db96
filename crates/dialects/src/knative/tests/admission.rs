use super::*;

#[test]
fn the_smallest_object_of_each_kind_draws_only_the_warning_that_nothing_runs_it() {
    for kind in &KINDS {
        let findings =
            crate::admit(kind, &mut object(kind.kind, json!({})), None, &[], &crate::Place::Machine);
        assert_eq!((findings.errors, findings.unknown_fields), (vec![], vec![]));
        assert_eq!(findings.warnings, []);
    }
}

#[test]
fn a_faulty_container_is_refused() {
    let port = |port: Value| json!({"ports": [port]});
    let probe = |probe: Value| json!({"readinessProbe": probe});
    for (changes, expected) in [
        (json!({"image": ""}), "image: missing field(s)"),
        (json!({"image": "docker.io/{user}/app"}), "image: Failed to parse image reference"),
        (json!({"image": "ko://example.com/app"}), "ko resolve"),
        (json!({"name": "queue-proxy"}), "reserved container name"),
        (json!({"name": "App"}), "name: invalid value: App"),
        (json!({"imagePullPolicy": "always"}), "invalid value: always"),
        (json!({"args": [80]}), "args[0]: must be a string"),
        (json!({"env": [{"name": "PORT", "value": "1"}]}), "env[0].name: \"PORT\" is a reserved"),
        (json!({"env": [{"name": "K_REVISION"}]}), "\"K_REVISION\" is a reserved"),
        (json!({"envFrom": [{}]}), "envFrom[0]: needs exactly one"),
        (json!({"ports": [{"containerPort": 1}, {"containerPort": 2}]}), "more than one container port"),
        (port(json!({"containerPort": 8012})), "8012 is a reserved port"),
        (port(json!({"containerPort": 65536})), "expected 0 <= 65536 <= 65535"),
        (port(json!({"name": "http"})), "ports[0].name: invalid value: http"),
        (port(json!({"protocol": "UDP"})), "invalid value: UDP"),
        (json!({"livenessProbe": {"periodSeconds": 1}}), "expected exactly one, got neither"),
        (probe(json!({"httpGet": {}, "tcpSocket": {}})), "expected exactly one, got both"),
        (probe(json!({"httpGet": {"port": "admin"}})), "httpGet.port: invalid value: admin"),
        (probe(json!({"exec": {}})), "exec.command: missing"),
        (probe(json!({"timeoutSeconds": 1})), "timeoutSeconds is disallowed when periodSeconds is zero"),
        (json!({"securityContext": {"runAsUser": -10}}), "runAsUser: must be a whole number"),
        (json!({"securityContext": {"runAsGroup": 1_u64 << 31}}), "<= 2147483647"),
        (json!({"securityContext": {"privileged": true}}), "privileged: is not allowed"),
        (json!({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}), "add[0]: is not allowed"),
        (json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]}), "no matching volume"),
    ] {
        assert_refused(with_container(changes), expected);
    }
}

#[test]
fn a_faulty_pod_is_refused() {
    let serving = json!({"image": "app", "name": "a", "ports": [{"containerPort": 80}]});
    let beside = |sidecar: Value| json!({"containers": [serving, sidecar]});
    for (changes, expected) in [
        (json!({"containers": []}), "spec.containers: missing field(s)"),
        (json!({"containers": [{"image": "a"}, {"image": "b"}]}), "ports: missing field(s)"),
        (beside(json!({"image": "b", "name": "a"})), "duplicate container name"),
        (beside(json!({"image": "b", "startupProbe": {"tcpSocket": {}}})), "a sidecar's probe needs"),
        (json!({"initContainers": [{"image": "b", "livenessProbe": {"grpc": {}}}]}), "must not set"),
        (json!({"containerConcurrency": 1001}), "expected 0 <= 1001 <= 1000"),
        (json!({"timeoutSeconds": 601}), "expected 0 <= 601 <= 600"),
        (json!({"imagePullSecrets": [{}]}), "imagePullSecrets[0].name"),
        (json!({"hostNetwork": true}), "hostNetwork: instances may not share"),
        (json!({"runtimeClassName": "gvisor"}), "cannot be enforced"),
        (json!({"volumes": [{"name": "v", "emptyDir": {}}]}), "not mounted"),
    ] {
        assert_refused(with_pod(changes), expected);
    }
}

fn with_volume(mut volume: Value, mut mount: Value) -> Value {
    (volume["name"], mount["name"]) = ("v".into(), "v".into());
    with_pod(json!({"volumes": [volume], "containers": [{"image": "app", "volumeMounts": [mount]}]}))
}

#[test]
fn a_faulty_volume_or_mount_is_refused() {
    let projected = |source: Value| json!({"projected": {"sources": [source]}});
    for (volume, expected) in [
        (json!({}), "got neither"),
        (json!({"emptyDir": {}, "secret": {"secretName": "s"}}), "got both"),
        (json!({"hostPath": {"path": "/"}}), "hostPath: is not allowed"),
        (json!({"secret": {}}), "needs the name of a Secret"),
        (json!({"emptyDir": {"medium": "HugePages"}}), "invalid value: HugePages"),
        (json!({"persistentVolumeClaim": {"claimName": "c", "readOnly": true}}), "readOnly: must be true"),
        (projected(json!({"serviceAccountToken": {"path": "../t"}})), "invalid value: ../t"),
        (projected(json!({"downwardAPI": {"items": [{"path": "p"}]}})), "got neither"),
    ] {
        assert_refused(with_volume(volume, json!({"mountPath": "/v"})), expected);
    }
    for (mount, expected) in [
        (json!({"mountPath": "/"}), "mountPath: invalid value: /"),
        (json!({"mountPath": "data"}), "mountPath: invalid value: data"),
        (json!({"mountPath": "/dev//log/"}), "is a reserved path"),
        (json!({"mountPath": "/v", "subPath": "/etc"}), "subPath: invalid value"),
    ] {
        assert_refused(with_volume(json!({"emptyDir": {}}), mount), expected);
    }
}

#[test]
fn what_upstream_keeps_behind_a_gate_needs_none() {
    let own_name = json!({"name": "N", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let sidecar = json!({
        "image": "b", "env": [{"name": "PORT", "value": "81"}, own_name],
        "readinessProbe": {"httpGet": {"port": 81}},
    });
    let mut revision = with_pod(json!({
        "containers": [sidecar, {"image": "a", "ports": [{"name": "h2c"}], "livenessProbe": {"tcpSocket": {"port": "h2c"}}}],
        "initContainers": [{"image": "c", "volumeMounts": [{"name": "v", "mountPath": "/usr/share/v"}]}],
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}],
        "securityContext": {"runAsUser": 1000, "fsGroup": 1000},
        "nodeSelector": {"disk": "ssd"},
    }));
    assert_only(&judge(&mut revision, None, &Settings::default()).warnings, "nodeSelector: has no effect");
    let Declared::Revision(Revision { spec, .. }) = declared(revision) else { unreachable!() };
    assert_eq!((spec.serving_index(), spec.security_context.identity.run_as_user), (1, Some(1000)));
}

#[test]
fn a_misspelt_capability_draws_a_warning() {
    let context = json!({"capabilities": {"drop": ["NET_RAW", "SETUID", "CHWON"]}});
    let mut revision = with_pod(json!({"containers": [{"image": "a", "securityContext": context}]}));
    assert_only(&judge(&mut revision, None, &Settings::default()).warnings, "drop[2]: has no effect");
}

#[test]
fn fields_outside_upstreams_schema_are_unknown_and_dropped() {
    let mut revision = with_container(json!({"lifecycle": {}, "stdin": true, "ports": [{"hostPort": 80}]}));
    let findings = judge(&mut revision, None, &Settings::default());
    assert_eq!((findings.errors.len(), findings.unknown_fields.len()), (0, 3));
    assert_eq!(revision, stored(with_container(json!({"ports": [{}]}))));
}

#[test]
fn faulty_traffic_is_refused() {
    let half = json!({"tag": "a", "percent": 50});
    for (kind, traffic, expected) in [
        ("Service", json!([{"percent": 90}]), "spec.traffic: Traffic targets sum to 90, want 100"),
        ("Service", json!([half, half]), "traffic[1].tag: Multiple definitions for \"a\""),
        ("Service", json!([{"percent": 100, "tag": "1a"}]), "not a DNS 1035 label"),
        ("Service", json!([{"percent": 100, "url": "http://a"}]), "url: must not set"),
        ("Service", json!([{"percent": 100, "configurationName": "c"}]), "configurationName: must not set"),
        ("Service", json!([{"percent": 100, "latestRevision": false}]), "give a revisionName"),
        ("Service", json!([{"percent": 100, "latestRevision": true, "revisionName": "r"}]), "may not set"),
        ("Service", json!([{"percent": 100, "revisionName": "${R}"}]), "revisionName: invalid value"),
        ("Route", json!([{"percent": 100}]), "got neither"),
        ("Route", json!([{"percent": 100, "revisionName": "r", "configurationName": "c"}]), "got both"),
        ("Route", json!(null), "sum to 0"),
    ] {
        assert_refused(object(kind, json!({"spec": {"traffic": traffic}})), expected);
    }
}

#[test]
fn faulty_metadata_is_refused() {
    let own = |metadata: Value| json!({"metadata": metadata});
    let template = |metadata: Value| json!({"spec": {"template": {"metadata": metadata}}});
    let mut generated = template(json!({"name": "other-1"}));
    generated["metadata"] = json!({"generateName": "i"});
    let private = json!({"networking.knative.dev/visibility": "cluster-local"});
    for (kind, changes, expected) in [
        ("Service", own(json!({"name": "1st"})), "not a DNS 1035 label"),
        ("Service", template(json!({"name": "other-1"})), "must have prefix \"it-\""),
        ("Service", generated, "metadata.name: must not set"),
        ("Service", own(json!({"annotations": {"autoscaling.knative.dev/target": "1"}})), "invalid key name"),
        ("Service", template(json!({"annotations": {"networking.knative.dev/x": ""}})), "invalid key name"),
        (
            "Service",
            template(json!({"annotations": {"serving.knative.dev/progress-deadline": "1.5s"}})),
            "whole",
        ),
        ("Service", template(json!({"labels": private})), "hides nothing here"),
        ("Service", own(json!({"annotations": private})), "hides nothing here"),
        ("Route", own(json!({"labels": {"networking.knative.dev/visibility": "local"}})), "invalid value"),
        (
            "Route",
            own(json!({"annotations": {"serving.knative.dev/rolloutDuration": "-1s"}})),
            "invalid value",
        ),
        (
            "Route",
            own(json!({"labels": {"serving.knative.dev/service": "s"}})),
            "owner reference to Service s",
        ),
        ("Revision", own(json!({"labels": {"serving.knative.dev/configuration": "c"}})), "Configuration c"),
        ("DomainMapping", own(json!({"name": "shop"})), "the name is the host"),
        ("DomainMapping", own(json!({"name": "a.b.svc.cluster.local"})), "outside cluster.local"),
        ("DomainMapping", own(json!({"generateName": "a"})), "must not set"),
        ("DomainMapping", json!({"spec": {"ref": {"namespace": "other"}}}), "mismatched namespaces"),
        ("DomainMapping", json!({"spec": {"ref": {"kind": null}}}), "ref.kind: missing"),
    ] {
        assert_refused(object(kind, changes), expected);
    }
}

#[test]
fn either_visibility_label_makes_a_route_private() {
    for (label, expected) in [
        ("networking.knative.dev/visibility", true),
        ("serving.knative.dev/visibility", true),
        ("visibility", false),
    ] {
        let route = declared(object("Route", json!({"metadata": {"labels": {label: "cluster-local"}}})));
        assert!(matches!(route, Declared::Route(it) if it.is_cluster_local == expected), "{label}");
    }
}

#[test]
fn a_refusal_is_worded_as_the_webhooks() {
    let pod = json!({"serviceAccountName": "foo@bar.baz", "timeoutSeconds": 601});
    let mut service = object("Service", json!({"spec": {"template": {"spec": pod}}}));
    let errors = judge(&mut service, None, &Settings::default()).errors;
    let text = refusal(errors.iter().map(|it| (&*it.field, &*it.message)));
    let lines = Vec::from_iter(text.lines());
    assert!(
        lines[0].ends_with(
            "validation failed: invalid value: foo@bar.baz: spec.template.spec.serviceAccountName"
        )
    );
    assert!(lines[1].starts_with("a lowercase RFC 1123 subdomain must consist of lower case alphanumeric"));
    assert_eq!(lines[2..], ["expected 0 <= 601 <= 600: spec.template.spec.timeoutSeconds"]);
}

fn pointers(value: &Value, own: &str) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten().map(|(key, it)| (key.replace('/', "~1"), it));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, it)| (index.to_string(), it));
    let inner = fields.chain(items).flat_map(|(key, it)| pointers(it, &format!("{own}/{key}")));
    inner.chain([own.to_owned()]).collect()
}

#[test]
fn a_value_of_any_type_in_any_place_is_judged_and_what_passes_can_be_read() {
    let rich = with_volume(json!({"secret": {"secretName": "s"}}), json!({"mountPath": "/v"}));
    for valid in KINDS.iter().map(|kind| object(kind.kind, json!({}))).chain([rich]).map(stored) {
        let (kind, settings) = (kind_of(&valid), Settings::default());
        for pointer in pointers(&valid, "") {
            for junk in [json!(null), json!(7), json!("?"), json!([null]), json!({"": {}})] {
                for old in [None, Some(&valid)] {
                    let mut broken = valid.clone();
                    *broken.pointer_mut(&pointer).unwrap() = junk.clone();
                    let is_admitted = admit(kind, &mut broken, old, &settings, Some("ada")).errors.is_empty();
                    assert!(!is_admitted || read(kind, &broken, &settings).is_ok(), "{broken}");
                }
            }
        }
    }
}
