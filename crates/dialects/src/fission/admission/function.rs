use hearth_model::ObjectRef;
use serde_json::Value;

use super::executor::{self, EXECUTION};
use super::{check_maximum, check_reference, cluster, container, metadata};
use crate::fission::kinds::function::{DEFAULT_SPECIALIZATION_SECONDS, MAX_COUNT, MAX_SECONDS, Mount, SPEC};
use crate::fission::{Function, PAUSE_ANNOTATION, entrypoint};
use crate::kubernetes::{CONFIG_MAPS, SECRETS, is_dns_subdomain, variables};
use crate::review::Review;

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<Function> {
    let mut function: Function = review.read_spec(object, SPEC)?;
    executor::check(&function, &object["spec"], review)?;
    if function.executor() == "container" {
        function.pod = Some(container::check(&function, object, review)?);
    } else {
        check_reference(&function.environment, "spec.environment", review);
        check_reference(&function.package.packageref, "spec.package.packageref", review);
        if let Some(flaw) = entrypoint::general_flaw(&function.package.function_name) {
            review.refuse("spec.package.functionName", flaw);
        }
    }
    check_scaling(&function, review);
    check_streaming(&function, review);
    function.resources.check("spec.resources", review);
    variables::check(&function.env, &function.env_from, "spec", review);
    for (resource, mounts) in [(SECRETS, &function.secrets), (CONFIG_MAPS, &function.configmaps)] {
        for (index, mount) in mounts.iter().enumerate() {
            let config = ObjectRef::new(resource, metadata(object, "namespace"), &mount.name);
            check_mount(mount, &config, &format!("spec.{resource}[{index}]"), review);
        }
    }
    let is_paused = object["metadata"]["annotations"][PAUSE_ANNOTATION] == "true";
    let pods = review.place.is_cluster().then(|| cluster::function_pods(&function, object, review));
    Some(Function { is_paused, pods, ..function })
}

fn check_scaling(function: &Function, review: &mut Review) {
    let start_field = format!("{EXECUTION}.SpecializationTimeout");
    let start_seconds = function.invoke_strategy.execution_strategy.specialization_timeout;
    if (1..DEFAULT_SPECIALIZATION_SECONDS).contains(&start_seconds) {
        review.warn(
            &start_field,
            format_args!(
                "applies as written, where Fission would wait {DEFAULT_SPECIALIZATION_SECONDS} seconds"
            ),
        );
    }
    for (field, value, maximum) in [
        (start_field.as_str(), start_seconds, MAX_SECONDS),
        ("spec.functionTimeout", function.function_timeout, MAX_SECONDS),
        ("spec.idletimeout", function.idletimeout.unwrap_or_default(), MAX_SECONDS),
        ("spec.concurrency", function.concurrency, MAX_COUNT),
        ("spec.requestsPerPod", function.requests_per_pod, MAX_COUNT),
        ("spec.retainPods", function.retain_pods, MAX_COUNT),
    ] {
        check_maximum(value, maximum, field, review);
    }
}

fn check_streaming(function: &Function, review: &mut Review) {
    let Some(streaming) = &function.streaming else { return };
    if !["", "auto", "sse", "chunked", "websocket"].contains(&streaming.protocol.as_str()) {
        review.refuse("spec.streaming.protocol", "must be auto, sse, chunked or websocket");
    }
    let (idle, duration) = (streaming.idle_timeout_seconds, streaming.max_duration_seconds);
    if (1..idle).contains(&duration) {
        review.refuse(
            "spec.streaming.maxDurationSeconds",
            format_args!("must be at least idleTimeoutSeconds ({idle}), or 0 for no limit"),
        );
    }
    check_maximum(idle, MAX_SECONDS, "spec.streaming.idleTimeoutSeconds", review);
    check_maximum(duration, MAX_SECONDS, "spec.streaming.maxDurationSeconds", review);
}

pub(super) fn check_mount(mount: &Mount, config: &ObjectRef, path: &str, review: &mut Review) {
    if !is_dns_subdomain(&mount.name) {
        review.refuse(
            format_args!("{path}.name"),
            "must be a name of lower-case letters, digits, \"-\" and \".\"",
        );
    }
    // A manifest that is judged offline may not have a namespace yet.
    let namespace = &*config.namespace;
    if !namespace.is_empty() && !["", namespace].contains(&mount.namespace.as_str()) {
        review.refuse(
            format_args!("{path}.namespace"),
            format_args!("must be this object's own namespace; copy {:?} into {namespace}", mount.name),
        );
    }
    if mount.folder(config).is_none() {
        review
            .refuse(format_args!("{path}.mountPath"), "must be beneath /secrets or /configs, without \"..\"");
    }
}
