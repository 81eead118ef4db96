//! The pods of Environments and Functions on a cluster, where every image is run and every field counts.

use hearth_model::Language;
use serde_json::{Value, json};

use super::executor::EXECUTION;
use super::metadata;
use super::pod::Main;
use crate::fission::images::is_official_builder;
use crate::fission::kinds::builder::CONTAINER_NAME;
use crate::fission::kinds::cluster::{EnvironmentPods, FunctionPods, GRACE_SECONDS, RUNTIME_PORT};
use crate::fission::kinds::function::MAX_COUNT;
use crate::fission::{Environment, Function};
use crate::kubernetes::cluster::main_container::{give_to_worker, warn_of_hooks};
use crate::kubernetes::cluster::pod_spec::{self, amounts, items, overlay};
use crate::kubernetes::cluster::{Marks, check};
use crate::kubernetes::pod::{Container, PodSpec};
use crate::kubernetes::variables;
use crate::review::Review;
use crate::shape::Shape;

const ISTIO_INJECTION: &str = "sidecar.istio.io/inject";
/// Starts the server in a builder image of Fission's sort.
const BUILDER_COMMAND: [&str; 2] = ["/builder", "/packages"];
const BUILDER_GRACE_SECONDS: u64 = 30;

/// `environment` was read as if both of its images ran as they are.
pub(super) fn place_environment(
    environment: &mut Environment,
    object: &Value,
    has_worker: bool,
    languages: &[Language],
    review: &mut Review,
) {
    let (given, spec) = (&object["spec"], &mut environment.spec);
    let finished = |mut pod: Value, grace_seconds| {
        overlay(&mut pod, &json!({"imagePullSecrets": [{"name": given["imagepullsecret"]}]}));
        pod_spec::finish(&mut pod, RUNTIME_PORT, grace_seconds);
        pod
    };
    let main = Main { name: metadata(object, "name"), image: &spec.runtime.image, volumes: &[] };
    let grace = given["terminationGracePeriod"].as_u64().filter(|seconds| *seconds > 0);
    let runtime = merged(&main, &given["runtime"], &given["resources"]);
    let mut runtime = finished(runtime, grace.unwrap_or(GRACE_SECONDS));
    let main = Main { name: CONTAINER_NAME, image: &spec.builder.image, volumes: &[] };
    let builder = environment.builder_pod.as_ref().map(|_| merged(&main, &given["builder"], &Value::Null));
    let mut builder = builder.map(|pod| finished(pod, BUILDER_GRACE_SECONDS));
    warn_of_hooks(&runtime, "spec.runtime", review);

    if has_worker {
        environment.runtime_pod = None;
        give_to_worker(&mut runtime, "spec.runtime", review);
        leave_to_kubelet(&mut spec.runtime.container, &mut spec.runtime.podspec);
        let is_official = |pod: &&mut Value| {
            pod["containers"][0]["image"].as_str().is_some_and(|image| is_official_builder(image, languages))
        };
        if let Some(pod) = builder.as_mut().filter(is_official) {
            environment.builder_pod = None;
            give_to_worker(pod, "spec.builder", review);
            leave_to_kubelet(&mut spec.builder.container, &mut spec.builder.podspec);
        }
    }
    if let Some(pod) = builder.as_mut().filter(|_| environment.builder_pod.is_some())
        && !Shape::Any.is_set(&pod["containers"][0]["command"])
    {
        pod["containers"][0]["command"] = json!(BUILDER_COMMAND);
    }
    check::check_annotations(object, "", review);
    let mut marks = Marks::of(object);
    if given["allowAccessToExternalNetwork"] == true
        && review.place.as_cluster().is_some_and(|it| it.uses_istio)
    {
        marks.annotations.insert(ISTIO_INJECTION.to_owned(), "false".to_owned());
    }
    let uid = metadata(object, "uid").to_owned();
    environment.pods = Some(EnvironmentPods { uid, marks, runtime, builder });
}

pub(super) fn function_pods(function: &Function, object: &Value, review: &mut Review) -> FunctionPods {
    let given = &object["spec"];
    let spec = function.pod.as_ref().and_then(|pod| pod.containers.first()).map(|main| {
        let pod = merged(&Main { name: &main.name, image: "", volumes: &[] }, given, &given["resources"]);
        warn_of_hooks(&pod, "spec.podspec", review);
        pod
    });
    check::check_annotations(object, "", review);
    FunctionPods {
        marks: Marks::of(object),
        resources: amounts(&given["resources"]),
        spec,
        autoscaler: autoscaler(function, &given["InvokeStrategy"]["ExecutionStrategy"], review),
    }
}

/// The `podspec` of `parent`, with the main container first and `resources` beneath its overlays.
fn merged(main: &Main, parent: &Value, resources: &Value) -> Value {
    let mut container = main.overlaid(parent);
    let own = amounts(&container["resources"]);
    container["resources"] = amounts(resources);
    overlay(&mut container["resources"], &own);
    let mut pod = if parent["podspec"].is_object() { parent["podspec"].clone() } else { json!({}) };
    let sidecars =
        items(&pod["containers"]).filter(|it| !main.is_named(it["name"].as_str().unwrap_or_default()));
    pod["containers"] = [container].into_iter().chain(sidecars.cloned()).collect();
    pod
}

/// Leaves what a worker is told when it loads: no volumes, and no variable that only the kubelet can work out.
fn leave_to_kubelet(container: &mut Container, pod: &mut PodSpec) {
    pod.volumes.clear();
    let mut unknown = Vec::new();
    for overlay in std::iter::once(container).chain(&mut pod.containers) {
        variables::leave_to_kubelet(&mut overlay.env, &mut unknown);
    }
}

/// As in Fission, where that can do what was asked: it knows no zero, and no limit on an instance's requests.
fn autoscaler(function: &Function, given: &Value, review: &mut Review) -> Option<Value> {
    let strategy = &function.invoke_strategy.execution_strategy;
    let mut metrics = Vec::from_iter(items(&given["hpaMetrics"]).cloned());
    if strategy.target_cpu_percent > 0 && metrics.iter().all(|it| it["resource"]["name"] != "cpu") {
        let target = json!({"type": "Utilization", "averageUtilization": strategy.target_cpu_percent});
        metrics.push(json!({"type": "Resource", "resource": {"name": "cpu", "target": target}}));
    }
    let is_asked = !metrics.is_empty() || Shape::Any.is_set(&given["hpaBehavior"]);
    if !is_asked || !function.is_deployment() || strategy.max_scale <= strategy.min_scale.max(1) {
        return None;
    }
    if strategy.min_scale == 0 || function.chosen_requests_per_pod().is_some() {
        review.warn(
            EXECUTION,
            "TargetCPUPercent, hpaMetrics and hpaBehavior have no effect with a MinScale of 0 or with \
             requestsPerPod: pods are then added for waiting requests",
        );
        return None;
    }
    let mut spec = json!({
        "minReplicas": strategy.min_scale.min(MAX_COUNT),
        "maxReplicas": strategy.max_scale.min(MAX_COUNT),
        "metrics": metrics,
        "behavior": given["hpaBehavior"],
    });
    crate::review::remove_nulls(&mut spec);
    Some(spec)
}
