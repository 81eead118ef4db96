use std::sync::Arc;

use hearth_model::{
    Digest, Limits, Methods, ObjectRef, PathMatch, PathRewrite, Target, Visibility, Workload,
};
use http::Method;

use super::*;
use crate::kubernetes::{CONFIG_MAPS, Config, Configs, Metadata, SECRETS};
use crate::status::Verdict;

fn configs() -> Configs {
    let secret = json!({"data": {"user": "YWRtaW4="}});
    let map = json!({"data": {"mode": "fast"}, "binaryData": {"logo": "/w=="}});
    let key = json!({"data": {"der": "/w=="}});
    [(SECRETS, "db", secret), (CONFIG_MAPS, "app", map), (SECRETS, "key", key)]
        .map(|(resource, name, object)| {
            (ObjectRef::new(resource, "default", name), Config::of(resource, &object))
        })
        .into()
}

fn lower(environment: Value, function: Value) -> Result<Target, Verdict> {
    let mut function = object("Function", function);
    let version = Version {
        function: Arc::new(read_function(&mut function, MACHINE).unwrap()),
        environment: Some(Arc::new(
            read_environment(&mut object("Environment", environment), LANGUAGES, MACHINE).unwrap(),
        )),
        artifact: Some(Digest::of(b"")),
        images: Default::default(),
    };
    assert_eq!(serde_json::from_value::<Version>(json!(version)).unwrap(), version);
    version.lower(&Metadata::of(FUNCTIONS, &function), &configs(), LANGUAGES).map(|(target, _)| target)
}

fn workload(environment: Value, function: Value) -> Arc<Workload> {
    lower(environment, function).unwrap().workload.unwrap()
}

#[test]
fn settings_become_the_policy_and_restart_nothing() {
    let start = json!({"ExecutionStrategy": {"SpecializationTimeout": 7}});
    let plain = workload(json!({}), json!({})).id();
    for (function, expected) in [
        (json!({}), (500, 1, false, 0, [120, 120, 60, 60])),
        (
            json!({"concurrency": 2, "requestsPerPod": 3, "retainPods": 4}),
            (2, 3, false, 4, [120, 120, 60, 60]),
        ),
        (
            json!({"idletimeout": 0, "functionTimeout": 5, "InvokeStrategy": start}),
            (500, 1, false, 0, [0, 7, 5, 5]),
        ),
        (
            json!({"onceOnly": true, "requestsPerPod": 3, "retainPods": 4}),
            (500, 1, true, 0, [120, 120, 60, 60]),
        ),
        (
            json!({"concurrency": u64::MAX, "idletimeout": u64::MAX}),
            (65_535, 1, false, 0, [31_536_000, 120, 60, 60]),
        ),
    ] {
        let Target { policy: it, workload, .. } = lower(json!({}), function).unwrap();
        let seconds =
            [it.idle_timeout, it.start_timeout, it.queue_timeout, it.request_timeout].map(|it| it.as_secs());
        assert_eq!(
            (it.max_instances, it.requests_per_instance, it.single_use, it.retained_instances, seconds),
            expected
        );
        assert_eq!(workload.unwrap().id(), plain);
    }
}

#[test]
fn streaming_is_on_when_it_is_present_and_restarts_nothing() {
    for (streaming, expected) in [
        (json!(null), None),
        (json!({}), Some((60, None))),
        (json!({"protocol": "sse", "maxDurationSeconds": 5}), Some((60, Some(5)))),
        (json!({"idleTimeoutSeconds": 7, "maxDurationSeconds": 7}), Some((7, Some(7)))),
    ] {
        let target = lower(json!({}), json!({"streaming": streaming})).unwrap();
        let limits = target.policy.streaming;
        let seconds = limits.map(|it| (it.idle_timeout.as_secs(), it.max_duration.map(|it| it.as_secs())));
        assert_eq!(seconds, expected);
        assert_eq!(target.workload.unwrap().id(), workload(json!({}), json!({})).id());
    }
}

