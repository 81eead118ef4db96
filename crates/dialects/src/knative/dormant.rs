//! All that follows from nothing running Knative's objects yet. Controllers make this file obsolete.

use hearth_model::KindInfo;
use serde_json::{Value, json};

use super::GROUP;
use crate::review::Review;
use crate::status::READY;

const MESSAGE: &str = "hearth stores Knative objects, but does not run them yet";

/// Whether it is useless to wait for an object of this kind to become ready.
pub fn is_dormant(kind: &KindInfo) -> bool {
    kind.group == GROUP
}

pub(super) fn warn(review: &mut Review) {
    review.warn("spec", format_args!("has no effect: {MESSAGE}"));
}

/// Says the same to whoever reads the object later.
pub(crate) fn status(object: &Value, _sent: &Value, _old: Option<&Value>) -> Option<Value> {
    let metadata = &object["metadata"];
    let ready = json!({
        "type": READY,
        "status": "False",
        "reason": "NotRunYet",
        "message": MESSAGE,
        "lastTransitionTime": metadata["creationTimestamp"],
    });
    let is_stale = object["status"]["observedGeneration"] != metadata["generation"];
    is_stale.then(|| json!({"observedGeneration": metadata["generation"], "conditions": [ready]}))
}
