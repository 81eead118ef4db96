//! Runs a build's steps as the init containers of a pod that is there for this build alone.
//!
//! A fetcher comes before them, and the agent, which starts once they have all succeeded, uploads the result.

use std::pin::pin;
use std::time::Duration;

use futures::{AsyncRead, AsyncReadExt};
use hearth_builds::announcement;
use hearth_builds::limits::{MAX_OUTPUT_BYTES, too_much_output};
use hearth_builds::secrecy::Secrets;
use hearth_dispatch::Builder;
use hearth_model::{Build, Container, Digest, ObjectRef, Sensitive, Steps};
use hearth_telemetry::{LineWriter, Log};
use hearth_wire::pod::Post;
use kube::api::LogParams;
use kube::core::Request;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::pods::{Blueprint, hash};
use crate::{Cluster, DeploymentName};

const READ_BYTES: usize = 16 << 10;
/// Between tries to read the log of a container that has not started.
const RETRY: Duration = Duration::from_millis(500);
/// For what the steps have printed, once the outcome is known.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Dropping it removes the pod.
struct Workshop<'a> {
    cluster: &'a Cluster,
    pool: ObjectRef,
    deployment: DeploymentName,
    has_outcome: CancellationToken,
}

pub async fn run(
    cluster: &Cluster,
    source: Digest,
    steps: Steps,
    secrets: &[Sensitive<String>],
    log: &Log,
) -> Result<Digest, String> {
    let Steps { namespace, containers, workspace, template, .. } = steps;
    let (template, secrets) = (template.ok_or("it describes no pod")?, Secrets::new(&[], secrets)?);
    // A name of its own, so that it never meets what is left of an earlier try.
    let deployment =
        DeploymentName::new(&namespace.as_str().into(), &template.stem, hash(&fastrand::u128(..)));
    let copies = vec![(workspace.clone(), source)];
    let workshop =
        Workshop::open(cluster, deployment, Blueprint { copies, ..Blueprint::new(*template, Post::Packer) });

    // The kubelet gives the steps their variables and Secrets, and the agent needs none.
    let bare = Steps { namespace, workspace, containers: Vec::new(), volumes: Vec::new(), template: None };
    let order = Build { pool: Some(workshop.pool.clone()), ..Build::of_steps(source, bare, Vec::new()) };
    let mut building = pin!(cluster.builders().run(order, log));
    let mut copying = pin!(workshop.copy_output(&containers, &secrets, log));
    let outcome = tokio::select! {
        outcome = &mut building => {
            workshop.has_outcome.cancel();
            _ = timeout(LAST_WORDS, copying).await;
            outcome
        }
        copied = &mut copying => {
            copied?;
            building.await
        }
    };
    outcome.map_err(|cause| secrets.masked(&cause))
}

impl<'a> Workshop<'a> {
    fn open(cluster: &'a Cluster, deployment: DeploymentName, blueprint: Blueprint) -> Self {
        let pool = deployment.object();
        cluster.builders().set_deployment(&pool, Some(deployment.clone()));
        cluster.update(|state| state.keep_builder(pool.clone(), &deployment, blueprint));
        Self { cluster, pool, deployment, has_outcome: CancellationToken::new() }
    }

    /// Fails if there is too much of it.
    async fn copy_output(&self, steps: &[Container], secrets: &Secrets, log: &Log) -> Result<(), String> {
        let (mut buffer, mut total) = (vec![0; READ_BYTES], 0);
        for step in steps {
            let Some(output) = self.output_of(&step.name).await else { break };
            log.note(&announcement(step));
            let (mut output, mut mask) = (pin!(output), secrets.mask());
            let filter = Box::new(move |piece: &[u8]| mask.apply(piece));
            let mut lines =
                LineWriter::new(log.clone(), "build").of_container(&step.name).filtered(Some(filter));
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                lines.write(&buffer[..length]);
                total += length;
                if total > MAX_OUTPUT_BYTES {
                    return Err(too_much_output());
                }
            }
        }
        Ok(())
    }

    /// Waits for the container to start. `None` if the build has ended without it.
    async fn output_of(&self, container: &str) -> Option<impl AsyncRead + use<>> {
        let parameters =
            LogParams { container: Some(container.to_owned()), follow: true, ..LogParams::default() };
        let pods = Request::new(format!("/api/v1/namespaces/{}/pods", self.deployment.namespace));
        loop {
            let is_last_try = self.has_outcome.is_cancelled();
            if let Some(pod) = self.cluster.read(|state| state.builder_pod(&self.deployment))
                && let Ok(output) =
                    self.cluster.0.client.request_stream(pods.logs(&pod.name, &parameters).ok()?).await
            {
                return Some(output);
            }
            if is_last_try {
                return None;
            }
            self.has_outcome.run_until_cancelled(sleep(RETRY)).await;
        }
    }
}

impl Drop for Workshop<'_> {
    fn drop(&mut self) {
        self.cluster.remove_builder(&self.pool);
    }
}
