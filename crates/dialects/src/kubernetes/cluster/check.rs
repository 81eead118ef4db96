//! What a pod may not have on a cluster. The rest is for Kubernetes to judge.

use std::fmt::Display;

use serde_json::Value;

use super::pod_spec::items;
use crate::kubernetes::wording::invalid;
use crate::review::Review;
use crate::shape::Shape;

const REACHES_HOST: &str = "reaches the node, which this installation does not allow; remove it, or have \
                            hearth installed with --allow-host-access";
const REACHES_AGENT: &str = "would show the credentials of hearth's agent to the other containers; remove it, \
                             or have hearth installed with --allow-host-access";
const AGENT_PORTS: [u64; 3] = [8012, 8013, 8022];
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// `main` is the container that hearth names itself, if any. Nothing is checked on one machine.
pub(crate) fn check_pod(pod: &Value, main: &str, path: &str, review: &mut Review) {
    if !review.place.is_cluster() {
        return;
    }
    for field in ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| pod[field] == true) {
        guard(format_args!("{path}.{field}"), REACHES_HOST, review);
    }
    if pod["shareProcessNamespace"] == true {
        guard(format_args!("{path}.shareProcessNamespace"), REACHES_AGENT, review);
    }
    check_security(&pod["securityContext"], &format!("{path}.securityContext"), review);
    for (index, volume) in items(&pod["volumes"]).enumerate() {
        check_name(volume, "", &format!("{path}.volumes[{index}]"), review);
        if !volume["hostPath"].is_null() {
            guard(format_args!("{path}.volumes[{index}].hostPath"), REACHES_HOST, review);
        }
    }
    for list in ["containers", "initContainers"] {
        for (index, container) in items(&pod[list]).enumerate() {
            let path = format!("{path}.{list}[{index}]");
            check_name(container, main, &path, review);
            check_container(container, &path, review);
        }
    }
    if pod["restartPolicy"].as_str().is_some_and(|policy| !["", "Always"].contains(&policy)) {
        review.refuse(format_args!("{path}.restartPolicy"), "must be Always in a Deployment; remove it");
    }
    if !pod["activeDeadlineSeconds"].is_null() {
        review.refuse(
            format_args!("{path}.activeDeadlineSeconds"),
            "is not allowed in a Deployment; remove it",
        );
    }
}

pub(crate) fn check_container(container: &Value, path: &str, review: &mut Review) {
    if !review.place.is_cluster() {
        return;
    }
    check_security(&container["securityContext"], &format!("{path}.securityContext"), review);
    for (index, port) in items(&container["ports"]).enumerate() {
        if Shape::Count.is_set(&port["hostPort"]) {
            guard(format_args!("{path}.ports[{index}].hostPort"), REACHES_HOST, review);
        }
        let field = format!("{path}.ports[{index}].containerPort");
        if let Some(number) = port["containerPort"].as_u64().filter(|number| AGENT_PORTS.contains(number))
            && !review.has_refused(&field)
        {
            review.refuse(field, invalid(number, "hearth's agent listens there, so choose another"));
        }
    }
    // The kubelet would send these from the node, to wherever they say.
    for hook in ["postStart", "preStop"] {
        if Shape::Text.is_set(&container["lifecycle"][hook]["httpGet"]["host"]) {
            guard(format_args!("{path}.lifecycle.{hook}.httpGet.host"), REACHES_HOST, review);
        }
    }
}

/// Of an object or a template, at `parent`, whose annotations go to its pods.
pub(crate) fn check_annotations(object: &Value, parent: &str, review: &mut Review) {
    for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
        if key.starts_with(APP_ARMOR_ANNOTATION) && value == "unconfined" {
            guard(format_args!("{parent}metadata.annotations[{key}]"), REACHES_HOST, review);
        }
    }
}

/// Of a pod or a container.
fn check_security(context: &Value, path: &str, review: &mut Review) {
    let labels = &context["seLinuxOptions"];
    for (field, is_reaching) in [
        ("privileged", context["privileged"] == true),
        ("procMount", context["procMount"] == "Unmasked"),
        ("seccompProfile.type", context["seccompProfile"]["type"] == "Unconfined"),
        ("appArmorProfile.type", context["appArmorProfile"]["type"] == "Unconfined"),
        ("windowsOptions.hostProcess", context["windowsOptions"]["hostProcess"] == true),
        ("seLinuxOptions", ["type", "user", "role"].iter().any(|it| Shape::Text.is_set(&labels[it]))),
    ] {
        if is_reaching {
            guard(format_args!("{path}.{field}"), REACHES_HOST, review);
        }
    }
    let added = items(&context["capabilities"]["add"]).enumerate();
    for (index, _) in added.filter(|(_, capability)| *capability != "NET_BIND_SERVICE") {
        guard(format_args!("{path}.capabilities.add[{index}]"), REACHES_HOST, review);
    }
}

/// Of a container or a volume.
fn check_name(item: &Value, main: &str, path: &str, review: &mut Review) {
    let name = item["name"].as_str().unwrap_or_default();
    if name != main && (name == "hearth" || name.starts_with("hearth-")) {
        review.refuse(
            format_args!("{path}.name"),
            invalid(name, "hearth keeps such names for what it adds to a pod"),
        );
    }
}

fn guard(field: impl Display, why: &str, review: &mut Review) {
    if review.place.as_cluster().is_some_and(|cluster| !cluster.allows_host_access) {
        review.refuse(field, why);
    }
}
