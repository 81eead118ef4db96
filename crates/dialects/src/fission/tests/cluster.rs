//! What Fission's objects may have on a cluster, and the pods that they become there.

use std::sync::Arc;

use hearth_model::{Digest, ObjectRef, Program, Template, Workload};

use super::*;
use crate::Cluster;
use crate::kubernetes::{Config, Configs, Metadata, PinnedImages, SECRETS};

fn cluster() -> Place {
    Place::cluster(Cluster::default())
}

fn judge_at(place: &Place, kind: &str, changes: Value) -> Findings {
    let info = KINDS.iter().find(|it| it.kind == kind).unwrap();
    crate::admit(info, &mut object(kind, changes), None, LANGUAGES, place)
}

fn environment(changes: Value) -> Environment {
    read_environment(&mut object("Environment", changes), LANGUAGES, &cluster()).unwrap()
}

fn configs(password: &str) -> Configs {
    let secret = Config::of(SECRETS, &json!({"data": {"password": password}}));
    [(ObjectRef::new(SECRETS, "default", "db"), secret)].into()
}

fn name() -> ObjectRef {
    ObjectRef::new(ENVIRONMENTS, "default", "it")
}

/// By way of the form in which a version is stored.
fn lower(mut function: Value, environment: Option<Environment>, configs: &Configs) -> Arc<Workload> {
    let read = Arc::new(read_function(&mut function, &cluster()).unwrap());
    let pod = read.pod.as_ref().or_else(|| environment.as_ref()?.runtime_pod.as_ref());
    let images = pod.iter().flat_map(|it| it.wanted_images()).map(|it| (it.container, it.image)).collect();
    let (environment, artifact) = environment.map(|it| (Arc::new(it), Digest::of(b""))).unzip();
    let version = Version { function: read, environment, artifact, images };
    assert_eq!(serde_json::from_value::<Version>(json!(version)).unwrap(), version);
    version.lower(&Metadata::of(FUNCTIONS, &function), configs, LANGUAGES).unwrap().0.workload.unwrap()
}

fn template(function: Value, of_environment: Value) -> Template {
    let workload = lower(object("Function", function), Some(environment(of_environment)), &configs("YQ=="));
    *workload.template.clone().unwrap()
}

fn password() -> Value {
    json!([{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}])
}

