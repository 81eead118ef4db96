use std::time::Duration;

use hearth_model::{
    Autoscaling, Check, Demand, Digest, ImageReference, ObjectRef, Pod, Policy, Program, Protocol,
    PullPolicy, RequestLimits, VolumeSource,
};

use super::*;
use crate::kubernetes::{CONFIG_MAPS, Config, Configs, Metadata, PinnedImages, SECRETS};
use crate::status::Verdict;

pub(super) fn runnable(revision: Value) -> Runnable {
    let revision = stored(revision);
    Runnable::read(&Metadata::of(REVISIONS, &revision), &revision, &Settings::default()).unwrap()
}

pub(super) fn pins(revision: &Runnable) -> PinnedImages {
    let wanted = revision.images(&PinnedImages::new(), &Settings::default());
    wanted.into_iter().map(|it| (it.container, it.image.pinned(Digest::of(b"")))).collect()
}

fn configs() -> Configs {
    let config = |resource, data| {
        (ObjectRef::new(resource, "default", "c"), Config::of(resource, &json!({"data": data})))
    };
    [config(SECRETS, json!({"password": "c2hoaA=="})), config(CONFIG_MAPS, json!({"a": "1", "b": "2"}))]
        .into()
}

fn try_pod(revision: Value, settings: &Settings) -> Result<Pod, Verdict> {
    let revision = runnable(revision);
    match &revision.workload(&pins(&revision), &configs(), settings)?.program {
        Program::Pod(pod) => Ok((**pod).clone()),
        other => panic!("{other:?}"),
    }
}

fn pod(revision: Value) -> Pod {
    try_pod(revision, &Settings::default()).unwrap()
}

fn policy(revision: Value) -> Policy {
    let failure = hearth_model::Reason::RuntimeUnavailable.into();
    runnable(revision).target(Err(failure), false, &Settings::default()).policy
}

fn variables(container: &hearth_model::Container) -> Vec<String> {
    container.env.iter().map(|(name, value)| format!("{name}={}", value.0)).collect()
}

fn with_volume(mut volume: Value) -> Value {
    volume["name"] = "v".into();
    let container =
        json!({"image": "app", "name": "app", "volumeMounts": [{"name": "v", "mountPath": "/v"}]});
    with_pod(json!({"containers": [container], "volumes": [volume]}))
}

#[test]
fn only_the_serving_container_gets_the_port_and_no_init_container_the_names() {
    let serving = json!({"image": "app", "ports": [{"containerPort": 81, "name": "h2c"}]});
    let pod =
        pod(with_pod(json!({"containers": [{"image": "a"}, serving], "initContainers": [{"image": "b"}]})));
    assert_eq!((pod.port, pod.protocol), (81, Protocol::H2c));
    assert_eq!(variables(&pod.serving), ["K_CONFIGURATION=", "K_REVISION=it", "K_SERVICE=", "PORT=81"]);
    assert_eq!(variables(&pod.sidecars[0]), variables(&pod.serving)[..3]);
    assert!(pod.init[0].env.is_empty());
}

#[test]
fn variables_are_read_in_order_and_expanded_in_the_command() {
    let from = |name: &str, source: Value| json!({"name": name, "valueFrom": source});
    let pod = pod(with_container(json!({
        "command": ["run", "$(PORT)"],
        "args": ["$(C_a)$(S)", "$$(S)", "$(NONE)"],
        "resources": {"limits": {"cpu": "1500m"}},
        "envFrom": [{"prefix": "C_", "configMapRef": {"name": "c"}}],
        "env": [
            {"name": "C_b", "value": "$(C_b)$(S)"},
            from("S", json!({"secretKeyRef": {"name": "c", "key": "password"}})),
            from("T", json!({"secretKeyRef": {"name": "absent", "key": "k", "optional": true}})),
            from("U", json!({"fieldRef": {"fieldPath": "metadata.labels['app']"}})),
            from("V", json!({"resourceFieldRef": {"resource": "limits.cpu"}})),
            from("W", json!({"resourceFieldRef": {"resource": "limits.memory"}})),
        ],
    })));
    let words: Vec<_> = pod.serving.command.iter().chain(&pod.serving.args).map(|it| it.0.as_str()).collect();
    assert_eq!(words, ["run", "8080", "1shhh", "$(S)", "$(NONE)"]);
    let mut own = variables(&pod.serving);
    own.retain(|it| !it.starts_with(['K', 'P']));
    assert_eq!(own, ["C_a=1", "C_b=2$(S)", "S=shhh", "U=it", "V=2", "W="]);
}

