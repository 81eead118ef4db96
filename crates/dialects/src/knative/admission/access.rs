//! The annotations that say who may call, and over what.

use serde_json::Value;

use crate::access;
use crate::knative::names::{CLUSTER_LOCAL, CLUSTER_LOCAL_TAGS, HTTP_PROTOCOL, VISIBILITY};
use crate::knative::wording::check_choice;
use crate::review::Review;

pub(super) fn check(kind: &str, object: &Value, review: &mut Review) {
    let annotations = &object["metadata"]["annotations"];
    let home = if kind == "Service" {
        "in the Service's own metadata.annotations"
    } else {
        "on the Service or the Route"
    };
    for map in ["annotations", "labels"] {
        let path = format!("spec.template.metadata.{map}");
        access::refuse_misplaced(&object["spec"]["template"]["metadata"][map], &path, home, review);
    }
    match kind {
        "Service" | "Route" => {
            let advice =
                format!("would have no effect here; use the label {}: {CLUSTER_LOCAL}", VISIBILITY[0]);
            access::check(object, &[CLUSTER_LOCAL_TAGS], review).refuse_privacy(&advice, review);
        }
        "DomainMapping" => {
            let rules = access::check(object, &[], review);
            rules.refuse_privacy("would have no effect here, since a mapped host is public", review);
            if object["spec"]["tls"].is_object() {
                rules.refuse_acme_beside("spec.tls", review);
            }
        }
        _ => return access::refuse_misplaced(annotations, "metadata.annotations", home, review),
    }
    for key in HTTP_PROTOCOL {
        let given = annotations[key].as_str().unwrap_or_default().to_ascii_lowercase();
        check_choice(&given, &["enabled", "redirected"], format_args!("metadata.annotations[{key}]"), review);
    }
}
