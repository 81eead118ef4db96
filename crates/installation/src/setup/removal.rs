//! Takes away what hearth made, and leaves what users made or stored.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{LABELS, MANAGER, OWN, POLL_PERIOD, Progress, is_going, is_kept};
use crate::api::{
    Api, CONFIG_MAP, DEPLOYMENT, Kind, LEASE, Name, POD, SECRET, SERVICE, SERVICE_MONITOR, WEBHOOKS, text,
};
use crate::error::{Error, Result};
use crate::{CONTROLLER, Values};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const BINDING: Kind = Kind(RBAC, "ClusterRoleBinding");

/// Of the installation's own objects, but for its Deployments and webhooks. The binding is last, since an
/// uninstall that was interrupted finds the namespace by it.
const OWN_KINDS: [Kind; 11] = [
    SERVICE,
    SERVICE_MONITOR,
    Kind("policy/v1", "PodDisruptionBudget"),
    SECRET,
    LEASE,
    Kind("v1", "ServiceAccount"),
    Kind(RBAC, "RoleBinding"),
    Kind(RBAC, "Role"),
    Kind(RBAC, "ClusterRole"),
    CONFIG_MAP,
    BINDING,
];

/// Selects what the controller makes for users' objects.
const MADE: (&str, &str) = (LABELS, "app.kubernetes.io/managed-by=hearth");
/// The rest goes with its Deployment, but for ControllerRevisions: those are functions' last good versions.
const MADE_KINDS: [Kind; 5] = [
    Kind("networking.k8s.io/v1", "Ingress"),
    SERVICE,
    Kind("discovery.k8s.io/v1", "EndpointSlice"),
    DEPLOYMENT,
    POD,
];

/// How long users' pods are waited for once no gateway is left. One that ignores SIGTERM takes minutes.
const LAST_PODS: Duration = Duration::from_secs(10);

/// Returns whether there was anything to remove. It may be repeated, and also tidies up after Helm.
pub async fn uninstall(
    client: kube::Client,
    namespace: &str,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<bool> {
    let (api, deadline) = (Api::new(client, MANAGER), Instant::now() + timeout);
    let is_own = |object: &Value| is_own(object, namespace);
    progress.step("stopping the controller and the gateways");
    let mut count = delete(&api, &[WEBHOOKS[0], WEBHOOKS[1], DEPLOYMENT], OWN, is_own).await?.len();
    // It would make again what is deleted next.
    let controller = format!("{},app.kubernetes.io/component=controller", OWN.1);
    gone(&api, namespace, (LABELS, &controller), deadline).await?;

    progress.step("stopping the pods of functions, builders and Revisions");
    count += delete(&api, &MADE_KINDS, MADE, |_| true).await?.len();
    gone(&api, namespace, OWN, deadline).await?;
    if let Some(pod) = straggler(&api, "", MADE, deadline.min(Instant::now() + LAST_PODS)).await? {
        progress.warn(&format!("{pod} is still stopping; Kubernetes ends it when its grace period is over"));
    }
    Ok(count + delete(&api, &OWN_KINDS, OWN, is_own).await?.len() > 0)
}

/// Removes what earlier settings called for, and `wanted` does not.
pub async fn prune(api: &Api, wanted: &[Value], values: &Values, progress: &dyn Progress) -> Result<()> {
    let is_wanted = |object: &Value| wanted.iter().any(|it| Name::of(it) == Name::of(object));
    let home = wanted.iter().map(Name::of).find(|it| it.name == CONTROLLER && it.kind == DEPLOYMENT);
    let home = home.map_or("", |it| it.namespace);
    let optional = [SERVICE, SERVICE_MONITOR, Kind(RBAC, "RoleBinding"), Kind(RBAC, "Role")];
    delete(api, &optional, OWN, |it| is_own(it, home) && !is_wanted(it)).await?;
    if values.namespaces.is_empty() {
        return Ok(());
    }
    let deleted =
        delete(api, &MADE_KINDS, MADE, |it| !values.serves(text(it, "/metadata/namespace"))).await?;
    for namespace in BTreeSet::from_iter(deleted.iter().map(|it| Name::of(it).namespace)) {
        progress.warn(&format!(
            "namespace {namespace} is no longer served: its pods are stopped, and its objects keep their last status"
        ));
    }
    Ok(())
}

/// The label alone will not do, as a user's own app may be called hearth too.
fn is_own(object: &Value, home: &str) -> bool {
    let Name { kind, namespace, name } = Name::of(object);
    let is_in_place = match (namespace, name) {
        ("", _) => kind == BINDING || kind.1 == "ClusterRole" || WEBHOOKS.contains(&kind),
        ("fission", "router" | "storagesvc") | (_, "hearth-serving" | "hearth-settings") => true,
        _ => namespace == home,
    };
    is_in_place && !is_kept(object)
}

async fn delete(
    api: &Api,
    kinds: &[Kind<'_>],
    selector: (&str, &str),
    is_doomed: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>> {
    let mut deleted = Vec::new();
    for kind in kinds {
        let present = api.list(*kind, "", selector).await?;
        for object in present.into_iter().filter(|it| !is_going(it) && is_doomed(it)) {
            api.delete(Name::of(&object)).await?;
            deleted.push(object);
        }
    }
    Ok(deleted)
}

async fn gone(api: &Api, namespace: &str, selector: (&str, &str), deadline: Instant) -> Result<()> {
    match straggler(api, namespace, selector, deadline).await? {
        Some(pod) => {
            Err(Error::new(format!("{pod} is still stopping; run hearth uninstall again to finish")))
        }
        None => Ok(()),
    }
}

/// Waits for the pods to go, and names one that has not by the deadline.
async fn straggler(
    api: &Api,
    namespace: &str,
    selector: (&str, &str),
    deadline: Instant,
) -> Result<Option<String>> {
    loop {
        let pods = api.list(POD, namespace, selector).await?;
        if pods.is_empty() || Instant::now() > deadline {
            return Ok(pods.first().map(|pod| Name::of(pod).to_string()));
        }
        sleep(POLL_PERIOD).await;
    }
}