#[test]
fn a_containers_user_beats_the_pods() {
    let container = json!({"image": "app", "securityContext": {"runAsUser": 0, "runAsNonRoot": false}});
    let security = json!({"runAsUser": 5, "runAsGroup": 6, "runAsNonRoot": true});
    let it = pod(with_pod(json!({"containers": [container], "securityContext": security}))).serving;
    assert_eq!((it.user, it.group, it.refuses_root), (Some(0), Some(6), false));
}

#[test]
fn probes_get_their_ports_and_kubernetes_defaults() {
    let probes = pod(with_container(json!({
        "ports": [{"containerPort": 81}],
        "readinessProbe": {"tcpSocket": {"port": 82}, "initialDelaySeconds": 5},
        "livenessProbe": {"tcpSocket": {"port": 83}},
        "startupProbe": {"httpGet": {"port": "http", "path": "up"}, "periodSeconds": 2},
    })))
    .serving
    .probes;
    let [readiness, liveness, startup] =
        [probes.readiness, probes.liveness, probes.startup].map(Option::unwrap);
    assert_eq!((readiness.check, readiness.period), (Check::Tcp { port: 82 }, None));
    assert_eq!((readiness.initial_delay.as_secs(), readiness.timeout.as_secs()), (5, 1));
    assert_eq!((liveness.check, liveness.period), (Check::Tcp { port: 83 }, Some(Duration::from_secs(10))));
    assert_eq!(startup.check, Check::Http { port: 81, path: "/up".into(), headers: vec![], uses_tls: false });
    assert_eq!((startup.period, startup.failure_threshold), (Some(Duration::from_secs(2)), 3));
}

#[test]
fn without_its_gate_a_liveness_probe_goes_to_the_serving_port() {
    let revision = with_container(json!({"livenessProbe": {"tcpSocket": {"port": 83}}}));
    let settings = Settings { disabled_features: ["multi-container-probing"].into(), ..Settings::default() };
    let probe = try_pod(revision, &settings).unwrap().serving.probes.liveness;
    assert_eq!(probe.unwrap().check, Check::Tcp { port: 8080 });
}

