//! How the values and keys of Knative's ConfigMaps are written.

use crate::knative::admission::annotations::{camel_case, count};
pub(super) use crate::kubernetes::keys::{Keys, boolean, one_of, such_that, text};

const MAX_COUNT: u32 = i32::MAX.unsigned_abs();
/// Upstream still reads these in camel case too.
const ONCE_IN_CAMEL_CASE: [&str; 9] = [
    "autocreate-cluster-domain-claims",
    "default-external-scheme",
    "digest-resolution-timeout",
    "domain-template",
    "http-protocol",
    "progress-deadline",
    "registries-skipping-tag-resolving",
    "rollout-duration",
    "tag-template",
];

pub(super) fn former_spelling(key: &str) -> Option<String> {
    ONCE_IN_CAMEL_CASE.contains(&key).then(|| camel_case(key))
}

pub(super) fn at_least<T: From<u32>>(low: u32) -> impl Fn(&str) -> Result<T, String> {
    move |text| count(text, low, MAX_COUNT).map(T::from)
}
