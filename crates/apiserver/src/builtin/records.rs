//! ControllerRevisions: records that controllers keep about other objects.

use serde_json::Value;

use super::shape::Shape::{Any, Int64};
use super::shape::{Fields, conform};
use crate::kind::Verdict;

const REVISION: Fields = &[("data", Any), ("revision", Int64)];

pub fn admit_revision(revision: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = conform(revision, REVISION);
    if revision["revision"].is_null() {
        revision["revision"] = 0.into();
    }
    if revision["revision"].as_i64().is_some_and(i64::is_negative) {
        verdict.refuse("revision", "must not be negative");
    }
    if old.is_some_and(|old| old["data"] != revision["data"]) {
        verdict.refuse("data", "field is immutable; create another ControllerRevision");
    }
    verdict
}
