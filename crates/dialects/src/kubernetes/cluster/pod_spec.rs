//! Makes a PodSpec that a dialect has admitted into one that Kubernetes admits.

use serde_json::{Value, json};

use super::shadowed;
use crate::kubernetes::Quantity;
use crate::kubernetes::containers::container::PROBES;
use crate::review::remove_nulls;
use crate::shape::Shape;

/// What is set replaces, and lists add up.
pub(crate) fn overlay(base: &mut Value, layer: &Value) {
    match (base, layer) {
        (_, Value::Null) => {}
        (_, Value::String(text)) if text.is_empty() => {}
        (Value::Array(base), Value::Array(more)) => base.extend(more.iter().cloned()),
        (Value::Object(base), Value::Object(layer)) => {
            layer.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, _) => *base = layer.clone(),
    }
}

/// A container's `resources` without the amounts that are zero, and so not set.
pub(crate) fn amounts(resources: &Value) -> Value {
    let mut resources = if resources.is_object() { resources.clone() } else { json!({}) };
    for list in ["limits", "requests"] {
        if let Some(Value::Object(amounts)) = resources.get_mut(list) {
            amounts.retain(|_, it| Quantity::try_from(it.clone()).is_ok_and(|it| it.thousandths > 0));
        }
    }
    retain(&mut resources, |_, it| Shape::Any.is_set(it));
    resources
}

/// A probe that gives no number of a port goes to `serving_port`. `grace_seconds` counts unless the pod has its own.
pub(crate) fn finish(pod: &mut Value, serving_port: u16, grace_seconds: u64) {
    remove_nulls(pod);
    for list in ["containers", "initContainers"] {
        items_mut(pod, list).for_each(|container| finish_container(container, serving_port));
    }
    if let Some(Value::Array(secrets)) = pod.get_mut("imagePullSecrets") {
        secrets.retain(|secret| Shape::Text.is_set(&secret["name"]));
        keep_last(secrets, &["name"]);
    }
    // Code gets a token for the API only if its owner has asked for one, or has named an account.
    let names_account =
        ["serviceAccountName", "serviceAccount"].iter().any(|it| Shape::Text.is_set(&pod[it]));
    if !names_account && pod["automountServiceAccountToken"].is_null() {
        pod["automountServiceAccountToken"] = false.into();
    }
    if pod["terminationGracePeriodSeconds"].is_null() {
        pod["terminationGracePeriodSeconds"] = grace_seconds.into();
    }
}

fn finish_container(container: &mut Value, serving_port: u16) {
    container["resources"] = amounts(&container["resources"]);
    if let Some(Value::Array(env)) = container.get_mut("env") {
        shadowed::rename_those_in_use(env);
    }
    for (list, keys) in [("env", &["name"][..]), ("ports", &["containerPort", "protocol"])] {
        if let Some(Value::Array(items)) = container.get_mut(list) {
            keep_last(items, keys);
        }
    }
    // So that a pool and a Function which adds nothing to it have the same spec.
    retain(container, |_, value| value.as_array().is_none_or(|items| !items.is_empty()));
    let ports = container["ports"].clone();
    for probe in PROBES {
        for handler in ["httpGet", "tcpSocket", "grpc"] {
            let Some(handler) = container.pointer_mut(&format!("/{probe}/{handler}")) else { continue };
            let given = &handler["port"];
            let named = items(&ports).find(|it| given.is_string() && it["name"] == *given);
            let number = named.map_or(given, |it| &it["containerPort"]).as_u64().filter(|number| *number > 0);
            handler["port"] = number.unwrap_or(serving_port.into()).into();
            retain(handler, |key, _| key != "host");
        }
    }
}

/// Server-side apply refuses a list in which two items have the same keys.
fn keep_last(items: &mut Vec<Value>, keys: &[&str]) {
    let all = std::mem::take(items);
    let is_last = |(index, item): &(usize, &Value)| {
        !all[index + 1..].iter().any(|later| keys.iter().all(|key| later[key] == item[key]))
    };
    items.extend(all.iter().enumerate().filter(is_last).map(|(_, item)| item.clone()));
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn items_mut<'a>(
    object: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

pub(crate) fn retain(object: &mut Value, is_kept: impl Fn(&str, &Value) -> bool) {
    if let Value::Object(fields) = object {
        fields.retain(|key, value| is_kept(key, value));
    }
}
