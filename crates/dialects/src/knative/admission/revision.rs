//! A Revision, or the template for one.

use std::time::Duration;

use serde_json::Value;

use super::annotations::{Annotations, percentage, time, whole_seconds};
use super::metadata::check_label;
use super::{container, gates, scaling, text, volume};
use crate::knative::names::{AUTOSCALING, NETWORKING, QUEUE_SIDECAR, SERVING};
use crate::knative::wording::{AGENT, DISALLOWED, SUBDOMAIN_RULE, check_bounds, invalid, invalid_key};
use crate::knative::{Revision, RevisionSpec, Settings};
use crate::kubernetes::{Packed, Quantity, cluster, is_dns_subdomain};
use crate::review::Review;

const TEMPLATE: &str = "spec.template.";
/// An instance that misses the progress deadline stays this much longer, so that the status can say why.
const TIME_TO_REPORT: Duration = Duration::from_secs(30);

const NETWORKING_ANNOTATIONS: [&str; 9] = [
    "certificate-class",
    "certificate.class",
    "disable-auto-tls",
    "disable-external-domain-tls",
    "disableAutoTLS",
    "http-protocol",
    "httpOption",
    "ingress-class",
    "ingress.class",
];

/// A spec that is stored cannot change, so limits that were lowered since do not count against it.
pub(super) fn check(
    object: &Value,
    is_stored: bool,
    settings: &Settings,
    review: &mut Review,
) -> Option<Revision> {
    let revision = check_at(object, "", settings, review)?;
    if !is_stored {
        check_limits(&revision.spec, "spec", settings, review);
        gates::check(&object["spec"], "spec", settings, review);
    }
    Some(revision)
}

pub(super) fn check_template(parent: &Value, settings: &Settings, review: &mut Review) -> Option<Revision> {
    let template = &parent["spec"]["template"];
    check_name(text(template, "name"), parent, review);
    let networking = Annotations::of(template, TEMPLATE, NETWORKING);
    for name in networking.names().filter(|name| !NETWORKING_ANNOTATIONS.contains(name)) {
        let key = format!("{NETWORKING}{name}");
        review.refuse(networking.path(name), invalid_key(&key, "Knative has no such annotation"));
    }
    let serving = Annotations::of(template, TEMPLATE, SERVING);
    if serving.has("rollout-duration") {
        let path = serving.path_of_given("rollout-duration");
        review.warn(path, "has no effect here; put it on the Service or the Route");
    }
    let revision = check_at(template, TEMPLATE, settings, review)?;
    check_limits(&revision.spec, "spec.template.spec", settings, review);
    gates::check(&template["spec"], "spec.template.spec", settings, review);
    Some(revision)
}

fn check_name(name: &str, parent: &Value, review: &mut Review) {
    const PATH: &str = "spec.template.metadata.name";
    let prefix = format!("{}-", text(parent, "name"));
    if name.is_empty() || name.starts_with(&prefix) {
        check_label(name, PATH, review);
    } else if text(parent, "generateName").is_empty() {
        review.refuse(PATH, format_args!("invalid value: {name:?} must have prefix {prefix:?}"));
    } else {
        review.refuse(PATH, format_args!("{DISALLOWED}; a generated name cannot be known in advance"));
    }
}

fn check_at(object: &Value, parent: &str, settings: &Settings, review: &mut Review) -> Option<Revision> {
    let path = format!("{parent}spec");
    let spec: RevisionSpec = review.read(object["spec"].clone(), &path)?;
    container::check_all(&spec, &path, review);
    volume::check_all(&spec, &path, review);
    check_references(&spec, &path, review);
    cluster::check::check_pod(&object["spec"], "", &path, review);
    cluster::check::check_annotations(object, parent, review);
    check_sidecar_resources(&Annotations::of(object, parent, QUEUE_SIDECAR), review);
    let autoscaling = Annotations::of(object, parent, AUTOSCALING);
    let deadline = Annotations::of(object, parent, SERVING).read("progress-deadline", whole_seconds, review);
    let progress_deadline = deadline.filter(|it| !it.is_zero()).unwrap_or(settings.progress_deadline);
    let mut scaling = scaling::check(&autoscaling, spec.container_concurrency, settings, review);
    scaling.rules.wake_timeout = progress_deadline.saturating_add(TIME_TO_REPORT);
    Some(Revision {
        name: Some(text(object, "name").to_owned()).filter(|name| !name.is_empty()),
        scaling,
        progress_deadline,
        stop_grace: Annotations::of(object, parent, "hearth/").read("stop-grace", time, review),
        written: review.place.is_cluster().then(|| Packed::of(&object["spec"])),
        spec,
    })
}

fn check_limits(spec: &RevisionSpec, path: &str, settings: &Settings, review: &mut Review) {
    let (low, high) =
        ((!settings.allow_container_concurrency_zero).into(), settings.container_concurrency_max_limit);
    check_bounds(spec.container_concurrency, low, high, format_args!("{path}.containerConcurrency"), review);
    let longest = settings.max_revision_timeout_seconds;
    check_bounds(spec.timeout_seconds, 0, longest, format_args!("{path}.timeoutSeconds"), review);
}

fn check_references(spec: &RevisionSpec, path: &str, review: &mut Review) {
    let account = &spec.service_account_name;
    if !account.is_empty() && !is_dns_subdomain(account) {
        review.refuse(format_args!("{path}.serviceAccountName"), invalid(account, SUBDOMAIN_RULE));
    }
    for (index, secret) in spec.image_pull_secrets.iter().enumerate() {
        if !is_dns_subdomain(&secret.name) {
            let path = format_args!("{path}.imagePullSecrets[{index}].name");
            review.refuse(path, invalid(&secret.name, "name a Secret"));
        }
    }
}

fn check_sidecar_resources(given: &Annotations, review: &mut Review) {
    given.read("resource-percentage", |text| percentage(text, 0.1, 100.0), review);
    for name in given.names() {
        if name.ends_with("-resource-request") || name.ends_with("-resource-limit") {
            given.read(
                name,
                |text| Quantity::try_from(Value::from(text)).map_err(|why| invalid(text, why)),
                review,
            );
        }
        let why = if review.place.is_cluster() { AGENT } else { "an instance has no sidecar of hearth's" };
        review.warn(given.path(name), format_args!("has no effect: {why}"));
    }
}