#[test]
fn newdeploy_scales_between_its_bounds_towards_a_share_of_the_requested_cpu() {
    let cpu = |target| json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]);
    for (strategy, resources, expected) in [
        (json!({"MinScale": 1, "MaxScale": 1, "TargetCPUPercent": 80}), json!({}), (1, 1, None)),
        (json!({"MaxScale": 5}), json!({}), (0, 5, Some(800))),
        (
            json!({"MaxScale": 5, "TargetCPUPercent": 50}),
            json!({"limits": {"cpu": "200m"}}),
            (0, 5, Some(100)),
        ),
        (
            json!({"MinScale": 2, "MaxScale": 5, "hpaMetrics": cpu(json!({"averageUtilization": 150}))}),
            json!({"limits": {"cpu": 1}, "requests": {"cpu": "100m"}}),
            (2, 5, Some(150)),
        ),
        (
            json!({"MaxScale": 5, "TargetCPUPercent": 50, "hpaMetrics": cpu(json!({"averageValue": "30m"}))}),
            json!({}),
            (0, 5, Some(30)),
        ),
    ] {
        let mut function = json!({"resources": resources, "InvokeStrategy": {"ExecutionStrategy": strategy}});
        function["InvokeStrategy"]["ExecutionStrategy"]["ExecutorType"] = "newdeploy".into();
        let it = lower(json!({}), function).unwrap().policy;
        assert_eq!((it.min_instances, it.max_instances, it.cpu_target_millis), expected);
    }
}

#[test]
fn newdeploy_limits_requests_only_where_that_is_not_the_clis_default() {
    let limit = |mut function: Value| {
        function["InvokeStrategy"] =
            json!({"ExecutionStrategy": {"ExecutorType": "newdeploy", "MaxScale": 1}});
        lower(json!({}), function).unwrap().policy.requests_per_instance
    };
    assert_eq!(limit(json!({})), 65_535);
    assert_eq!(limit(json!({"requestsPerPod": 1, "concurrency": 500})), 65_535);
    assert_eq!(limit(json!({"requestsPerPod": 1})), 1);
    assert_eq!(limit(json!({"requestsPerPod": 2, "concurrency": 500})), 2);
}

#[test]
fn the_environment_decides_where_the_code_goes_and_how_large_the_pool_is() {
    for (environment, expected) in [
        (json!({"version": 1}), ("/userfunc/user", "", true, 3)),
        (
            json!({"version": 2, "poolsize": 9, "keeparchive": true}),
            ("/userfunc/deployarchive", "a.b", false, 3),
        ),
        (json!({"version": 3}), ("/userfunc/deployarchive", "a.b", true, 0)),
        (json!({"version": 3, "poolsize": 9}), ("/userfunc/deployarchive", "a.b", true, 9)),
    ] {
        let workload = workload(environment.clone(), json!({"package": {"functionName": "a.b"}}));
        let it = workload.program.handler().unwrap();
        let environment =
            read_environment(&mut object("Environment", environment), LANGUAGES, MACHINE).unwrap();
        let pool = pool(it.pool.as_ref().unwrap(), &environment, &configs(), LANGUAGES).unwrap();
        assert_eq!((it.code.path.as_str(), it.entrypoint.as_str(), it.code.unpack, pool.size), expected);
    }
}

#[test]
fn resources_are_overridden_one_by_one() {
    let environment = json!({
        "resources": {"limits": {"cpu": 2, "memory": "1Gi"}, "requests": {"cpu": "100m"}},
        "runtime": {"podspec": {"containers": [{"name": "it", "resources": {"limits": {"cpu": 0.5}}}]}},
    });
    let limits =
        workload(environment, json!({"resources": {"limits": {"cpu": "0", "memory": "64Mi"}}})).limits;
    assert_eq!(
        limits,
        Limits { memory_bytes: Some(64 << 20), cpu_millis: Some(500), cpu_request_millis: Some(100) }
    );
}

