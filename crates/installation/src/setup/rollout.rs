//! Waits until the installation serves.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{LABELS, OWN, POLL_PERIOD, Progress, is_going, obstacles};
use crate::api::{Api, Kind, Name, POD, text};
use crate::error::{Error, Result};
use crate::{Definition, Values};

/// How long an obstacle that needs a change may stand. A registry's hiccup is over sooner.
const PATIENCE: Duration = Duration::from_secs(20);
const QUOTED_LINES: u32 = 5;

pub struct Waiter<'a> {
    pub api: &'a Api,
    pub deadline: Instant,
    pub progress: &'a dyn Progress,
}

pub fn is_complete(deployment: &Value) -> bool {
    let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == *wanted)
}

impl Waiter<'_> {
    pub async fn rolled_out(&self, name: Name<'_>) -> Result<()> {
        self.progress.step(&format!("waiting for {}", name.name));
        let (mut last_unhindered, mut last_cause) = (Instant::now(), None);
        loop {
            let deployment = self.api.get(name).await?;
            let deployment = deployment.ok_or_else(|| Error::new(format!("{name} was deleted meanwhile")))?;
            if is_complete(&deployment) {
                return Ok(());
            }
            let component = text(&deployment, "/metadata/labels/app.kubernetes.io~1component");
            let selector = format!("{},app.kubernetes.io/component={component}", OWN.1);
            let mut pods = self.api.list(POD, name.namespace, (LABELS, &selector)).await?;
            pods.retain(|pod| !is_going(pod) && !obstacles::is_ready(pod));
            let obstacle = obstacles::of_deployment(&deployment).or(pods.iter().find_map(obstacles::of_pod));
            if !obstacle.as_ref().is_some_and(|it| it.is_lasting) {
                last_unhindered = Instant::now();
            }
            let cause = obstacle.map(|it| it.cause);
            if last_unhindered.elapsed() > PATIENCE || Instant::now() > self.deadline {
                let cause = match cause {
                    Some(cause) => cause,
                    None => self.last_words(pods.first()).await,
                };
                return Err(Error::new(format!("{name} is not ready: {cause}")));
            }
            if let Some(cause) = cause.filter(|cause| last_cause.as_ref() != Some(cause)) {
                self.progress.step(&format!("waiting for {}: {cause}", name.name));
                last_cause = Some(cause);
            }
            sleep(POLL_PERIOD).await;
        }
    }

    /// A pod's log, or else the last warning about it.
    async fn last_words(&self, pod: Option<&Value>) -> String {
        let Some(pod) = pod.map(Name::of) else { return "its old pods are still stopping".to_owned() };
        let lines = self.api.last_lines(pod, QUOTED_LINES).await.unwrap_or_default();
        if !lines.trim().is_empty() {
            return format!("its log ends:\n{lines}");
        }
        let about = format!("involvedObject.name={},type=Warning", pod.name);
        let events = self.api.list(Kind("v1", "Event"), pod.namespace, ("fieldSelector", &about)).await;
        match events.unwrap_or_default().last() {
            Some(event) => text(event, "/message").to_owned(),
            None => format!("{pod} is still starting; a longer --timeout may be all it needs"),
        }
    }

    /// The API server learns a little later than the pod's status that the webhook is there.
    pub async fn admitting(&self, home: &str, values: &Values, definitions: &[Definition]) -> Result<()> {
        let served = definitions.iter().find(|it| values.dialects.contains(it.dialect) && it.kind.namespaced);
        let Some(Definition { kind, .. }) = served else { return Ok(()) };
        let sample = json!({
            "apiVersion": format!("{}/{}", kind.group, kind.version),
            "kind": kind.kind,
            "metadata": {"namespace": values.namespaces.first().map_or(home, String::as_str), "name": "hearth-trial"},
        });
        loop {
            match self.api.rehearse(&sample).await {
                // A refusal of the sample is an answer too.
                Err(error) if error.code.is_none_or(|code| code >= 500 || code == 404) => {
                    if Instant::now() > self.deadline {
                        let advice = "let the API server reach port 9443 of the controller's pod";
                        return Err(Error::new(format!("the webhook does not answer; {advice}\n{error}")));
                    }
                    sleep(POLL_PERIOD).await;
                }
                _ => return Ok(()),
            }
        }
    }
}
