//! The labels and annotations that mean something to Knative.

pub const CREATOR: &str = "serving.knative.dev/creator";
pub const LAST_MODIFIER: &str = "serving.knative.dev/lastModifier";

/// The present spelling, then the former one, which upstream now ignores.
pub(super) const VISIBILITY: [&str; 2] =
    ["networking.knative.dev/visibility", "serving.knative.dev/visibility"];
pub(super) const CLUSTER_LOCAL: &str = "cluster-local";

pub(super) const AUTOSCALING: &str = "autoscaling.knative.dev/";
pub(super) const NETWORKING: &str = "networking.knative.dev/";
pub(super) const SERVING: &str = "serving.knative.dev/";
pub(super) const QUEUE_SIDECAR: &str = "queue.sidecar.serving.knative.dev/";

pub(super) const KPA: &str = "kpa.autoscaling.knative.dev";
pub(super) const HPA: &str = "hpa.autoscaling.knative.dev";

/// The label by which an object of this kind names its owner, and that owner's kind.
pub fn owner_label(kind: &str) -> Option<(&'static str, &'static str)> {
    match kind {
        "Configuration" | "Route" => Some(("serving.knative.dev/service", "Service")),
        "Revision" => Some(("serving.knative.dev/configuration", "Configuration")),
        _ => None,
    }
}
