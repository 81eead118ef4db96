//! Makes the calls that the state asks for, a few at a time, and wakes it when an alarm is due.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hearth_model::{Failure, Reason};
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::json;
use tokio::time::{sleep_until, timeout};

use super::{AUTOSCALERS, DEPLOYMENTS, PODS, SECRETS, api, logs};
use crate::Cluster;
use crate::explain::Hindrance;
use crate::pods::manifests;
use crate::seen::SeenDeployment;
use crate::state::{Outcome, State, Subject, Write};

/// In `managedFields`.
const MANAGER: &str = "hearth-pods";
const MOST_CALLS: usize = 16;
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn keep_writing(cluster: &Cluster) -> Infallible {
    let mut calls = FuturesUnordered::new();
    loop {
        cluster.update_quietly(|_| {});
        while calls.len() < MOST_CALLS
            && let Some((subject, write)) = cluster.update_quietly(State::next_write)
        {
            calls.push(call(cluster, subject, write));
        }
        let (alarm, _) = cluster.read(State::outlook);
        let alarm = async {
            match alarm {
                Some(time) => sleep_until(time.into()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            Some((subject, outcome)) = calls.next() => cluster.update_quietly(|state| state.end_write(subject, outcome)),
            () = cluster.0.has_work.notified() => {}
            () = alarm => {}
        }
    }
}

async fn call(cluster: &Cluster, subject: Subject, write: Write) -> (Subject, Outcome) {
    let (kind, namespace, name) = match &subject {
        Subject::Pod(pod) => ("pod", &pod.namespace, &pod.name),
        Subject::Deployment(deployment) => ("Deployment", &deployment.namespace, &deployment.name),
    };
    let creates = matches!(write, Write::Apply(_) | Write::Equip { .. });
    let deletes = matches!(write, Write::DeleteDeployment { .. });
    let unavailable = |cause| Hindrance::Slow(format!("hearth cannot write to the Kubernetes API: {cause}"));
    let setback = match timeout(CALL_TIMEOUT, perform(cluster, namespace, name, write)).await {
        Ok(Ok(outcome)) => return (subject, outcome),
        Ok(Err(kube::Error::Api(status))) => {
            let refusal =
                |reason| Failure::new(reason, format!("Kubernetes refuses the {kind}: {}", status.message));
            match status.code {
                404 if !creates => return (subject, Outcome::Missing),
                // Another has its name now, which the watch will show.
                409 if deletes => return (subject, Outcome::Missing),
                // Its owner is about to go too.
                403 if status.message.ends_with("is being terminated") => {
                    return (subject, Outcome::Failed(Hindrance::Slow(status.message.clone())));
                }
                400 | 422 => Hindrance::Fatal(refusal(Reason::SpecializationFailed)),
                403 | 404 => Hindrance::Blocked(refusal(Reason::RuntimeUnavailable)),
                _ => unavailable(status.message.clone()),
            }
        }
        Ok(Err(error)) => unavailable(error.to_string()),
        Err(_) => unavailable(format!("it did not answer within {} s", CALL_TIMEOUT.as_secs())),
    };
    tracing::warn!("a write for the {kind} {namespace}/{name} will be repeated: {}", setback.words());
    (subject, Outcome::Failed(setback))
}

async fn perform(cluster: &Cluster, namespace: &str, name: &str, write: Write) -> kube::Result<Outcome> {
    let api = |kind| api(cluster, kind, Some(namespace));
    let applying = PatchParams::apply(MANAGER).force();
    let merging = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    let apply = async |kind, manifest| api(kind).patch(name, &applying, &Patch::Apply(manifest)).await;
    let merge = async |kind, patch| api(kind).patch(name, &merging, &Patch::Merge(patch)).await;
    Ok(match write {
        Write::Apply(manifest) => Outcome::Written(SeenDeployment::of(&apply(DEPLOYMENTS, manifest).await?)),
        Write::Scale(replicas) => Outcome::Written(SeenDeployment::of(
            &merge(DEPLOYMENTS, json!({"spec": {"replicas": replicas}})).await?,
        )),
        Write::Equip { ticket, autoscaler } => {
            apply(SECRETS, ticket).await?;
            if let Some(autoscaler) = autoscaler {
                apply(AUTOSCALERS, autoscaler).await?;
            }
            Outcome::Equipped
        }
        Write::DeleteDeployment { uid } => {
            let only_that = Preconditions { uid: Some(uid), resource_version: None };
            _ = api(DEPLOYMENTS).delete(name, &DeleteParams::background().preconditions(only_that)).await?;
            Outcome::Deleted
        }
        Write::Detach(patch) => merge(PODS, patch).await.map(|_| Outcome::Detached)?,
        Write::MakeFirstToGo => merge(PODS, manifests::first_to_go()).await.map(|_| Outcome::Ranked)?,
        Write::ReadLastWords(sources) => {
            logs::read(cluster, sources).await;
            Outcome::Read
        }
        Write::DeletePod => {
            api(PODS).delete(name, &DeleteParams::default()).await.map(|_| Outcome::Deleted)?
        }
    })
}
