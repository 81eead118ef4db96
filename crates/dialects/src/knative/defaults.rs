//! The defaults that are written into a stored object. Every value already has the type that its kind's
//! table gives it, and none is null.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{SecureDefaults, Settings};
use crate::kubernetes::Quantity;
use crate::kubernetes::cluster::pod_spec::items_mut as items;
use crate::kubernetes::containers::container::PROBES;

/// `old` is the stored object, if this is an update.
pub(super) fn fill(kind: &str, object: &mut Value, old: Option<&Value>, settings: &Settings) {
    let namespace = object["metadata"]["namespace"].clone();
    let stems = &[
        settings.container_name_template.container_name("user-container", &object["metadata"]),
        settings.init_container_name_template.container_name("init-container", &object["metadata"]),
    ];
    let (spec, old) = (&mut object["spec"], old.map(|old| &old["spec"]));
    if ["Service", "Configuration"].contains(&kind) {
        keeping(&mut spec["template"], old.map(|old| &old["template"]), |template| {
            fill_revision(&mut template["spec"], old.map(|old| &old["template"]["spec"]), stems, settings);
        });
    }
    match kind {
        "Service" if spec["traffic"].as_array().is_none_or(Vec::is_empty) => {
            spec["traffic"] = json!([{"latestRevision": true, "percent": 100}]);
        }
        "Service" | "Route" => items(spec, "traffic").for_each(fill_target),
        "Revision" => keeping(spec, old, |spec| fill_revision(spec, old, stems, settings)),
        "DomainMapping" if namespace.is_string() => replace_zero(&mut spec["ref"], "namespace", namespace),
        _ => {}
    }
}

/// What means the same as what is stored, with or without defaults, stays as it is stored. So neither
/// new settings nor a client's way of writing it makes a Revision, or changes an immutable one.
fn keeping(value: &mut Value, old: Option<&Value>, fill: impl FnOnce(&mut Value)) {
    let if_same = |value: &Value| old.filter(|old| essence(old, "") == essence(value, ""));
    let stored = if_same(value).or_else(|| {
        fill(value);
        if_same(value)
    });
    if let Some(stored) = stored {
        value.clone_from(stored);
    }
}

/// Without what a Go client adds, leaves out or spells anew when it reads a value and writes it back.
fn essence(value: &Value, key: &str) -> Value {
    const ZERO_IS_A_CHOICE: [&str; 12] = [
        "allowPrivilegeEscalation",
        "automountServiceAccountToken",
        "containerConcurrency",
        "defaultMode",
        "enableServiceLinks",
        "fsGroup",
        "idleTimeoutSeconds",
        "mode",
        "responseStartTimeoutSeconds",
        "runAsGroup",
        "runAsNonRoot",
        "runAsUser",
    ];
    let is_void = |key: &str, value: &Value| match value {
        Value::Object(map) => {
            map.is_empty()
                && ["metadata", "labels", "annotations", "resources", "limits", "requests"].contains(&key)
        }
        _ => is_zero(value) && !ZERO_IS_A_CHOICE.contains(&key),
    };
    match (key, value) {
        ("labels" | "annotations" | "nodeSelector" | "affinity" | "tolerations", _) => value.clone(),
        ("limits" | "requests", Value::Object(map)) => {
            map.iter().map(|(name, amount)| (name, essence(amount, "sizeLimit"))).collect()
        }
        ("sizeLimit", _) => Quantity::try_from(value.clone()).map(|it| it.thousandths).ok().into(),
        (_, Value::Object(map)) => map
            .iter()
            .map(|(key, it)| (key, essence(it, key)))
            .filter(|(key, it)| !is_void(key, it))
            .collect(),
        (_, Value::Array(items)) => items.iter().map(|item| essence(item, "")).collect(),
        _ => value.clone(),
    }
}

fn fill_target(target: &mut Value) {
    let is_latest = is_zero(&target["revisionName"]);
    insert(target, "latestRevision", is_latest);
    insert(target, "percent", 0);
}

