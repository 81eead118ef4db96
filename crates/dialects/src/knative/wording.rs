//! Knative's stock phrases for a refusal, which clients and its conformance suite match on. As
//! everywhere in hearth, advice follows the problem after a semicolon.

use std::fmt::Display;

use crate::review::Review;

pub(super) const MISSING: &str = "missing field(s)";
pub(super) const DISALLOWED: &str = "must not set the field(s)";

/// Kubernetes' message, which the conformance suite wants letter for letter.
pub(super) const SUBDOMAIN_RULE: &str = "a lowercase RFC 1123 subdomain must consist of lower case \
    alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. \
    'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

pub(super) fn invalid(value: impl Display, advice: impl Display) -> String {
    format!("invalid value: {value}; {advice}")
}

pub(super) fn invalid_key(key: &str, advice: impl Display) -> String {
    format!("invalid key name {key:?}; {advice}")
}

pub(super) fn out_of_bounds(value: impl Display, low: impl Display, high: impl Display) -> String {
    format!("expected {low} <= {value} <= {high}")
}

pub(super) fn check_bounds(value: u64, low: u64, high: u64, path: impl Display, review: &mut Review) {
    if !(low..=high).contains(&value) {
        review.refuse(path, out_of_bounds(value, low, high));
    }
}

/// `choices` are fields of the object at `path`, each with whether it is set.
pub(super) fn check_one_of(choices: &[(&str, bool)], path: impl Display, review: &mut Review) {
    let got = match choices.iter().filter(|(_, is_set)| *is_set).count() {
        0 => "neither",
        1 => return,
        _ => "both",
    };
    let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
    review.refuse(path, format_args!("expected exactly one, got {got}; set one of {names}"));
}

/// What Knative's webhook answers, given each refused field and what is said of it.
pub fn refusal<'a>(errors: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let lines = errors.map(|(field, message)| match message.split_once("; ") {
        Some((problem, advice)) => format!("{problem}: {field}\n{advice}"),
        None => format!("{message}: {field}"),
    });
    let lines = Vec::from_iter(lines).join("\n");
    format!(
        "admission webhook \"validation.webhook.serving.knative.dev\" denied the request: validation failed: {lines}"
    )
}
