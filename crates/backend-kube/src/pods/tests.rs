use hearth_model::Runtime;
use serde_json::json;

use super::names::{AGENT, DEPLOYMENT};
use super::*;
use crate::AgentSettings;

pub fn template(image: &str) -> Template {
    Template {
        stem: "app".into(),
        owner_reference: json!({"kind": "Function", "name": "app", "uid": "1"}),
        spec: json!({"containers": [{"name": "main", "image": image}]}),
        main: "main".into(),
        ..Template::default()
    }
}

pub fn python() -> Runtime {
    Runtime { language: "python".into(), version: None }
}

fn name() -> DeploymentName {
    DeploymentName::new(&"team".into(), "app", Digest::of(b""))
}

fn pod(template: Template, post: Post, uses_istio: bool) -> Value {
    let agent = AgentSettings { image: "hearth:1".into(), ..AgentSettings::default() };
    let settings = Settings { agent, uses_istio, ..Settings::default() };
    let blueprint = Blueprint::new(template, post);
    let deployment =
        manifests::deployment(&name(), &blueprint, 1, &Site { settings: &settings, authority: "" });
    deployment.unwrap()["spec"]["template"].take()
}

#[test]
fn any_stem_makes_a_name_that_leaves_room_for_its_pods() {
    let named = |stem: &str| DeploymentName::new(&"team".into(), stem, Digest::of(b"")).name;
    assert_eq!(&*named("my.App"), "my-app-e3b0c44298");
    assert_eq!(named(&"a".repeat(73)).len() + "-0123456789-abcde".len(), 63);
    assert!(!named(&"a-".repeat(40)).contains("--"));
}

#[test]
fn a_plain_container_gets_an_agent_and_a_drain_but_nothing_that_slows_its_start() {
    let spec = &pod(template("app:1"), Post::Proxy, false)["spec"];
    let [main, agent] = &spec["containers"].as_array().unwrap()[..] else { panic!() };
    assert_eq!([spec.get("volumes"), spec.get("initContainers")], [None, None]);
    assert_eq!(spec["automountServiceAccountToken"], false);
    assert_eq!(main["lifecycle"]["preStop"]["httpGet"]["path"], "/wait-for-drain");
    assert_eq!([&agent["name"], &agent["image"]], [AGENT, "hearth:1"]);
    assert!(agent.to_string().contains("secretKeyRef") && !main.to_string().contains("secretKeyRef"));
}

#[test]
fn a_service_account_s_token_is_kept_from_the_agent() {
    let mut template = template("app:1");
    template.spec["automountServiceAccountToken"] = true.into();
    let containers = &pod(template, Post::Proxy, false)["spec"]["containers"];
    assert_eq!(containers[0].get("volumeMounts"), None);
    assert_eq!(
        containers[1]["volumeMounts"][0]["mountPath"],
        "/var/run/secrets/kubernetes.io/serviceaccount"
    );
}

#[test]
fn a_runtime_may_write_only_beside_its_code_and_keeps_its_own_mounts() {
    let mut template = template("env:1");
    template.spec["containers"][0]["volumeMounts"] = json!([{"name": "mine", "mountPath": "/configs"}]);
    let spec = &pod(template, Post::Server { port: 8888 }, false)["spec"];
    let mounts = spec["containers"][0]["volumeMounts"].as_array().unwrap().iter();
    let mounts: Vec<_> = mounts.map(|it| (it["name"].as_str().unwrap(), it["readOnly"] == true)).collect();
    assert_eq!(mounts, [("mine", false), ("userfunc", false), ("secrets", true), ("podinfo", true)]);
}

#[test]
fn istio_is_injected_unless_the_pod_declines_and_a_label_cannot_take_the_selector() {
    const INJECT: &str = "sidecar.istio.io/inject";
    let labels = |template, uses_istio| pod(template, Post::Proxy, uses_istio)["metadata"]["labels"].take();
    assert_eq!(labels(template("a"), false).get(INJECT), None);
    assert_eq!(labels(template("a"), true)[INJECT], "true");
    let mut declining = template("a");
    declining.annotations.insert(INJECT.into(), "false".into());
    declining.labels.insert(DEPLOYMENT.into(), "another".into());
    let labels = labels(declining, true);
    assert_eq!([&labels[INJECT], &labels[DEPLOYMENT]], ["false", &*name().name]);
}

#[test]
fn a_worker_fits_its_pool_whatever_its_variables_but_not_with_another_image() {
    let (pool, post) = (ObjectRef::new("environments", "team", "python"), Post::Worker(python()));
    let mut function = template("python:1");
    function.spec["containers"][0]["env"] = json!([{"name": "A", "value": "1"}]);
    assert_eq!(fit(&pool, &function, &post), fit(&pool, &template("python:1"), &post));
    assert_ne!(fit(&pool, &function, &post), fit(&pool, &template("python:2"), &post));
}