/// `stems` are what containers and init containers are named after.
fn fill_revision(spec: &mut Value, old: Option<&Value>, stems: &[String; 2], settings: &Settings) {
    replace_zero(spec, "timeoutSeconds", settings.revision_timeout_seconds);
    let timeout = spec["timeoutSeconds"].as_u64().unwrap_or_default();
    for (key, seconds) in [
        ("responseStartTimeoutSeconds", settings.revision_response_start_timeout_seconds),
        ("idleTimeoutSeconds", settings.revision_idle_timeout_seconds),
    ] {
        // Whoever asks for more time than is usual means to get it.
        if (1..timeout).contains(&seconds) && timeout <= settings.revision_timeout_seconds {
            insert(spec, key, seconds);
        }
    }
    insert(spec, "containerConcurrency", settings.container_concurrency);
    // The setting counts only when an object is made. What it gave then outlives a full replacement.
    if let Some(links) = old.map_or(settings.enable_service_links, |old| old["enableServiceLinks"].as_bool())
    {
        insert(spec, "enableServiceLinks", links);
    }

    name_containers(spec, stems);
    fill_security(spec, settings.secure_pod_defaults);
    let is_writable = |volume: &&mut Value| {
        ["secret", "configMap", "projected", "downwardAPI"].iter().all(|it| volume.get(it).is_none())
    };
    let writable: Vec<_> = items(spec, "volumes").filter(is_writable).map(|it| name_of(it)).collect();
    let is_alone = items(spec, "containers").count() == 1;
    for container in items(spec, "containers") {
        fill_resources(container, settings);
        let is_serving = is_alone || items(container, "ports").count() > 0;
        fill_probes(container, is_serving);
        for mount in items(container, "volumeMounts").filter(|mount| !writable.contains(&name_of(mount))) {
            mount["readOnly"] = true.into();
        }
    }
}

fn name_containers(spec: &mut Value, [stem, init_stem]: &[String; 2]) {
    let lists = [("containers", stem), ("initContainers", init_stem)];
    let mut taken = HashSet::new();
    for (list, _) in lists {
        taken.extend(items(spec, list).map(|container| name_of(container)));
    }
    for (list, stem) in lists {
        let plain = (items(spec, list).count() == 1).then(|| stem.clone());
        let numbered = (0_u64..).map(|number| format!("{stem}-{number}"));
        let free = plain.into_iter().chain(numbered).filter(|name| taken.insert(name.clone()));
        for (container, name) in items(spec, list).filter(|it| is_zero(&it["name"])).zip(free) {
            container["name"] = name.into();
        }
    }
}

fn fill_security(spec: &mut Value, level: SecureDefaults) {
    if level == SecureDefaults::Off {
        return;
    }
    let of_pod = spec.get("securityContext").cloned().unwrap_or_default();
    for list in ["containers", "initContainers"] {
        for container in items(spec, list) {
            let is_low = |port: &mut Value| {
                port.get("containerPort").and_then(Value::as_u64).is_some_and(|it| it < 1024)
            };
            let mut capabilities = json!({"drop": ["ALL"]});
            if items(container, "ports").any(is_low) {
                capabilities["add"] = json!(["NET_BIND_SERVICE"]);
            }
            let security = &mut container["securityContext"];
            insert(security, "capabilities", capabilities);
            insert(security, "allowPrivilegeEscalation", false);
            if of_pod["seccompProfile"].is_null() {
                insert(security, "seccompProfile", json!({"type": "RuntimeDefault"}));
            }
            if level == SecureDefaults::NonRoot && of_pod["runAsNonRoot"].is_null() {
                insert(security, "runAsNonRoot", true);
            }
        }
    }
}

fn fill_resources(container: &mut Value, settings: &Settings) {
    insert(container, "resources", json!({}));
    for (key, amounts) in [("requests", &settings.resource_requests), ("limits", &settings.resource_limits)] {
        for (resource, amount) in amounts {
            insert(&mut container["resources"][key], resource, amount.as_str());
        }
    }
}

fn fill_probes(container: &mut Value, is_serving: bool) {
    let has_handler =
        |probe: &Value| ["httpGet", "tcpSocket", "exec", "grpc"].iter().any(|it| probe.get(it).is_some());
    if is_serving && !has_handler(container.get("readinessProbe").unwrap_or(&Value::Null)) {
        container["readinessProbe"]["tcpSocket"] = json!({"port": 0});
    }
    if let Some(probe) = container.get_mut("readinessProbe") {
        replace_zero(probe, "successThreshold", 1);
        if probe.get("periodSeconds").is_some_and(|period| !is_zero(period)) {
            replace_zero(probe, "failureThreshold", 3);
            replace_zero(probe, "timeoutSeconds", 1);
        }
    }
    for probe in PROBES {
        if let Some(grpc) = container.pointer_mut(&format!("/{probe}/grpc")) {
            insert(grpc, "service", "");
        }
    }
}

fn name_of(object: &Value) -> String {
    object["name"].as_str().unwrap_or_default().to_owned()
}

fn insert(object: &mut Value, key: &str, value: impl Into<Value>) {
    if object.get(key).is_none() {
        object[key] = value.into();
    }
}

fn replace_zero(object: &mut Value, key: &str, value: impl Into<Value>) {
    if object.get(key).is_none_or(is_zero) {
        object[key] = value.into();
    }
}

/// Whether Go would take it for a field that is not set.
pub(super) fn is_zero(value: &Value) -> bool {
    value.is_null()
        || *value == 0
        || *value == ""
        || *value == false
        || value.as_array().is_some_and(Vec::is_empty)
}
