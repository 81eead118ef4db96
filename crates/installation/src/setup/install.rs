//! Applies the manifests in an order that keeps a running installation serving.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::rollout::{self, Waiter};
use super::{GATEWAY, LABELS, MANAGER, Progress, abilities, address, adoption, removal, rivals, storage};
use crate::api::{
    Api, CLAIM, CONFIG_MAP, DEFINITION, DEPLOYMENT, Kind, Name, SECRET, SERVICE, SERVICE_MONITOR, WEBHOOKS,
    text,
};
use crate::error::{Error, Result};
use crate::{CONTROLLER, Definition, Values, manifests};

/// The first with webhooks' match conditions.
const OLDEST_KUBERNETES: u32 = 30;
const S3_KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

/// Returns once all serves, with lines that say how to reach it. `recorded` has the last install's
/// settings, or is null.
pub async fn install(
    client: kube::Client,
    namespace: &str,
    values: &Values,
    recorded: &Value,
    definitions: &[Definition],
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Vec<String>> {
    let api = Api::new(client.clone(), MANAGER);
    let deadline = Instant::now() + timeout;
    let mut objects = manifests(namespace, values, definitions, abilities(client).await?)?;
    progress.step("checking the cluster");
    check_cluster(&api, namespace, values).await?;
    rehearse(&api, &mut objects, progress).await?;
    if values.moves_storage(recorded) {
        progress.warn("stored code does not move to the new storage; deploy again what was uploaded");
    }

    progress.step("applying the manifests");
    let (mut deployments, mut others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|it| Name::of(it).kind == DEPLOYMENT);
    // The settings are recorded last, as a rehearsal does not judge a node port.
    others.sort_by_key(|it| Name::of(it) == CONFIG_MAP.named(namespace, "hearth"));
    let (mut postponed, mut has_repaired) = (None, false);
    for object in others {
        let name = Name::of(object);
        match name.kind {
            DEFINITION => has_repaired |= adoption::adopt(&api, object, progress).await?,
            CLAIM => storage::apply(&api, object, deadline).await?,
            // Only a running controller can judge a setting.
            CONFIG_MAP if name.name == "config-domain" => postponed = Some(object),
            _ => drop(api.apply(object).await?),
        }
    }

    // Old gateways stay until new ones are ready. Going first, they find a bad image before it costs the controller.
    let controller = api.get(DEPLOYMENT.named(namespace, CONTROLLER)).await?;
    if controller.as_ref().is_some_and(rollout::is_complete) {
        deployments.sort_by_key(|it| Name::of(it).name != GATEWAY);
    }
    let waiter = Waiter { api: &api, deadline, progress };
    for deployment in deployments {
        let applied = api.apply(deployment).await?;
        if has_repaired && controller.is_some() && Name::of(deployment).name == CONTROLLER {
            restart(&api, &applied).await?;
        }
        waiter.rolled_out(Name::of(deployment)).await?;
    }
    waiter.admitting(namespace, values, definitions).await?;
    let domain = match postponed {
        Some(map) => address::general_domain(&apply_domain(&api, map, recorded).await?),
        None => None,
    };
    if let Some(warning) = address::outranked(&values.domain, domain.as_deref()) {
        progress.warn(&warning);
    }
    removal::prune(&api, &objects, values, progress).await?;

    let service = api.get(SERVICE.named(namespace, GATEWAY)).await?.unwrap_or_default();
    let nodes = api.list(Kind("v1", "Node"), "", (LABELS, "")).await.unwrap_or_default();
    Ok(address::directions(&service, &nodes, values, domain.as_deref()))
}

/// A watch that began under a pruning definition goes on pruning.
async fn restart(api: &Api, deployment: &Value) -> Result<()> {
    let annotations = json!({"hearth/restarted-after": deployment["metadata"]["resourceVersion"]});
    let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
    api.merge(Name::of(deployment), &patch).await.map(drop)
}

/// A setting that Kubernetes refuses is then neither recorded nor half applied.
async fn rehearse(api: &Api, objects: &mut [Value], progress: &dyn Progress) -> Result<()> {
    for object in objects {
        match Name::of(object).kind {
            CLAIM => storage::settle(api, object, progress).await?,
            SERVICE | DEPLOYMENT | SERVICE_MONITOR => match api.rehearse_apply(object).await {
                // Its namespace is yet to be made.
                Err(error) if error.code == Some(404) => {}
                outcome => drop(outcome?),
            },
            _ => {}
        }
    }
    Ok(())
}

/// Returns what `config-domain` then holds. The last install's domain is withdrawn, but not an uninstalled one's.
async fn apply_domain(api: &Api, map: &Value, recorded: &Value) -> Result<Value> {
    let is_ours_to_change = map["data"].is_object() || !text(recorded, "/domain").is_empty();
    match api.get(Name::of(map)).await? {
        Some(present) if !is_ours_to_change => Ok(present),
        _ => api.apply(map).await,
    }
}

async fn check_cluster(api: &Api, namespace: &str, values: &Values) -> Result<()> {
    let version = api.version().await?;
    if text(&version, "/minor").trim_end_matches('+').parse().is_ok_and(|it: u32| it < OLDEST_KUBERNETES) {
        let version = text(&version, "/gitVersion");
        return Err(Error::new(format!(
            "hearth needs Kubernetes 1.{OLDEST_KUBERNETES} or later, not {version}"
        )));
    }
    let mut present = Vec::<Value>::new();
    for kind in [DEPLOYMENT].into_iter().chain(WEBHOOKS) {
        present.extend(api.list(kind, "", (LABELS, "")).await?);
    }
    rivals::check(&present, &values.dialects)?;
    let login = SECRET.named(namespace, &values.storage.s3.secret);
    if login.name.is_empty() {
        return Ok(());
    }
    let flaw = match api.get(login).await? {
        Some(secret) if S3_KEYS.iter().all(|key| secret["data"][key].is_string()) => return Ok(()),
        Some(_) => "lacks a key",
        None => "does not exist",
    };
    Err(Error::new(format!("{login} {flaw}; make it first, with the keys {}", S3_KEYS.join(" and "))))
}