#[test]
fn what_reaches_the_node_is_refused_unless_the_operator_allows_it() {
    let allowing = Place::cluster(Cluster { allows_host_access: true, ..Cluster::default() });
    let sidecar = |fields: Value| {
        let mut container = json!({"name": "side", "image": "side"});
        overlay(&mut container, fields);
        json!({"containers": [container]})
    };
    for (pod, field) in [
        (json!({"HostNetwork": true}), "hostNetwork"),
        (json!({"shareProcessNamespace": true}), "shareProcessNamespace"),
        (json!({"volumes": [{"name": "v", "hostPath": {"path": "/srv"}}]}), "volumes[0].hostPath"),
        (json!({"securityContext": {"seccompProfile": {"type": "Unconfined"}}}), "seccompProfile.type"),
        (
            json!({"initContainers": [{"name": "i", "image": "i", "securityContext": {"privileged": true}}]}),
            "privileged",
        ),
        (sidecar(json!({"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}})), "add[0]"),
        (sidecar(json!({"ports": [{"containerPort": 80, "hostPort": 80}]})), "hostPort"),
    ] {
        for part in ["runtime", "builder"] {
            let changes = json!({part: {"image": "fission/python-env", "podspec": pod}});
            let errors = judge_at(&cluster(), "Environment", changes.clone()).errors;
            assert!(matches!(&errors[..], [it] if it.field.ends_with(field)), "{changes}: {errors:?}");
            assert_eq!(judge_at(&allowing, "Environment", changes), Findings::default());
        }
    }
    for (runtime, said) in [
        (json!({"container": {"securityContext": {"privileged": true}}}), "reaches the node"),
        (json!({"container": {"ports": [{"containerPort": 8012}]}}), "agent listens there"),
        (json!({"podspec": sidecar(json!({"name": "hearth-agent"}))}), "hearth keeps such names"),
        (json!({"podspec": {"restartPolicy": "Never"}}), "must be Always"),
    ] {
        let errors = judge_at(&cluster(), "Environment", json!({"runtime": runtime})).errors;
        assert!(matches!(&errors[..], [it] if it.message.contains(said)), "{errors:?}");
    }
}

#[test]
fn a_pool_has_every_field_of_the_pod_with_the_overlays_merged() {
    let own = json!({
        "nodeSelector": {"disk": "ssd"},
        "serviceAccountName": "reader",
        "volumes": [{"name": "data", "nfs": {"server": "files", "path": "/"}}],
    });
    let mut pod = json!({"containers": [
        {"name": "side", "image": "side", "resources": {}},
        {"name": "it", "env": [{"name": "A", "value": "pod"}], "resources": {"limits": {"cpu": "0", "example.com/gpu": 1}}},
    ]});
    overlay(&mut pod, own.clone());
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    let changes = json!({
        "runtime": {"container": {"name": "", "env": [{"name": "A", "value": "container"}], "volumeMounts": mounts}, "podspec": pod},
        "resources": {"limits": {"cpu": "1", "memory": "128Mi"}},
        "imagepullsecret": "login",
        "terminationGracePeriod": 7,
    });
    assert_eq!(judge_at(&cluster(), "Environment", changes.clone()), Findings::default());

    let pool = pool(&name(), &environment(changes), &Configs::new(), LANGUAGES).unwrap();
    let template = pool.template.unwrap();
    let main = json!({
        "name": "it",
        "image": "fission/python-env",
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": "A", "value": "pod"}],
        "volumeMounts": mounts,
        "resources": {"limits": {"cpu": "1", "memory": "128Mi", "example.com/gpu": 1}},
    });
    let mut expected = json!({
        "containers": [main, {"name": "side", "image": "side", "resources": {}}],
        "imagePullSecrets": [{"name": "login"}],
        "terminationGracePeriodSeconds": 7,
    });
    overlay(&mut expected, own);
    assert_eq!(template.spec, expected);
    assert_eq!((&*template.stem, &*template.labels["managed"], pool.volumes), ("poolmgr-it", "true", vec![]));
}

#[test]
fn a_worker_is_not_told_what_only_the_kubelet_knows_and_runs_no_server_of_the_image() {
    let env = json!([
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        {"name": "URL", "value": "http://$(IP)"},
        {"name": "PLAIN", "value": "1"},
    ]);
    let changes =
        json!({"runtime": {"container": {"env": env, "livenessProbe": {"tcpSocket": {"port": 8888}}}}});
    let warnings = judge_at(&cluster(), "Environment", changes.clone()).warnings;
    assert!(
        matches!(&warnings[..], [it] if it.message.contains("livenessProbe has no effect")),
        "{warnings:?}"
    );

    let workload = lower(object("Function", json!({})), Some(environment(changes)), &Configs::new());
    assert_eq!(Vec::from_iter(workload.env.keys()), ["PLAIN"]);
    let main = &workload.template.as_ref().unwrap().spec["containers"][0];
    assert_eq!((&main["env"], &main["livenessProbe"]), (&env, &Value::Null));
}

#[test]
fn a_function_is_pooled_only_where_a_pod_of_the_pool_would_be_the_same() {
    let (worker, own_image) = (json!({}), json!({"runtime": {"image": "me/env"}}));
    let newdeploy =
        json!({"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", "MaxScale": 1}}});
    for (function, environment, is_pooled) in [
        (json!({"resources": {"limits": {"cpu": "0"}}, "env": password()}), &worker, true),
        (json!({"secrets": [{"name": "db"}]}), &own_image, true),
        (json!({"env": password()}), &own_image, false),
        (json!({"resources": {"limits": {"memory": "64Mi"}}}), &worker, false),
        (json!({"environment": {"namespace": "other"}}), &worker, false),
        (newdeploy, &worker, false),
    ] {
        assert_eq!(template(function.clone(), environment.clone()).is_pooled, is_pooled, "{function}");
    }
    let of_pool = environment(own_image.clone()).pods.unwrap().runtime;
    assert_eq!(template(json!({}), own_image).spec, of_pool);
}

#[test]
fn a_template_shows_no_secret_and_outlasts_what_tools_write() {
    let mut function = object("Function", json!({"env": password()}));
    let lowered = |function: &Value, password| {
        lower(function.clone(), Some(environment(json!({}))), &configs(password))
    };
    let first = lowered(&function, "aHVudGVyMg==");
    assert_eq!(first.env["PASSWORD"].0, "hunter2");
    let changed = lowered(&function, "b3RoZXI=");
    assert_eq!(first.template, changed.template);
    assert_ne!(first.id(), changed.id());

    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "{}", PAUSE_ANNOTATION: "false"});
    let metadata = json!({"resourceVersion": "8", "generation": 3, "annotations": annotations});
    overlay(&mut function, json!({"metadata": metadata, "spec": {"functionTimeout": 5}, "status": {}}));
    assert_eq!(lowered(&function, "aHVudGVyMg==").id(), first.id());
}

#[test]
fn a_container_function_has_its_own_pod_and_an_autoscaler_where_fission_s_would_do() {
    let probe = json!({"httpGet": {"path": "/up", "port": "web"}});
    let container = json!({"name": "it", "image": "me/app", "ports": [{"name": "web", "containerPort": 3000}], "readinessProbe": probe});
    let changes = |min_scale| {
        let strategy = json!({"ExecutorType": "container", "MinScale": min_scale, "MaxScale": 4, "TargetCPUPercent": 50});
        json!({
            "environment": {"name": ""},
            "package": {"packageref": {"name": ""}},
            "InvokeStrategy": {"ExecutionStrategy": strategy},
            "secrets": [{"name": "db"}],
            "podspec": {"containers": [container], "imagePullSecrets": [{}]},
        })
    };
    let template = |min_scale| {
        lower(object("Function", changes(min_scale)), None, &configs("YQ==")).template.clone().unwrap()
    };
    let Template { spec, autoscaler, stem, .. } = *template(2);
    assert_eq!(spec["containers"][0]["envFrom"][0]["secretRef"]["name"], "db");
    assert_eq!(spec["containers"][0]["readinessProbe"]["httpGet"]["port"], 3000);
    assert_eq!(
        (&spec["imagePullSecrets"], &spec["automountServiceAccountToken"]),
        (&json!([]), &json!(false))
    );
    let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}});
    let expected =
        json!({"minReplicas": 2, "maxReplicas": 4, "metrics": [{"type": "Resource", "resource": cpu}]});
    assert_eq!((autoscaler, &*stem), (Some(expected), "container-it"));

    assert_eq!(template(0).autoscaler, None);
    assert_eq!(judge_at(&cluster(), "Function", changes(0)).warnings.len(), 1);
}

