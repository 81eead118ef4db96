//! Says in plain words why a Deployment's pods are not ready.

use serde_json::Value;

use crate::api::{items, text};

#[derive(Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: String,
    /// Whether it takes a change to remove it. Room and volumes may come by themselves.
    pub is_lasting: bool,
}

pub fn of_deployment(deployment: &Value) -> Option<Obstacle> {
    let refusal = condition(deployment, "ReplicaFailure").filter(|it| it["status"] == "True")?;
    lasting(format!("Kubernetes refuses its pod: {}", text(refusal, "/message")))
}

pub fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready").is_some_and(|it| it["status"] == "True")
}

pub fn of_pod(pod: &Value) -> Option<Obstacle> {
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|it| it["status"] == "False") {
        let message = text(unscheduled, "/message");
        let cause = match message.contains("PersistentVolumeClaim") {
            true => "the claim hearth-artifacts has no volume; name a class that can make one with \
                     --storage-class, make a PersistentVolume, or use --s3-bucket"
                .to_owned(),
            false => format!("no node can take its pod: {message}"),
        };
        return Some(Obstacle { cause, is_lasting: false });
    }
    items(pod, "/status/containerStatuses").iter().find_map(of_container)
}

fn of_container(status: &Value) -> Option<Obstacle> {
    let message = text(status, "/state/waiting/message");
    match text(status, "/state/waiting/reason") {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            lasting(format!("the image {} cannot be pulled: {message}", text(status, "/image")))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            lasting(format!("its container cannot be made: {message}"))
        }
        _ if status["state"]["running"].is_object() && status["restartCount"].as_u64() < Some(2) => None,
        _ => {
            let end = status.pointer("/state/terminated").or(status.pointer("/lastState/terminated"))?;
            lasting(match text(end, "/reason") {
                "OOMKilled" => "it ran out of memory; raise its limit".to_owned(),
                _ => format!("it exits with code {}: {}", end["exitCode"], text(end, "/message").trim()),
            })
        }
    }
}

fn lasting(cause: String) -> Option<Obstacle> {
    Some(Obstacle { cause, is_lasting: true })
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|it| it["type"] == name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crash_is_told_in_the_container_s_own_words() {
        let pod = json!({"status": {"containerStatuses": [{
            "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
            "lastState": {"terminated": {"exitCode": 1, "message": "error: the disk is full\n"}},
        }]}});
        assert_eq!(of_pod(&pod), lasting("it exits with code 1: error: the disk is full".into()));
    }

    #[test]
    fn a_missing_volume_may_still_come_and_a_starting_pod_has_no_obstacle() {
        let message = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.";
        let pod = json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}});
        let obstacle = of_pod(&pod).unwrap();
        assert!(obstacle.cause.contains("--storage-class") && !obstacle.is_lasting);
        let starting = json!({"state": {"waiting": {"reason": "ContainerCreating"}}});
        assert_eq!(of_pod(&json!({"status": {"containerStatuses": [starting]}})), None);
    }
}
