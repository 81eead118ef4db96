use serde_json::{Value, json};

use super::metadata;
use crate::kubeless::kinds::service::{
    DEFAULT_PORT, DEFAULT_PORT_NAME, NO_ADDRESS, PASSED_ON, SERVICE_TYPES,
};
use crate::kubeless::{Service, Settings};
use crate::kubernetes::cluster::pod_spec::{items, retain};
use crate::kubernetes::is_dns_label;
use crate::kubernetes::wording::check_choice;
use crate::review::{Review, remove_nulls};
use crate::shape::Shape;

const FIRST: &str = "spec.service.ports[0]";

/// `pod` is the Function's, whose ports a `targetPort` may name.
pub(super) fn check(
    given: &Value,
    pod: &Value,
    object: &Value,
    settings: &Settings,
    review: &mut Review,
) -> Service {
    let mut spec = if given.is_object() { given.clone() } else { json!({}) };
    remove_nulls(&mut spec);
    if Shape::Any.is_set(&spec["selector"]) && spec["selector"]["function"] != metadata(object, "name") {
        review.warn("spec.service.selector", "has no effect: the Service always leads to this Function");
    }
    retain(&mut spec, |field, value| PASSED_ON.contains(&field) && Shape::Any.is_set(value));
    if spec["ports"].is_null() {
        if Shape::Any.is_set(&spec) {
            review.warn("spec.service", "has no effect without ports, as in Kubeless");
        }
        spec = json!({"ports": [{"name": DEFAULT_PORT_NAME, "port": DEFAULT_PORT}]});
    }
    match spec["type"].as_str() {
        None => spec["type"] = settings.service_type.as_str().into(),
        Some("NodePort" | "LoadBalancer") if !review.place.is_cluster() => {
            review.warn("spec.service.type", NO_ADDRESS);
        }
        Some(kind) => check_choice(kind, &SERVICE_TYPES, "spec.service.type", review),
    }
    if review.place.is_cluster() && spec["clusterIP"] == "None" {
        review.warn(
            "spec.service.clusterIP",
            "has no effect: the Service needs an address, to lead to the gateways",
        );
        retain(&mut spec, |field, _| field != "clusterIP");
    }
    if items(&spec["ports"]).count() > 1 {
        review.warn("spec.service.ports", "has several, and only the first gets requests");
    }

    let mut first = spec["ports"][0].take();
    let port = check_port(&first["port"], "port", review);
    let target = &first["targetPort"];
    let named = items(&pod["containers"][0]["ports"]).find(|it| target.is_string() && it["name"] == *target);
    let target = named.map_or(target, |it| &it["containerPort"]);
    let target_port =
        if Shape::Count.is_set(target) { check_port(target, "targetPort", review) } else { port };
    let port_name = first["name"].as_str().unwrap_or_default().to_owned();
    if !port_name.is_empty() && !is_dns_label(&port_name) {
        review
            .refuse(format_args!("{FIRST}.name"), "must be at most 63 lower-case letters, digits and \"-\"");
    }
    check_choice(
        first["protocol"].as_str().unwrap_or_default(),
        &["TCP"],
        format_args!("{FIRST}.protocol"),
        review,
    );
    (first["protocol"], first["targetPort"]) = ("TCP".into(), target_port.into());
    spec["ports"] = json!([first]);
    Service { port, port_name, target_port, spec }
}

fn check_port(value: &Value, field: &str, review: &mut Review) -> u16 {
    value.as_u64().and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0).unwrap_or_else(|| {
        review.refuse(format_args!("{FIRST}.{field}"), "must be a port from 1 to 65535");
        DEFAULT_PORT
    })
}
