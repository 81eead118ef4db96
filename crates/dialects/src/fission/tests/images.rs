//! Container Functions, and Environments whose images are run.

use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Digest, ImageReference, ObjectRef, Pod, Policy, Program, PullPolicy, Toolchain};

use super::admission::check_table_of;
use super::*;
use crate::kubernetes::{CONFIG_MAPS, Config, Configs, Metadata, PinnedImages, SECRETS};

fn with_images(kind: &str, changes: Value) -> Value {
    let mut spec = match kind {
        "Environment" => json!({"runtime": {"image": "me/env"}, "builder": {"image": "me/builder"}}),
        _ => json!({
            "environment": {"name": ""},
            "package": {"packageref": {"name": ""}},
            "InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "container", "MaxScale": 2}},
            "podspec": {"containers": [{"name": "it", "image": "me/app", "ports": [{"containerPort": 3000}]}]},
        }),
    };
    overlay(&mut spec, changes);
    object(kind, spec)
}

fn pinned(pod: &ImagePod) -> PinnedImages {
    pod.wanted_images().into_iter().map(|it| (it.container, it.image.pinned(Digest::of(b"")))).collect()
}

/// Also checks that it can be stored.
fn lower(version: Version) -> (Pod, Policy) {
    assert_eq!(serde_json::from_value::<Version>(json!(version)).unwrap(), version);
    let config = |resource, data| {
        (ObjectRef::new(resource, "default", "it"), Config::of(resource, &json!({"data": data})))
    };
    let configs =
        [config(SECRETS, json!({"A": "c2VjcmV0"})), config(CONFIG_MAPS, json!({"A": "map", "B": "map"}))];
    let metadata = Metadata::of(FUNCTIONS, &object("Function", json!({})));
    let (target, _) = version.lower(&metadata, &configs.into(), LANGUAGES).unwrap();
    let Program::Pod(pod) = target.workload.unwrap().program.clone() else { panic!("it is no pod") };
    (*pod, target.policy)
}

