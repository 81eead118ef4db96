//! A Revision's instances, as the Deployment and the Pods that Knative would have.

use hearth_model::Resident;
use serde_json::{Value, json};

use crate::knative::lowering::pod_facts;
use crate::knative::revision_status::{ACTIVE, DEPLOYING, pinned_images};
use crate::knative::status::{State, Status};
use crate::knative::{GROUP, names};
use crate::kubernetes::Metadata;
use crate::kubernetes::containers::PodFacts;
use crate::kubernetes::views::Group;
use crate::status::READY;

/// In place of an instance's name.
const NOT_STARTED: &str = "starting";

/// The little of a Revision that views show.
pub struct RevisionView {
    pub metadata: Metadata,
    facts: PodFacts,
    serving: String,
    /// Of a Pod.
    spec: Value,
    /// What holds up a start, if one is wanted.
    obstacle: Option<State>,
}

impl RevisionView {
    pub fn of(metadata: Metadata, revision: &Value) -> Self {
        let (status, declared) = (Status::of(revision), &revision["spec"]);
        let images = pinned_images(&status);
        let list = |key: &str| declared[key].as_array().into_iter().flatten();
        let shown = |container: &Value| {
            let mut shown = container.clone();
            images
                .get(container["name"].as_str().unwrap_or_default())
                .inspect(|it| shown["image"] = json!(it));
            shown
        };
        let mut spec =
            only(declared, &["serviceAccountName", "imagePullSecrets", "securityContext", "volumes"]);
        for key in ["containers", "initContainers"].into_iter().filter(|key| list(key).next().is_some()) {
            spec[key] = list(key).map(shown).collect();
        }
        let serving = list("containers").find(|it| it["ports"][0].is_object()).or(list("containers").next());
        let unready = status.condition(READY).filter(|ready| !ready.is_true());
        let unwoken = status.condition(ACTIVE).filter(|it| !it.is_true() && it.reason != "NoTraffic");
        let is_routed = revision["metadata"]["labels"][names::ROUTING_STATE] != "reserve";
        Self {
            facts: pod_facts(&metadata, revision),
            serving: serving.and_then(|it| it["name"].as_str()).unwrap_or_default().to_owned(),
            obstacle: unready.or(unwoken).filter(|it| is_routed || it.reason == DEPLOYING).cloned(),
            spec,
            metadata,
        }
    }

    /// One for each instance, in their order. While none can start there is one that waits, since clients
    /// reach a log only through a Pod.
    pub fn pods(&self, instances: &[Resident]) -> Vec<Value> {
        let (group, name) = (self.group(), |instance: &str| format!("{}-{instance}", self.facts.name));
        let waiting = self.obstacle.iter().filter(|_| instances.is_empty()).map(|obstacle| {
            let reason = match obstacle.reason.as_str() {
                _ if !obstacle.is_false() => "ContainerCreating",
                "ContainerMissing" => "ImagePullBackOff",
                reason if reason.starts_with("ExitCode") || reason == "TimedOut" => "CrashLoopBackOff",
                reason => reason,
            };
            group.waiting_pod(&name(NOT_STARTED), &self.spec, reason, &obstacle.message)
        });
        let running = instances.iter().map(|it| group.pod_of_containers(&name(&it.name), &self.spec, it));
        let annotated = |mut pod: Value| {
            pod["metadata"]["annotations"] = json!(self.facts.annotations);
            pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] = json!(self.serving);
            pod
        };
        waiting.chain(running).map(annotated).collect()
    }

    /// The instance that one of [`Self::pods`] is named for.
    pub fn instance_of<'a>(&self, pod: &'a str) -> Option<&'a str> {
        pod.rsplit_once('-').filter(|(stem, _)| *stem == self.facts.name).map(|(_, instance)| instance)
    }

    pub fn deployment(&self, wanted: u32, ready: u32) -> Value {
        let mut deployment = self.group().deployment(&self.facts.name, wanted as usize, ready as usize);
        deployment["metadata"]["annotations"] = json!(self.facts.annotations);
        deployment["spec"]["selector"] = json!({"matchLabels": {names::REVISION_UID: self.metadata.uid}});
        deployment["spec"]["template"]["spec"] = self.spec.clone();
        deployment
    }

    fn group(&self) -> Group<'_> {
        Group {
            namespace: &self.facts.namespace,
            created: self.metadata.created,
            owner: Some(self.metadata.as_owner(&format!("{GROUP}/v1"), "Revision")),
            labels: json!(self.facts.labels),
            container: &self.serving,
            image: "",
        }
    }
}

fn only(object: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, object.get(key)?.clone()))).collect()
}
