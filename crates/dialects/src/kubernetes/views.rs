//! Builds the Pods and Deployments that show what is running.

use std::time::SystemTime;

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
            "containerStatuses": [self.container_status(true, json!({"running": {"startedAt": since}}))],
        });
        json!({"metadata": self.metadata(name, &since), "spec": self.pod_spec(), "status": status})
    }

    pub fn ended_pod(&self, name: &str, reason: &str, message: &str) -> Value {
        let state = json!({"terminated": {"exitCode": 0, "reason": reason}});
        let status = json!({
            "phase": "Succeeded",
            "reason": reason,
            "message": message,
            "containerStatuses": [self.container_status(false, state)],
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

    fn container_status(&self, ready: bool, state: Value) -> Value {
        let (name, image) = (self.container, self.image);
        json!({"name": name, "image": image, "imageID": "", "ready": ready, "restartCount": 0, "state": state})
    }
}

/// Seconds since 1970, as Kubernetes writes a time.
pub fn time(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_string()
}
