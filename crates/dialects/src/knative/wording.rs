//! Knative's stock phrases for a refusal, which clients and its conformance suite match on. As
//! everywhere in hearth, advice follows the problem after a semicolon.

use std::fmt::Display;

pub(super) use crate::kubernetes::wording::{
    DISALLOWED, MISSING, check_bounds, check_choice, check_one_of, invalid, out_of_bounds,
};

/// Kubernetes' message, which the conformance suite wants letter for letter.
pub(super) const SUBDOMAIN_RULE: &str = "a lowercase RFC 1123 subdomain must consist of lower case \
    alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. \
    'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

pub(super) fn invalid_key(key: &str, advice: impl Display) -> String {
    format!("invalid key name {key:?}; {advice}")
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

/// Why a setting for Knative's queue proxy has no effect on a cluster.
pub(super) const AGENT: &str = "the sidecar is hearth's agent, which is configured when hearth is installed";