#[test]
fn a_projected_volume_has_each_sources_files_with_their_modes() {
    let fact = json!({"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}});
    let sources = json!([
        {"secret": {"name": "c", "items": [{"key": "password", "path": "./db/key", "mode": 0o400}]}},
        {"configMap": {"name": "c"}},
        {"downwardAPI": {"items": [fact]}},
    ]);
    let pod = pod(with_volume(json!({"projected": {"defaultMode": 0o550, "sources": sources}})));
    let VolumeSource::Files(files) = &pod.volumes[0].source else { panic!("{pod:?}") };
    let listed: Vec<_> = files.iter().map(|it| format!("{} {:o}", it.path, it.mode)).collect();
    assert_eq!(listed, ["a 550", "b 550", "db/key 400", "labels 550"]);
    assert!(files[3].content.0.starts_with(b"app=\"it\"\nserving.knative.dev/revision=\"it\"\n"));
}

#[test]
fn files_that_cannot_be_made_are_named() {
    let items = |path: &str| json!([{"key": "a", "path": "x"}, {"key": "b", "path": path}]);
    for (volume, expected) in [
        (json!({"secret": {"secretName": "absent"}}), "Secret default/absent does not exist"),
        (json!({"secret": {"secretName": "c", "items": items("y")}}), "Secret default/c has no key \"a\""),
        (json!({"configMap": {"name": "c", "items": items("x/y")}}), "needs x as a file and as a folder"),
    ] {
        let message = try_pod(with_volume(volume), &Settings::default()).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_change_of_routing_or_scaling_restarts_nothing() {
    let fact = |path: &str| json!({"path": path, "fieldRef": {"fieldPath": format!("metadata.{path}")}});
    let source = json!({"downwardAPI": {"items": [fact("labels"), fact("annotations")]}});
    let before = with_volume(json!({"projected": {"sources": [source]}}));
    let mut after = before.clone();
    after["metadata"]["labels"] = json!({names::ROUTING_STATE: "reserve"});
    after["metadata"]["annotations"] =
        json!({names::ROUTED_BY: "a", "autoscaling.knative.dev/max-scale": "3"});
    assert_eq!(pod(before.clone()), pod(after.clone()));
    let [before, after] = [before, after].map(policy).map(|it| (it.is_routed, it.max_instances));
    assert_eq!((before, after), ((true, 500), (false, 3)));
}

#[test]
fn no_default_cuts_a_longer_timeout_short() {
    let longer = policy(with_pod(json!({"timeoutSeconds": 600})));
    let total = Duration::from_secs(600);
    assert_eq!(longer.request_limits, Some(RequestLimits { total, reply_start: None, idle: None }));
    assert_eq!((longer.queue_timeout, longer.stop_grace), (total, total));

    let annotations = json!({"hearth/stop-grace": "2s", "serving.knative.dev/progress-deadline": "9s"});
    let spec = json!({"responseStartTimeoutSeconds": 7, "containerConcurrency": 4});
    let it = policy(object("Revision", json!({"metadata": {"annotations": annotations}, "spec": spec})));
    assert_eq!(it.request_limits.unwrap().reply_start, Some(Duration::from_secs(7)));
    assert_eq!((it.stop_grace.as_secs(), it.start_timeout.as_secs(), it.requests_per_instance), (2, 9, 4));
}

#[test]
fn other_classes_scale_by_usage_or_else_by_requests() {
    const HPA: &str = "hpa.autoscaling.knative.dev";
    for (class, metric, target, expected) in [
        (HPA, "cpu", "50", (Demand::CpuMillis, 100.0, 1)),
        (HPA, "memory", "2", (Demand::MemoryBytes, 2_097_152.0, 1)),
        (HPA, "queue_length", "5", (Demand::Concurrency, 100.0, 1)),
        ("keda.example.com", "lag", "5", (Demand::Concurrency, 100.0, 0)),
    ] {
        let mut revision = with_container(json!({"resources": {"requests": {"cpu": "200m"}}}));
        for (key, value) in [("class", class), ("metric", metric), ("target", target)] {
            revision["metadata"]["annotations"][format!("autoscaling.knative.dev/{key}")] = value.into();
        }
        let warnings = judge(&mut revision.clone(), None, &Settings::default()).warnings;
        let Autoscaling { demand, capacity, min_instances, scales_to_zero, .. } =
            policy(revision).autoscaling.unwrap();
        assert_eq!(((demand, capacity, min_instances), scales_to_zero), (expected, class != HPA));
        let is_told =
            warnings.iter().any(|it| it.message.contains("scales by the requests in progress instead"));
        assert_eq!(is_told, demand == Demand::Concurrency, "{warnings:?}");
    }
}

#[test]
fn a_local_name_and_a_pinned_image_need_no_lookup() {
    let revision = runnable(with_container(json!({"image": "ko.local/app", "imagePullPolicy": "Always"})));
    let wanted = revision.images(&pins(&revision), &Settings::default()).remove(0);
    assert_eq!(wanted.policy, Some(PullPolicy::Never));
    assert_eq!(wanted.image, ImageReference::parse("ko.local/app").unwrap().pinned(Digest::of(b"")));
}

#[test]
fn a_limit_that_was_lowered_since_does_not_stop_a_revision() {
    let annotations = json!({"autoscaling.knative.dev/max-scale": "9"});
    let revision = stored(object("Revision", json!({"metadata": {"annotations": annotations}})));
    let settings = Settings { max_scale_limit: Some(2), ..Settings::default() };
    assert!(Runnable::read(&Metadata::of(REVISIONS, &revision), &revision, &settings).is_ok());
}

#[test]
fn a_full_queue_and_a_failed_start_are_503() {
    use hearth_model::Reason::*;
    let target =
        runnable(with_container(json!({}))).target(Err(RouteNotFound.into()), true, &Settings::default());
    for reason in [CapacityExceeded, InstanceExited, SpecializationFailed, SpecializationTimeout] {
        assert_eq!(target.conventions.status(reason), 503);
    }
}
