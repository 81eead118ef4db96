//! What a Revision may have on a cluster, and the pod that it becomes there.

use hearth_model::{Digest, Template};

use super::*;
use crate::kubernetes::{Configs, Metadata, PinnedImages};
use crate::{Cluster, Place};

fn settings(config_maps: &[Value]) -> Settings {
    Settings::at(&Place::cluster(Cluster::default()), config_maps)
}

/// Of a Revision that was never admitted, as one that is adopted.
fn template(revision: &Value) -> Template {
    let settings = settings(&[]);
    let runnable = Runnable::read(&Metadata::of(REVISIONS, revision), revision, &settings).unwrap();
    let pinned = crate::knative::revision_status::pinned_images(&status::Status::of(revision));
    let images: PinnedImages =
        runnable.images(&pinned, &settings).into_iter().map(|it| (it.container, it.image)).collect();
    *runnable.workload(&images, &Configs::new(), &settings).unwrap().template.clone().unwrap()
}

#[test]
fn the_pod_has_the_user_s_fields_and_the_runtime_contract() {
    let own = json!({
        "serviceAccountName": "reader",
        "runtimeClassName": "gvisor",
        "tolerations": [{"operator": "Exists"}],
        "volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}],
    });
    let mounts = json!([{"name": "scratch", "mountPath": "/scratch"}]);
    let mut revision =
        with_container(json!({"volumeMounts": mounts, "livenessProbe": {"httpGet": {"path": "/"}}}));
    overlay(&mut revision["spec"], own.clone());
    assert_eq!(judge(&mut revision.clone(), None, &settings(&[])), Findings::default());

    let template = template(&revision);
    let env = [("PORT", "8080"), ("K_REVISION", "it"), ("K_CONFIGURATION", ""), ("K_SERVICE", "")];
    let container = json!({
        "name": "user-container",
        "image": "app",
        "imagePullPolicy": "IfNotPresent",
        "env": env.map(|(name, value)| json!({"name": name, "value": value})),
        "ports": [{"name": "user-port", "containerPort": 8080}],
        "livenessProbe": {"httpGet": {"path": "/", "port": 8080}},
        "resources": {},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    });
    let mut expected =
        json!({"containers": [container], "enableServiceLinks": false, "terminationGracePeriodSeconds": 300});
    overlay(&mut expected, own);
    assert_eq!(template.spec, expected);
    assert_eq!(
        (&*template.stem, &*template.labels["app"], template.autoscaler),
        ("it-deployment", "it", None)
    );
}

#[test]
fn routing_scaling_and_status_change_no_template_but_a_digest_from_knative_holds() {
    let mut revision = with_pod(json!({}));
    let first = template(&revision);
    let annotations = json!({names::ROUTED_BY: "it", "serving.knative.dev/no-gc": "true", "autoscaling.knative.dev/min-scale": "2"});
    let metadata = json!({"labels": {names::ROUTING_STATE: "reserve"}, "annotations": annotations});
    overlay(
        &mut revision,
        json!({"metadata": metadata, "status": {"containerStatuses": [{"name": "user-container"}]}}),
    );
    assert_eq!(template(&revision), first);

    let pinned = format!("docker.io/library/app@sha256:{}", Digest::of(b""));
    revision["status"]["containerStatuses"][0]["imageDigest"] = pinned.as_str().into();
    assert_eq!(template(&revision).spec["containers"][0]["image"], pinned);
}

#[test]
fn the_hpa_class_has_an_autoscaler_for_any_metric() {
    let autoscaler = |given: &[(&str, &str)]| {
        let given = given.iter().chain(&[("class", "hpa.autoscaling.knative.dev")]);
        let annotations =
            Value::from_iter(given.map(|(key, value)| (format!("autoscaling.knative.dev/{key}"), *value)));
        let mut revision = object("Revision", json!({"metadata": {"annotations": annotations}}));
        assert_eq!(judge(&mut revision, None, &settings(&[])), Findings::default());
        template(&revision).autoscaler.unwrap()
    };
    assert_eq!(autoscaler(&[("max-scale", "3")]), json!({"minReplicas": 1, "maxReplicas": 3, "metrics": []}));
    assert_eq!(autoscaler(&[("window", "2m")])["behavior"]["scaleDown"]["stabilizationWindowSeconds"], 120);
    for (metric, pointer, expected) in [
        ("cpu", "/resource/target/averageUtilization", json!(51)),
        ("memory", "/resource/target/averageValue", json!("51Mi")),
        ("jobs", "/pods/target/averageValue", json!("50500m")),
    ] {
        let spec = autoscaler(&[("metric", metric), ("target", "50.5")]);
        assert_eq!(spec["metrics"][0].pointer(pointer), Some(&expected), "{spec}");
    }
}

#[test]
fn the_node_is_out_of_reach_and_a_closed_gate_holds() {
    let errors = judge(&mut with_pod(json!({"hostPID": true})), None, &settings(&[])).errors;
    assert_only(&errors, "spec.hostPID: reaches the node");

    let metadata = json!({"name": "config-features", "namespace": SETTINGS_NAMESPACE});
    let closed = settings(&[
        json!({"metadata": metadata, "data": {"kubernetes.podspec-runtimeclassname": "disabled"}}),
    ]);
    let errors = judge(&mut with_pod(json!({"runtimeClassName": "gvisor"})), None, &closed).errors;
    assert_only(&errors, "set kubernetes.podspec-runtimeclassname to enabled");
}

#[test]
fn a_route_is_private_until_a_domain_is_named() {
    let route = object("Route", json!({}));
    assert_eq!(settings(&[]).public_host(&route, ""), Ok(None));
    let metadata = json!({"name": "config-domain", "namespace": SETTINGS_NAMESPACE});
    let named = settings(&[json!({"metadata": metadata, "data": {"example.com": ""}})]);
    assert_eq!(named.public_host(&route, ""), Ok(Some("it.default.example.com".to_owned())));
}
