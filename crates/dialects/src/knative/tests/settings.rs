use std::time::Duration;

use super::*;

fn config_map(name: &str, data: Value) -> Value {
    json!({"metadata": {"name": format!("config-{name}"), "namespace": SETTINGS_NAMESPACE}, "data": data})
}

#[track_caller]
fn settings(name: &str, data: Value) -> Settings {
    let config_map = config_map(name, data);
    assert_eq!(Settings::judge(&config_map), Findings::default());
    Settings::of([&config_map])
}

#[test]
fn values_are_read_as_upstream_writes_them() {
    let data = json!({
        "_example": "anything",
        "container-concurrency-target-percentage": "0.5",
        "enable-scale-to-zero": "False",
        "stable-window": "1m30s\n",
        "target-burst-capacity": "-1",
        "max-scale": "0",
    });
    let rules = settings("autoscaler", data).autoscaling;
    assert_eq!((rules.utilization, rules.scales_to_zero, rules.max_instances), (0.5, false, None));
    assert_eq!((rules.stable_window, rules.burst_capacity), (Duration::from_secs(90), None));

    let data = json!({"retain-since-create-time": "Disabled", "max-non-active-revisions": ""});
    let expected = Collection { retain_since_create_time: None, ..Collection::default() };
    assert_eq!(settings("gc", data).collection, expected);

    let former =
        settings("deployment", json!({"progressDeadline": "2m", "registriesSkippingTagResolving": "a, b"}));
    assert_eq!(former.progress_deadline, Duration::from_secs(120));
    assert_eq!(former.registries_skipping_tag_resolving, ["a", "b"]);

    let data = json!({"zap-logger-config": r#"{"level": "warn"}"#, "loglevel.webhook": "debug", "loglevel.activator": ""});
    let Settings { log_level, component_log_levels, .. } = settings("logging", data);
    assert_eq!(log_level, Some(LogLevel::Warn));
    assert_eq!(component_log_levels, [(Component::Webhook, LogLevel::Debug)]);
}

#[test]
fn a_bad_value_is_refused_by_its_key() {
    for (name, key, value, expected) in [
        ("autoscaler", "stable-window", "5s", "use 6s to 1h"),
        ("autoscaler", "initial-scale", "0", "set allow-zero-initial-scale"),
        ("autoscaler", "max-scale-limit", "5", "needs a max-scale of 1 to 5"),
        ("autoscaler", "max-scale-up-rate", "NaN", "use a number"),
        ("defaults", "revision-timeout-seconds", "601", "the 600 of max-revision-timeout-seconds"),
        ("defaults", "revision-idle-timeout-seconds", "301", "the 300 of revision-timeout-seconds"),
        ("defaults", "revision-cpu-limit", "lots", "invalid value: lots"),
        ("defaults", "container-name-template", "{{.Nmae}}", "an input does not exist"),
        ("deployment", "progress-deadline", "0s", "use more than 0s"),
        ("deployment", "runtime-class-name", "gvisor: {}", "cannot be enforced"),
        ("domain", "example.com", "selectr:\n  app: a", "selectr"),
        ("domain", "Example.com", "", "in lower case"),
        ("features", "multi-container", "off", "use one of enabled, allowed, disabled"),
        ("gc", "min-non-active-revisions", "1001", "max-non-active-revisions"),
        ("logging", "loglevel.controller", "loud", "use one of debug"),
        ("network", "domainTemplate", "{{.Name", "invalid value"),
        ("network", "domain-template", "{{.Domain}}/{{.Name}}", "cannot be a host"),
        ("network", "http-protocol", "Disabled", "use one of enabled, redirected"),
        ("observability", "logging.request-log-template", "{{if}}", "template"),
    ] {
        let errors = Settings::judge(&config_map(name, json!({key: value}))).errors;
        assert_only(&errors, expected);
        assert_eq!(errors[0].field, format!("data[{key}]"));
    }
}

#[test]
fn a_key_without_effect_is_named() {
    for (name, data, expected) in [
        ("autoscaler", json!({"stableWindow": "6s"}), "did you mean stable-window?"),
        ("autoscaler", json!({"tick-interval": "2s"}), "data[tick-interval]: has no effect"),
        ("deployment", json!({"queue-sidecar-image": "x"}), "no sidecar"),
        ("features", json!({"kubernetes.podspec-hostpid": "enabled"}), "refuses the field"),
        ("network", json!({"rolloutDuration": "1", "rollout-duration": "2"}), "rollout-duration is set too"),
        ("kourier", json!({"enable-proxy-protocol": "true"}), "no such part"),
        ("tracing", json!({"backend": "zipkin"}), "set OTEL_EXPORTER_OTLP_ENDPOINT"),
        ("observability", json!({"tracing-sampling-rate": "1"}), "OTEL_TRACES_SAMPLER_ARG"),
        ("observability", json!({"metrics-protocol": "prometheus"}), "/metrics"),
    ] {
        assert_only(&Settings::judge(&config_map(name, data)).warnings, expected);
    }
    let elsewhere = json!({"metadata": {"name": "config-gc", "namespace": "default"}, "data": {"a": "b"}});
    assert_eq!(Settings::judge(&elsewhere), Findings::default());
}

#[test]
fn the_domain_that_asks_for_most_labels_wins() {
    let data = json!({
        "b.example": "selector:\n  app: shop\n",
        "a.example": "  selector:\n    app: shop\n",
        "c.example": "selector: {app: shop, tier: 1}",
        "svc.cluster.local": "selector:\n  app: secret",
    });
    let settings = settings("domain", data);
    for (labels, expected) in [
        (json!({}), Some("it.default.localhost")),
        (json!({"app": "shop"}), Some("it.default.a.example")),
        (json!({"app": "shop", "tier": "1"}), Some("it.default.c.example")),
        (json!({"app": "secret"}), None),
    ] {
        let route = object("Route", json!({"metadata": {"labels": labels}}));
        assert_eq!(settings.public_host(&route, "").unwrap().as_deref(), expected);
    }
}

#[test]
fn templates_make_public_hosts_and_only_the_tags_a_private_one() {
    let data = json!({
        "domain-template": r#"{{.Name}}-{{index .Annotations "team"}}.{{.Domain}}"#,
        "tag-template": "{{.Name}}-{{.Tag}}",
    });
    let mut settings = Settings { public_port: 8080, ..settings("network", data) };
    let route = object("Route", json!({"metadata": {"annotations": {"team": "red"}}}));
    assert_eq!(settings.public_host(&route, "v2"), Ok(Some("it-v2-red.localhost".into())));
    assert_eq!(settings.private_hosts(&route, "v2").unwrap()[0], "it-v2.default.svc.cluster.local");
    let error = settings.public_host(&object("Route", json!({})), "").unwrap_err();
    assert!(error.contains("\"it-.localhost\""), "{error}");
    assert_eq!(settings.public_url("a.b"), "http://a.b:8080");
    settings.default_external_scheme = "https".into();
    assert_eq!(settings.public_url("a.b"), "https://a.b");
}

#[test]
fn a_closed_gate_refuses_its_field_and_names_itself() {
    let mount = json!([{"image": "a", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]);
    let with_volume =
        |key: &str, source| json!({"containers": mount, "volumes": [{"name": "v", key: source}]});
    let pair =
        json!([{"image": "a", "ports": [{}]}, {"image": "b", "readinessProbe": {"tcpSocket": {"port": 9}}}]);
    let fact = json!([{"image": "a", "env": [{"name": "N", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}]);
    for (gate, pod, field) in [
        ("multi-container", json!({"containers": pair}), "spec.containers"),
        ("multi-container-probing", json!({"containers": pair}), "spec.containers[1].readinessProbe"),
        (
            "kubernetes.podspec-fieldref",
            json!({"containers": fact}),
            "spec.containers[0].env[0].valueFrom.fieldRef",
        ),
        (
            "kubernetes.podspec-init-containers",
            json!({"initContainers": [{"image": "a"}]}),
            "spec.initContainers",
        ),
        (
            "kubernetes.podspec-volumes-emptydir",
            with_volume("emptyDir", json!({})),
            "spec.volumes[0].emptyDir",
        ),
        (
            "kubernetes.podspec-persistent-volume-write",
            with_volume("persistentVolumeClaim", json!({"claimName": "c"})),
            "spec.volumes[0].persistentVolumeClaim",
        ),
    ] {
        let closed = settings("features", json!({gate: "Disabled"}));
        let errors = judge(&mut stored(with_pod(pod)), None, &closed).errors;
        assert_only(&errors, &format!("{field}: must not set the field(s); set {gate} to enabled"));
        assert_eq!(judge(&mut with_pod(json!({})), None, &closed).errors, []);
    }
}

#[test]
fn what_was_admitted_is_untouched_by_later_settings() {
    let later = Settings::of(&[
        config_map(
            "features",
            json!({"kubernetes.podspec-init-containers": "disabled", "secure-pod-defaults": "enabled"}),
        ),
        config_map("autoscaler", json!({"max-scale": "2", "max-scale-limit": "2"})),
        config_map("defaults", json!({"max-revision-timeout-seconds": "300", "revision-cpu-limit": "1"})),
    ]);
    let template = json!({
        "metadata": {"annotations": {"autoscaling.knative.dev/max-scale": "9"}},
        "spec": {"timeoutSeconds": 600, "initContainers": [{"image": "a"}]},
    });
    for old in [object("Service", json!({"spec": {"template": template}})), object("Revision", template)] {
        assert_eq!(judge(&mut old.clone(), None, &later).errors.len(), 3);
        let old = stored(old);
        assert_eq!(read(kind_of(&old), &old, &later), read(kind_of(&old), &old, &Settings::default()));
        let mut labelled = old.clone();
        labelled["metadata"]["labels"]["a"] = "b".into();
        assert_eq!(judge(&mut labelled, Some(&old), &later).errors, []);
    }
}

#[test]
fn containers_get_the_operators_name_and_security() {
    let settings = Settings::of(&[
        config_map("defaults", json!({"container-name-template": "{{.Name}}-app"})),
        config_map("features", json!({"secure-pod-defaults": "enabled"})),
    ]);
    let mut revision = with_container(json!({"ports": [{"containerPort": 80}]}));
    assert_eq!(judge(&mut revision, None, &settings), Findings::default());
    let container = &revision["spec"]["containers"][0];
    assert_eq!(
        (&container["name"], &container["securityContext"]["runAsNonRoot"]),
        (&json!("it-app"), &json!(true))
    );
    assert_eq!(
        container["securityContext"]["capabilities"],
        json!({"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]})
    );
}
