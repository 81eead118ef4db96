//! The calls to Kubernetes.

mod logs;
mod watch;
mod write;

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
pub use logs::{Followed, fetch_log, tails};
pub use watch::keep_watching;
pub use write::keep_writing;

use crate::Cluster;

/// Its group, version, name and plural.
type Kind = (&'static str, &'static str, &'static str, &'static str);

const PODS: Kind = ("", "v1", "Pod", "pods");
const SECRETS: Kind = ("", "v1", "Secret", "secrets");
const DEPLOYMENTS: Kind = ("apps", "v1", "Deployment", "deployments");
const AUTOSCALERS: Kind = ("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");

/// In one namespace or in all.
fn api(
    cluster: &Cluster,
    (group, version, kind, plural): Kind,
    namespace: Option<&str>,
) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
    match namespace {
        Some(namespace) => Api::namespaced_with(cluster.0.client.clone(), namespace, &resource),
        None => Api::all_with(cluster.0.client.clone(), &resource),
    }
}