#[test]
fn what_no_pod_could_run_is_refused() {
    let table = r#"
        Function {"podspec": null} => spec.podspec: is required
        Function {"podspec": {"containers": [{"image": "a"}]}} => spec.podspec.containers[0].ports: needs
        Function {"podspec": {"containers": [{"ports": [{"containerPort": 1}]}]}} => spec.podspec.containers[0].image: is required
        Function {"podspec": {"containers": [{"image": "a", "ports": [{"containerPort": 65536}]}]}} => spec.podspec.containers[0].ports[0].containerPort:
        Function {"podspec": {"containers": [{"name": "a", "image": "a"}, {"name": "b", "image": "b"}]}} => spec.podspec.containers: needs one named "it"
        Function {"podspec": {"containers": "a"}} => spec.podspec.containers: must be a list
        Function {"podspec": {"hostNetwork": true}} => spec.podspec.hostNetwork:
        Function {"podspec": {"initContainers": [{"name": "it", "image": "a"}]}} => spec.podspec.initContainers[0].name: duplicate
        Function {"podspec": {"initContainers": [{"name": "a", "image": "a", "restartPolicy": "Always"}]}} => spec.podspec.initContainers[0].restartPolicy:
        Function {"podspec": {"imagePullSecrets": [{"name": "A/b"}]}} => spec.podspec.imagePullSecrets[0].name:
        Environment {"runtime": {"image": "Me/Env"}} => spec.runtime.image: Failed to parse
        Environment {"runtime": {"container": {"securityContext": {"privileged": true}}}} => spec.runtime.container.securityContext.privileged:
        Environment {"runtime": {"container": {"readinessProbe": {"tcpSocket": {"port": "web"}}}}} => spec.runtime.container.readinessProbe.tcpSocket.port:
        Environment {"runtime": {"container": {"volumeMounts": [{"name": "secrets", "mountPath": "/userfunc"}]}}} => spec.runtime.container.volumeMounts[0].mountPath:
        Environment {"runtime": {"podspec": {"containers": [{"name": "proxy"}]}}} => spec.runtime.podspec.containers[0].image:
        Environment {"runtime": {"podspec": {"volumes": [{"name": "userfunc", "emptyDir": {}}]}}} => spec.runtime.podspec.volumes[0].name: is taken
        Environment {"runtime": {"podspec": {"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}}} => spec.runtime.podspec.volumes[0].hostPath:
        Environment {"builder": {"podspec": {"containers": [{"name": "a", "image": "a"}]}}} => spec.builder.podspec.containers: a build can have no sidecar
    "#;
    check_table_of(with_images, table, |findings| [findings.errors, findings.unknown_fields]);
}

#[test]
fn what_a_pod_does_not_read_is_named() {
    let table = r#"
        Function {"environment": {"name": "it"}} => spec.environment: has no effect
        Function {"secrets": [{"name": "it", "mountPath": "a"}]} => spec.secrets[0].mountPath: has no effect
        Function {"podspec": {"nodeSelector": {"a": "b"}}} => spec.podspec.nodeSelector:
        Function {"podspec": {"containers": [{"image": "a", "ports": [{"containerPort": 1}, {"containerPort": 2}]}]}} => spec.podspec.containers[0].ports: has several
        Environment {"runtime": {"container": {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}}}} => spec.runtime.container.lifecycle:
        Environment {"builder": {"container": {"command": ["/builder"]}}} => spec.builder: its container's command
    "#;
    check_table_of(with_images, table, |findings| [findings.warnings, findings.errors]);
}

#[test]
fn only_an_image_without_a_worker_runs_unless_the_annotation_says_otherwise() {
    for (runtime, annotation, is_run) in [
        (json!({"image": "fission/python-env"}), None, false),
        (json!({"image": "fission/python-env-2.7"}), None, false),
        (json!({"image": "fission/go-env"}), None, true),
        (json!({"image": "fission/python-env", "Container": {"Image": "me/env"}}), None, true),
        (json!({"image": "fission/python-env"}), Some("image"), true),
        (json!({"image": "me/env"}), Some("python"), false),
    ] {
        let mut environment = object("Environment", json!({"runtime": runtime}));
        environment["metadata"]["annotations"] = json!({RUNTIME_ANNOTATION: annotation});
        let environment = read_environment(&mut environment, LANGUAGES, MACHINE).unwrap();
        assert_eq!(environment.runtime_pod.is_some(), is_run, "{runtime} {annotation:?}");
    }
}

#[test]
fn a_container_function_gets_its_secrets_as_variables_and_its_limits_from_both_places() {
    let container = json!({
        "name": "it", "image": "me/app", "args": ["$(A)"], "ports": [{"name": "http-env", "containerPort": 3000}],
        "resources": {"limits": {"cpu": "1"}},
    });
    let mut function = with_images(
        "Function",
        json!({
            "secrets": [{"name": "it"}], "configmaps": [{"name": "it"}],
            "resources": {"limits": {"cpu": "2", "memory": "64Mi"}},
            "podspec": {"containers": [container], "imagePullSecrets": [{}], "terminationGracePeriodSeconds": 7},
        }),
    );
    assert_eq!(judge(&mut function, None), Findings::default());
    let function = Arc::new(read_function(&mut function, MACHINE).unwrap());
    let declared = function.pod.clone().unwrap();
    assert_eq!(declared.pull_secrets("default"), []);
    assert_eq!(declared.wanted_images()[0].policy, Some(PullPolicy::IfNotPresent));

    let (pod, policy) =
        lower(Version { function, environment: None, artifact: None, images: pinned(&declared) });
    let main = pod.serving;
    assert_eq!([&main.env["A"].0, &main.env["B"].0, &main.args[0].0], ["secret", "map", "secret"]);
    assert_eq!(
        (pod.port, main.limits.cpu_millis, main.limits.memory_bytes),
        (3000, Some(1000), Some(64 << 20))
    );
    assert_eq!((policy.max_instances, policy.cpu_target_millis), (2, Some(800)));
    assert_eq!([policy.stop_grace, policy.idle_timeout], [7, 60].map(Duration::from_secs));
}

#[test]
fn overlays_make_up_the_runtime_and_other_names_are_sidecars() {
    let variable = |name, value| json!({"name": name, "value": value});
    let mut environment = with_images(
        "Environment",
        json!({"terminationGracePeriod": 9, "runtime": {
            "container": {"name": "", "args": ["a"], "env": [variable("A", "1"), variable("B", "1")]},
            "podspec": {"containers": [
                {"name": "proxy", "image": "me/proxy", "env": [variable("C", "3")], "resources": {"limits": {"cpu": 1}}},
                {"name": "it", "image": "me/other", "args": ["b"], "env": [variable("B", "2")]},
            ]},
        }}),
    );
    let environment = Arc::new(read_environment(&mut environment, LANGUAGES, MACHINE).unwrap());
    let mut function = object("Function", json!({"env": [variable("A", "$(B)")]}));
    let (pod, policy) = lower(Version {
        function: Arc::new(read_function(&mut function, MACHINE).unwrap()),
        images: pinned(environment.runtime_pod.as_ref().unwrap()),
        environment: Some(environment),
        artifact: Some(Digest::of(b"")),
    });
    let main = pod.serving;
    assert_eq!((main.image.repository(), main.args.len(), main.limits.cpu_millis), ("me/other", 2, None));
    assert_eq!(Vec::from_iter(main.env.iter().map(|(name, it)| format!("{name}={}", it.0))), ["A=2", "B=2"]);
    assert_eq!((pod.sidecars[0].name.as_str(), policy.stop_grace.as_secs()), ("proxy", 9));
}

#[test]
fn a_build_in_an_image_has_its_digest_in_its_key_and_not_its_packages_name() {
    let environment =
        read_environment(&mut with_images("Environment", json!({})), LANGUAGES, MACHINE).unwrap();
    let package = read_package(&mut object("Package", json!({"source": {"literal": "aGk="}}))).unwrap();
    let build = |name, image: &[u8]| {
        let images =
            [("builder".to_owned(), ImageReference::parse("me/builder").unwrap().pinned(Digest::of(image)))];
        let name = ObjectRef::new(PACKAGES, "default", name);
        package
            .build(&name, Digest::of(b""), &environment, &images.into(), &Configs::new(), LANGUAGES)
            .unwrap()
    };
    assert!(matches!(build("a", b"1").toolchain, Toolchain::Image(_)));
    assert_eq!(build("a", b"1").command, ["/build"]);
    assert_eq!(build("a", b"1").key(""), build("b", b"1").key(""));
    assert_ne!(build("a", b"1").key(""), build("a", b"2").key(""));
}
