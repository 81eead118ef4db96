//! The little that is kept of the pods and Deployments that the API shows.

use std::net::IpAddr;

use hearth_model::{ContainerState, Digest};
use hearth_wire::pod::WORKER_VOLUME;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use crate::pods::manifests::Stamps;
use crate::pods::names::{AGENT, AGENT_STAMP, DELETION_COST, DEPLOYMENT, FIT, TRUST_STAMP};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeenPod {
    /// The one that made it.
    pub deployment: String,
    pub fit: Option<Digest>,
    /// Whether its Deployment has let go of it.
    pub is_detached: bool,
    pub is_first_to_go: bool,
    pub is_terminating: bool,
    pub is_ready: bool,
    pub addresses: Vec<IpAddr>,
    /// The scheduler's words.
    pub unschedulable: Option<String>,
    /// The kubelet's words, once it has given the whole pod up.
    pub ended: Option<String>,
    /// Init containers first.
    pub containers: Vec<SeenContainer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeenContainer {
    pub name: String,
    pub image: String,
    pub memory_limit: Option<String>,
    pub is_init: bool,
    pub is_ready: bool,
    pub is_running: bool,
    pub restarts: u32,
    pub waiting: Option<Waiting>,
    /// How it last ended, whether or not it runs again.
    pub end: Option<End>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct End {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
    /// Tells one end from the next.
    #[serde(rename = "containerID")]
    pub container_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeenDeployment {
    pub uid: String,
    pub generation: i64,
    pub replicas: u32,
    /// Whether its ReplicaSet has done all the removing that was asked of it.
    pub has_shrunk: bool,
    pub is_terminating: bool,
    pub stamps: Stamps,
    /// Why its pods are not created, in the API's words.
    pub refusal: Option<String>,
}

impl SeenPod {
    pub fn of(pod: &DynamicObject) -> Self {
        let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
        let containers = |specs, statuses, is_init| {
            items(&status[statuses]).iter().map(move |status| {
                let spec = items(&spec[specs]).iter().find(|it| it["name"] == status["name"]);
                SeenContainer::of(spec.unwrap_or(&Value::Null), status, is_init)
            })
        };
        let init = containers("initContainers", "initContainerStatuses", true);
        let is_selected = pod.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(DEPLOYMENT));
        let has_ended = status["phase"] == "Failed" || status["phase"] == "Succeeded";
        Self {
            deployment: annotation(pod, DEPLOYMENT).to_owned(),
            fit: annotation(pod, FIT).parse().ok(),
            is_detached: !is_selected,
            is_first_to_go: annotation(pod, DELETION_COST).starts_with('-'),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
            is_ready: condition(status, "Ready", "True").is_some(),
            addresses: items(&status["podIPs"])
                .iter()
                .filter_map(|it| it["ip"].as_str()?.parse().ok())
                .collect(),
            unschedulable: condition(status, "PodScheduled", "False"),
            ended: has_ended.then(|| text(&status["message"])),
            containers: init.chain(containers("containers", "containerStatuses", false)).collect(),
        }
    }

    /// Those that serve, without the agent.
    pub fn users_containers(&self) -> impl Iterator<Item = &SeenContainer> {
        self.containers.iter().filter(|it| !it.is_init && it.name != AGENT)
    }

    pub fn container_states(&self) -> Vec<ContainerState> {
        let state = |it: &SeenContainer| ContainerState {
            name: it.name.clone(),
            is_ready: it.is_ready,
            restarts: it.restarts,
        };
        self.users_containers().map(state).collect()
    }

    /// The containers that have ended since `before`.
    pub fn new_ends<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = (&'a SeenContainer, &'a End)> {
        let is_known = |end: &End| {
            before.containers.iter().flat_map(|it| &it.end).any(|it| it.container_id == end.container_id)
        };
        let ends = self.containers.iter().filter_map(|it| Some((it, it.crash()?)));
        ends.filter(move |(_, end)| !is_known(end))
    }
}

impl SeenContainer {
    fn of(spec: &Value, status: &Value, is_init: bool) -> Self {
        let end = |state: &str| End::deserialize(&status[state]["terminated"]).ok();
        // It is the main container, in whichever list it is.
        let runs_workers = items(&spec["volumeMounts"]).iter().any(|it| it["name"] == WORKER_VOLUME.0);
        Self {
            name: text(&status["name"]),
            image: text(&spec["image"]),
            memory_limit: spec["resources"]["limits"]["memory"].as_str().map(str::to_owned),
            is_init: is_init && !runs_workers,
            is_ready: status["ready"] == true,
            is_running: status["state"]["running"].is_object(),
            restarts: count(&status["restartCount"]),
            waiting: Waiting::deserialize(&status["state"]["waiting"]).ok(),
            end: end("state").or_else(|| end("lastState")),
        }
    }

    /// Its last end, unless that is an init container's success.
    pub fn crash(&self) -> Option<&End> {
        self.end.as_ref().filter(|end| !self.is_init || end.exit_code != 0)
    }

    pub fn is_waiting_for(&self, reason: &str) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.reason == reason)
    }
}

impl SeenDeployment {
    pub fn of(deployment: &DynamicObject) -> Self {
        let (metadata, status) = (&deployment.metadata, &deployment.data["status"]);
        let replicas = count(&deployment.data["spec"]["replicas"]);
        let is_observed = status["observedGeneration"].as_i64() >= metadata.generation;
        let stamp = |key| annotation(deployment, key).to_owned();
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            replicas,
            has_shrunk: is_observed && count(&status["replicas"]) <= replicas,
            is_terminating: metadata.deletion_timestamp.is_some(),
            stamps: Stamps { agent: stamp(AGENT_STAMP), trust: stamp(TRUST_STAMP) },
            refusal: condition(status, "ReplicaFailure", "True").filter(|_| is_observed),
        }
    }
}

fn annotation<'a>(object: &'a DynamicObject, key: &str) -> &'a str {
    object.metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
}

/// Its message.
fn condition(status: &Value, kind: &str, truth: &str) -> Option<String> {
    let found = items(&status["conditions"]).iter().find(|it| it["type"] == kind && it["status"] == truth);
    found.map(|it| text(&it["message"]))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn count(value: &Value) -> u32 {
    value.as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default()
}