#[test]
fn variables_follow_kubernetes_rules_and_the_functions_own_win() {
    let environment = json!({"runtime": {"container": {
        "envFrom": [{"configMapRef": {"name": "app"}}],
        "env": [{"name": "LEVEL", "value": "shared"}, {"name": "BASE", "value": "$(mode)"}],
    }}});
    let function = json!({
        "envFrom": [{"prefix": "DB_", "secretRef": {"name": "db"}}, {"secretRef": {"name": "no", "optional": true}}],
        "env": [
            {"name": "LEVEL", "value": "own"},
            {"name": "TEXT", "value": "$(DB_user) $$(LEVEL) $(USER) $x $( $"},
            {"name": "USER", "valueFrom": {"secretKeyRef": {"name": "db", "key": "user"}}},
            {"name": "MAYBE", "valueFrom": {"configMapKeyRef": {"name": "app", "key": "no", "optional": true}}},
            {"name": "WHO", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "WHERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        ],
    });
    let expected = json!({
        "mode": "fast", "BASE": "fast", "DB_user": "admin", "LEVEL": "own", "USER": "admin", "WHO": "it",
        "WHERE": "default", "TEXT": "admin $(LEVEL) $(USER) $x $( $",
    });
    assert_eq!(json!(workload(environment, function).env), expected);
}

#[test]
fn each_key_becomes_a_file() {
    let secrets = json!([{"name": "db"}, {"name": "db"}, {"name": "db", "mountPath": "x/"}, {"name": "db", "mountPath": "/configs/y"}]);
    let workload = workload(json!({}), json!({"secrets": secrets, "configmaps": [{"name": "app"}]}));
    let files: Vec<_> = workload.files.iter().map(|file| (file.path.as_str(), &file.content.0[..])).collect();
    let expected: [(&str, &[u8]); 5] = [
        ("/configs/default/app/logo", b"\xff"),
        ("/configs/default/app/mode", b"fast"),
        ("/configs/y/user", b"admin"),
        ("/secrets/default/db/user", b"admin"),
        ("/secrets/x/user", b"admin"),
    ];
    assert_eq!(files, expected);
}

#[test]
fn what_cannot_be_resolved_is_named() {
    let key =
        |key| json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": key}}}]});
    let shared_secret = json!({"runtime": {"container": {"envFrom": [{"secretRef": {"name": "db"}}]}}});
    let nested = json!([{"name": "db", "mountPath": "a"}, {"name": "key", "mountPath": "a/user"}]);
    let doubling = vec![json!({"name": "A", "value": "$(A)$(A)"}); 64];
    for (environment, function, expected) in [
        (json!({}), json!({"secrets": [{"name": "no"}]}), "Secret default/no does not exist"),
        (json!({}), key("pem"), "Secret default/key has no key \"pem\""),
        (json!({}), key("der"), "key \"der\" of Secret default/key is not text"),
        (json!({}), json!({"secrets": nested}), "two mounts both need /secrets/a/user"),
        (json!({}), json!({"env": doubling}), "the variables pass 512 KiB at A"),
        (
            shared_secret,
            json!({"environment": {"namespace": "ops"}}),
            "Environment ops/it reads Secret ops/db",
        ),
    ] {
        let message = lower(environment, function).unwrap_err().message;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_trigger_becomes_a_public_route() {
    for (changes, expected) in [
        (json!({}), (false, "/it", PathRewrite::StripMatched)),
        (json!({"prefix": "/a"}), (true, "/a", PathRewrite::StripMatched)),
        (json!({"prefix": "/a/", "keepPrefix": true}), (true, "/a/", PathRewrite::Keep)),
    ] {
        let mut trigger = object("HTTPTrigger", changes);
        overlay(
            &mut trigger["spec"],
            json!({"methods": ["GET", "PUT", "GET"], "method": "POST", "host": "A.example"}),
        );
        let route = trigger_route(
            &Metadata::of(HTTP_TRIGGERS, &trigger),
            &read_trigger(&mut trigger, MACHINE).unwrap(),
        );
        let is_prefix = matches!(route.path, PathMatch::Prefix(_));
        assert_eq!((is_prefix, route.path.template().as_str(), route.rewrite), expected);
        assert_eq!(route.methods, Methods::Only(vec![Method::GET, Method::PUT, Method::POST]));
        assert_eq!((route.visibility, route.host.as_deref()), (Visibility::Public, Some("a.example")));
    }
}

#[test]
fn a_function_has_a_private_route_and_headers_that_name_it() {
    let route = invocation_route(&Metadata::of(FUNCTIONS, &object("Function", json!({})))).unwrap();
    assert_eq!(
        (route.visibility, route.path.template().as_str()),
        (Visibility::Private, "/fission-function/it")
    );
    assert_eq!(invocation_path("shop", "cart"), "/fission-function/shop/cart");
    let headers = lower(json!({}), json!({})).unwrap().request_headers;
    assert_eq!(headers.iter().map(|(_, value)| value).collect::<Vec<_>>(), ["u", "it", "default", "7"]);
}
