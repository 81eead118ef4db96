use super::*;

#[test]
fn a_bare_service_gets_upstreams_defaults() {
    let container = json!({
        "name": "user-container", "image": "app", "resources": {},
        "readinessProbe": {"successThreshold": 1, "tcpSocket": {"port": 0}},
    });
    let pod = json!({"containers": [container], "containerConcurrency": 0, "enableServiceLinks": false, "timeoutSeconds": 300});
    assert_eq!(
        stored(object("Service", json!({})))["spec"],
        json!({"template": {"spec": pod}, "traffic": [{"latestRevision": true, "percent": 100}]})
    );
}

#[test]
fn defaults_depend_on_what_is_given() {
    let probe = |probe: Value| with_container(json!({"readinessProbe": probe}));
    let mounting = |mut volume: Value| {
        volume["name"] = "v".into();
        let container = json!({"image": "a", "volumeMounts": [{"name": "v", "mountPath": "/v"}]});
        with_pod(json!({"volumes": [volume], "containers": [container]}))
    };
    let traffic = json!({"spec": {"traffic": [{"revisionName": "r", "percent": 100}, {"tag": "new"}]}});
    for (object, pointer, expected) in [
        (with_pod(json!({"timeoutSeconds": 0})), "/timeoutSeconds", json!(300)),
        (with_pod(json!({"timeoutSeconds": 600})), "/responseStartTimeoutSeconds", json!(null)),
        (with_pod(json!({"timeoutSeconds": 600})), "/idleTimeoutSeconds", json!(null)),
        (
            probe(json!({"periodSeconds": 5, "grpc": {}})),
            "/containers/0/readinessProbe",
            json!({"periodSeconds": 5, "grpc": {"service": ""}, "successThreshold": 1, "failureThreshold": 3, "timeoutSeconds": 1}),
        ),
        (mounting(json!({"configMap": {"name": "c"}})), "/containers/0/volumeMounts/0/readOnly", json!(true)),
        (mounting(json!({"emptyDir": {}})), "/containers/0/volumeMounts/0/readOnly", json!(null)),
        (
            object("Service", traffic),
            "/traffic",
            json!([{"revisionName": "r", "percent": 100, "latestRevision": false}, {"tag": "new", "percent": 0, "latestRevision": true}]),
        ),
        (object("DomainMapping", json!({})), "/ref/namespace", json!("default")),
    ] {
        assert_eq!(stored(object)["spec"].pointer(pointer).unwrap_or(&Value::Null), &expected, "{pointer}");
    }
}

#[test]
fn unnamed_containers_take_the_next_free_name_and_only_the_serving_one_a_probe() {
    let containers =
        json!([{"image": "a"}, {"image": "b", "name": "user-container-1"}, {"image": "c", "ports": [{}]}]);
    let revision = with_pod(json!({"containers": containers, "initContainers": [{"image": "d"}]}));
    let Declared::Revision(Revision { spec, .. }) = declared(revision) else { unreachable!() };
    let all = spec.containers.iter().chain(&spec.init_containers);
    assert_eq!(
        Vec::from_iter(all.map(|it| (it.name.as_str(), it.readiness_probe.is_some()))),
        [
            ("user-container-0", false),
            ("user-container-1", false),
            ("user-container-2", true),
            ("init-container", false)
        ]
    );
}

#[test]
fn defaults_and_limits_follow_the_settings() {
    let settings = Settings {
        revision_timeout_seconds: 900,
        max_revision_timeout_seconds: 900,
        allow_container_concurrency_zero: false,
        resource_limits: [("cpu".into(), "2".into()), ("memory".into(), "1Gi".into())].into(),
        ..Settings::default()
    };
    let mut revision = with_container(json!({"resources": {"limits": {"cpu": "1"}}}));
    assert_only(&judge(&mut revision, None, &settings).errors, "expected 1 <= 0 <= 1000");
    assert_eq!(revision["spec"]["timeoutSeconds"], 900);
    assert_eq!(
        revision["spec"]["containers"][0]["resources"],
        json!({"limits": {"cpu": "1", "memory": "1Gi"}})
    );
}

#[test]
fn a_manifest_is_left_for_the_server_to_default() {
    let mut service = object("Service", json!({}));
    assert_eq!(admit_manifest(kind_of(&service), &mut service, &Settings::default()).errors, []);
    assert_eq!(service, object("Service", json!({})));
}
