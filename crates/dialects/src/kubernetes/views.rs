//! Builds the Pods and Deployments that show what is running.

use std::time::SystemTime;

use hearth_model::Resident;
use jiff::Timestamp;
use serde_json::{Value, json};

/// What like instances have in common.
pub(crate) struct Group<'a> {
    pub namespace: &'a str,
    /// In seconds since 1970.
    pub created: i64,
    pub owner: Option<Value>,
    pub labels: Value,
    pub container: &'a str,
    pub image: &'a str,
}

impl Group<'_> {
    pub fn pod(&self, name: &str, since: SystemTime) -> Value {
        let since = time(Timestamp::try_from(since).map_or(self.created, Timestamp::as_second));
        let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": since});
        let status = json!({
            "phase": "Running",
            "startTime": since,
            "conditions": [condition("Ready"), condition("ContainersReady")],
            "containerStatuses": self.statuses(true, &json!({"running": {"startedAt": since}})),
        });
        json!({"metadata": self.metadata(name, &since), "spec": self.pod_spec(), "status": status})
    }

    /// For an instance that runs the containers of `spec`.
    pub fn pod_of_containers(&self, name: &str, spec: &Value, instance: &Resident) -> Value {
        let mut pod = self.pod(name, instance.since);
        let (status, running) = (&mut pod["status"], &instance.containers);
        let since = status["startTime"].clone();
        status["containerStatuses"] = container_statuses(&spec["containers"], |name| {
            let live = running.iter().find(|it| name == &it.name);
            let (is_ready, restarts) = live.map_or((true, 0), |it| (it.is_ready, it.restarts));
            (is_ready, restarts, json!({"running": {"startedAt": since}}))
        });
        let done = json!({"terminated": {"exitCode": 0, "reason": "Completed"}});
        status["initContainerStatuses"] =
            container_statuses(&spec["initContainers"], |_| (true, 0, done.clone()));
        if running.iter().any(|it| !it.is_ready) {
            let conditions = status["conditions"].as_array_mut().into_iter().flatten();
            conditions.for_each(|condition| condition["status"] = "False".into());
        }
        pod["spec"] = spec.clone();
        pod
    }

    pub fn waiting_pod(&self, name: &str, spec: &Value, reason: &str, message: &str) -> Value {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        let status = json!({
            "phase": "Pending",
            "reason": reason,
            "message": message,
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": container_statuses(&spec["containers"], |_| (false, 0, state.clone())),
        });
        json!({"metadata": self.metadata(name, &time(self.created)), "spec": spec, "status": status})
    }

    pub fn ended_pod(&self, name: &str, reason: &str, message: &str) -> Value {
        let state = json!({"terminated": {"exitCode": 0, "reason": reason}});
        let status = json!({
            "phase": "Succeeded",
            "reason": reason,
            "message": message,
            "containerStatuses": self.statuses(false, &state),
        });
        json!({"metadata": self.metadata(name, &time(self.created)), "spec": self.pod_spec(), "status": status})
    }

    pub fn deployment(&self, name: &str, wanted: usize, ready: usize) -> Value {
        let mut metadata = self.metadata(name, &time(self.created));
        metadata["generation"] = 1.into();
        let available = if ready >= wanted { "True" } else { "False" };
        json!({
            "metadata": metadata,
            "spec": {
                "replicas": wanted,
                "selector": {"matchLabels": self.labels},
                "template": {"metadata": {"labels": self.labels}, "spec": self.pod_spec()},
            },
            "status": {
                "observedGeneration": 1,
                "replicas": ready,
                "updatedReplicas": ready,
                "readyReplicas": ready,
                "availableReplicas": ready,
                "unavailableReplicas": wanted.saturating_sub(ready),
                "conditions": [{"type": "Available", "status": available}],
            },
        })
    }

    fn metadata(&self, name: &str, created: &str) -> Value {
        json!({
            "name": name,
            "namespace": self.namespace,
            "labels": self.labels,
            "creationTimestamp": created,
            "ownerReferences": self.owner.as_slice(),
        })
    }

    fn pod_spec(&self) -> Value {
        json!({"containers": [{"name": self.container, "image": self.image}]})
    }

    fn statuses(&self, is_ready: bool, state: &Value) -> Value {
        container_statuses(&self.pod_spec()["containers"], |_| (is_ready, 0, state.clone()))
    }
}

/// From a container's name, `state_of` gives whether it is ready, its restarts and its state.
fn container_statuses(containers: &Value, state_of: impl Fn(&Value) -> (bool, u32, Value)) -> Value {
    let status = |container: &Value| {
        let (name, image) = (&container["name"], &container["image"]);
        let (ready, restarts, state) = state_of(name);
        let id = image.as_str().filter(|image| image.contains('@')).unwrap_or_default();
        json!({"name": name, "image": image, "imageID": id, "ready": ready, "restartCount": restarts, "state": state})
    };
    containers.as_array().into_iter().flatten().map(status).collect()
}

/// Seconds since 1970, as Kubernetes writes a time.
pub fn time(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_string()
}
