//! Applies the manifests in an order that keeps a running installation serving.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::rollout::{self, Waiter};
use super::{GATEWAY, LABELS, MANAGER, POLL_PERIOD, Progress, abilities, address, adoption, removal, rivals};
use crate::api::{Api, DEFINITION, DEPLOYMENT, Kind, Name, SECRET, SERVICE, WEBHOOKS, text};
use crate::error::{Error, Result};
use crate::{CONTROLLER, Definition, Values, manifests};

/// The first with webhooks' match conditions.
const OLDEST_KUBERNETES: u32 = 30;
const S3_KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

/// Returns once all serves, with lines that say how to reach it.
pub async fn install(
    client: kube::Client,
    namespace: &str,
    values: &Values,
    definitions: &[Definition],
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Vec<String>> {
    let api = Api::new(client.clone(), MANAGER);
    let deadline = Instant::now() + timeout;
    let objects = manifests(namespace, values, definitions, abilities(client).await?)?;
    progress.step("checking the cluster");
    check_cluster(&api, namespace, values).await?;

    progress.step("applying the manifests");
    let (mut deployments, others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|it| Name::of(it).kind == DEPLOYMENT);
    let mut postponed = None;
    for object in others {
        let name = Name::of(object);
        match name.kind.1 {
            _ if name.kind == DEFINITION => adoption::adopt(&api, object, progress).await?,
            "PersistentVolumeClaim" => apply_claim(&api, object, deadline).await?,
            // Only a running controller can judge a setting.
            "ConfigMap" if name.name == "config-domain" => postponed = Some(object),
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
        api.apply(deployment).await?;
        waiter.rolled_out(Name::of(deployment)).await?;
    }
    waiter.admitting(namespace, values, definitions).await?;
    if let Some(object) = postponed
        && let Some(warning) = address::outranked(&values.domain, &api.apply(object).await?)
    {
        progress.warn(&warning);
    }
    removal::prune(&api, &objects, values).await?;

    let service = api.get(SERVICE.named(namespace, GATEWAY)).await?.unwrap_or_default();
    let nodes = api.list(Kind("v1", "Node"), "", (LABELS, "")).await.unwrap_or_default();
    Ok(address::directions(&service, &nodes, values))
}

/// A claim's class cannot change, but one that never got a volume holds nothing and can be made again.
async fn apply_claim(api: &Api, claim: &Value, deadline: Instant) -> Result<()> {
    loop {
        let Err(error) = api.apply(claim).await else { return Ok(()) };
        let present = api.get(Name::of(claim)).await?;
        let is_unbound = present.is_some_and(|it| it["spec"]["volumeName"].is_null());
        if error.code != Some(422) || !is_unbound || Instant::now() > deadline {
            return Err(error);
        }
        api.delete(Name::of(claim)).await?;
        while api.get(Name::of(claim)).await?.is_some() && Instant::now() < deadline {
            sleep(POLL_PERIOD).await;
        }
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