#[test]
fn the_builder_s_image_says_who_builds_and_is_in_the_key() {
    let with_builder = |image| environment(json!({"builder": {"image": image}}));
    let [official, newer, own] =
        ["fission/python-builder", "fission/python-builder:2", "me/builder"].map(with_builder);
    let [by_hearth, by_image] = [&official, &own].map(|it| builder_pool(&name(), it, LANGUAGES).unwrap());
    assert!(by_hearth.runtime.is_some() && by_image.runtime.is_none());
    assert_eq!(by_image.template.spec["containers"][0]["command"], json!(["/builder", "/packages"]));
    let labels = json!({"envName": "it", "envNamespace": "default", "owner": "buildermgr"});
    assert_eq!(json!(by_hearth.template.labels), labels);
    assert_ne!(official.builder_toolchain(), newer.builder_toolchain());
    assert_eq!(builder_pool(&name(), &environment(json!({})), LANGUAGES), None);

    let package = read_package(&mut object("Package", json!({"source": {"literal": "aGk="}}))).unwrap();
    let at = ObjectRef::new(PACKAGES, "default", "code");
    let build =
        package.build(&at, Digest::of(b""), &official, &PinnedImages::new(), &Configs::new(), LANGUAGES);
    assert_eq!(build.unwrap().pool, Some(by_hearth.name));
}

#[test]
fn an_image_that_is_too_old_for_the_worker_runs_its_own_server() {
    for (image, has_worker) in [
        ("python-env-2.7", false),
        ("python-env-3.9", false),
        ("python-env-3.10", true),
        ("python-env-3", true),
    ] {
        let environment = environment(json!({"runtime": {"image": format!("fission/{image}")}}));
        let workload = lower(object("Function", json!({})), Some(environment), &Configs::new());
        assert_eq!(matches!(workload.program, Program::Handler(_)), has_worker, "{image}");
    }
}

#[test]
fn only_with_istio_does_outside_access_keep_a_pod_out_of_the_mesh() {
    for (uses_istio, is_allowed) in [(true, true), (true, false), (false, true)] {
        let place = Place::cluster(Cluster { uses_istio, ..Cluster::default() });
        let mut given = object("Environment", json!({"allowAccessToExternalNetwork": is_allowed}));
        let environment = read_environment(&mut given, LANGUAGES, &place).unwrap();
        let template = pool(&name(), &environment, &Configs::new(), LANGUAGES).unwrap().template.unwrap();
        let injection = template.annotations.get("sidecar.istio.io/inject").map(String::as_str);
        assert_eq!(injection, (uses_istio && is_allowed).then_some("false"));
    }
}

#[test]
fn an_ingress_passes_on_all_that_the_route_may_match() {
    let addresses = |changes| {
        let mut trigger = object("HTTPTrigger", changes);
        let read = read_trigger(&mut trigger, &cluster()).unwrap();
        trigger_addresses(&Metadata::of(HTTP_TRIGGERS, &trigger), &read, &Cluster::default())
    };
    assert_eq!(addresses(json!({})), []);
    for (mut changes, path, sort) in [
        (json!({"ingressconfig": {"path": "/it", "host": "*"}}), "/it", "ImplementationSpecific"),
        (json!({"relativeurl": "/a/b{id}/c"}), "/a/", "Prefix"),
        (json!({"prefix": "/a"}), "/a", "Prefix"),
        (json!({"ingressconfig": {"path": "/(.*)"}}), "/(.*)", "ImplementationSpecific"),
    ] {
        changes["createingress"] = true.into();
        let [service, ingress] = &addresses(changes)[..] else { panic!("not two addresses") };
        let backend = json!({"service": {"name": service.name.name, "port": {"number": 80}}});
        let rules = json!([{"http": {"paths": [{"path": path, "pathType": sort, "backend": backend}]}}]);
        assert_eq!(ingress.manifest["spec"], json!({"rules": rules}));
    }
    let guarded = |is_made| json!({"createingress": is_made, "ingressconfig": {"annotations": {"nginx/auth-url": "x"}}});
    let [with, without] = [true, false].map(|it| judge_at(&cluster(), "HTTPTrigger", guarded(it)));
    assert_eq!((with.errors.len(), with.warnings.len(), without.errors.len()), (0, 1, 1));
}
