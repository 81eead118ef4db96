//! The labels and annotations that mean something to Knative.

pub const CREATOR: &str = "serving.knative.dev/creator";
pub const LAST_MODIFIER: &str = "serving.knative.dev/lastModifier";

pub const SERVICE: &str = "serving.knative.dev/service";
pub const SERVICE_UID: &str = "serving.knative.dev/serviceUID";
pub const CONFIGURATION: &str = "serving.knative.dev/configuration";
pub const CONFIGURATION_UID: &str = "serving.knative.dev/configurationUID";
pub const CONFIGURATION_GENERATION: &str = "serving.knative.dev/configurationGeneration";
pub const REVISION: &str = "serving.knative.dev/revision";
pub const REVISION_UID: &str = "serving.knative.dev/revisionUID";
pub const ROUTE: &str = "serving.knative.dev/route";
/// A label of a Revision: `pending`, `active` or `reserve`.
pub const ROUTING_STATE: &str = "serving.knative.dev/routingState";
pub const ROUTING_STATE_MODIFIED: &str = "serving.knative.dev/routingStateModified";
/// An annotation: the Routes that refer to a Configuration or a Revision, with commas between them.
pub const ROUTED_BY: &str = "serving.knative.dev/routes";
pub(super) const ROLLOUT_DURATION: &str = "serving.knative.dev/rollout-duration";
pub(super) const NO_COLLECTION: &str = "serving.knative.dev/no-gc";
/// An annotation of a Service or a Route: the tags that have no public host, with commas between them.
pub(super) const CLUSTER_LOCAL_TAGS: &str = "hearth/cluster-local-tags";

/// The present spelling, then the former one, which upstream now ignores.
pub(super) const VISIBILITY: [&str; 2] =
    ["networking.knative.dev/visibility", "serving.knative.dev/visibility"];
pub(super) const CLUSTER_LOCAL: &str = "cluster-local";

/// Annotations of a Service, a Route or a DomainMapping. The second spelling is the former one.
pub(super) const HTTP_PROTOCOL: [&str; 2] =
    ["networking.knative.dev/http-protocol", "networking.knative.dev/httpOption"];
pub(super) const NO_CERTIFICATE: [&str; 2] =
    ["networking.knative.dev/disable-external-domain-tls", "networking.knative.dev/disableAutoTLS"];

pub(super) const AUTOSCALING: &str = "autoscaling.knative.dev/";
pub(super) const NETWORKING: &str = "networking.knative.dev/";
pub(super) const SERVING: &str = "serving.knative.dev/";
pub(super) const QUEUE_SIDECAR: &str = "queue.sidecar.serving.knative.dev/";

pub(super) const KPA: &str = "kpa.autoscaling.knative.dev";
pub(super) const HPA: &str = "hpa.autoscaling.knative.dev";

/// The label by which an object of this kind names its owner, and that owner's kind.
pub fn owner_label(kind: &str) -> Option<(&'static str, &'static str)> {
    match kind {
        "Configuration" | "Route" => Some((SERVICE, "Service")),
        "Revision" => Some((CONFIGURATION, "Configuration")),
        _ => None,
    }
}

/// The items of an annotation that has commas between them.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
