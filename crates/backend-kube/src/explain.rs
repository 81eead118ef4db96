//! Plain words for what keeps pods from serving. Pure.

use hearth_dispatch::UNPULLED;
use hearth_model::{Failure, Reason};
use hearth_wire::gateway::Obstacle;

use crate::pods::names::{AGENT, is_own};
use crate::seen::{End, SeenContainer, SeenPod, Waiting};

/// Of a container's last words.
const MAX_OUTPUT_LINES: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// Nothing is wrong yet.
    Slow(String),
    /// It may pass, as when a node is added, so a start goes on waiting.
    Blocked(Failure),
    /// A start that waits fails.
    Fatal(Failure),
}

impl Hindrance {
    pub fn obstacle(&self) -> Obstacle {
        match self {
            Self::Slow(_) | Self::Blocked(_) => Obstacle::Delay(self.words().to_owned()),
            Self::Fatal(failure) => Obstacle::Failed(failure.clone()),
        }
    }

    pub fn words(&self) -> &str {
        match self {
            Self::Slow(delay) => delay,
            Self::Blocked(failure) | Self::Fatal(failure) => &failure.detail,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Slow(_) => None,
            Self::Blocked(failure) | Self::Fatal(failure) => Some(failure),
        }
    }

    /// For when starts may yet succeed in spite of it.
    pub fn softened(self) -> Self {
        match self {
            Self::Fatal(failure) => Self::Blocked(failure),
            other => other,
        }
    }
}

/// What speaks for several pods that do not serve. One that is on its way keeps the starts waiting.
pub fn of_all(pods: Vec<Option<Hindrance>>) -> Option<Hindrance> {
    let is_hopeless = pods.iter().all(|it| matches!(it, Some(Hindrance::Fatal(_))));
    let worst = pods.into_iter().flatten().max_by_key(|it| it.failure().is_some())?;
    Some(if is_hopeless { worst } else { worst.softened() })
}

/// For a pod that does not serve.
pub fn of_pod(pod: &SeenPod) -> Option<Hindrance> {
    if let Some(message) = &pod.unschedulable {
        // What follows is about pods that might be evicted for it.
        let cause = message.split(" preemption:").next().unwrap_or(message);
        let cause = cause.trim_end_matches("no new claims to deallocate,").trim_end_matches([' ', '.', ',']);
        let detail = format!(
            "the pod cannot be scheduled: {cause}. Lower its resource requests, check its node selector \
             and tolerations, or add a node"
        );
        return Some(Hindrance::Blocked(Failure::new(Reason::RuntimeUnavailable, detail)));
    }
    pod.containers.iter().find_map(|container| {
        let waiting = container.waiting.as_ref().and_then(|waiting| of_waiting(container, waiting));
        let is_over =
            container.is_init && container.is_ready || container.name == AGENT && container.is_running;
        waiting.or_else(|| Some(Hindrance::Fatal(of_end(container, container.crash().filter(|_| !is_over)?))))
    })
}

/// For a pod that is late, and has nothing wrong with it that shows.
pub fn of_lateness(pod: &SeenPod, has_agent: bool) -> Hindrance {
    let init = pod.containers.iter().find(|it| it.is_init && it.is_running && !it.is_ready);
    Hindrance::Slow(match init {
        Some(init) => format!("the init container {} has not finished", init.name),
        None if has_agent => "the pod's containers do not answer yet".into(),
        None if pod.containers.iter().any(|it| it.name == AGENT && it.is_running) => format!(
            "the pod's agent has not reached hearth's controller; check the network policies, and the log of \
             the container {AGENT}"
        ),
        None => "Kubernetes is still pulling the pod's images or mounting its volumes".into(),
    })
}

fn of_waiting(container: &SeenContainer, Waiting { reason, message }: &Waiting) -> Option<Hindrance> {
    let SeenContainer { name, image, .. } = container;
    let failure = |detail| Failure::new(Reason::SpecializationFailed, detail);
    match reason.as_str() {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            // The cause is the same while the kubelet backs off, and so should the words be.
            let cause = message.split_once("ErrImagePull: ").map_or(message.as_str(), |(_, cause)| cause);
            Some(Hindrance::Fatal(failure(format!("the image {image} {UNPULLED}: {cause}"))))
        }
        // Its ticket is written just after the Deployment.
        "CreateContainerConfigError" if is_own(name) => {
            Some(Hindrance::Slow(format!("the agent's container cannot be created yet: {message}")))
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            Some(Hindrance::Fatal(failure(format!("the container {name} cannot be started: {message}"))))
        }
        _ => None,
    }
}

pub fn of_end(container: &SeenContainer, end: &End) -> Failure {
    let name = &container.name;
    let (reason, what) = match (end.reason.as_str(), &container.memory_limit) {
        ("OOMKilled", Some(limit)) => (
            Reason::OutOfMemory,
            format!(
                "the container {name} was killed for passing its memory limit of {limit}; raise the limit"
            ),
        ),
        ("OOMKilled", None) => (
            Reason::OutOfMemory,
            format!(
                "the container {name} was killed as its node ran out of memory; raise its memory request"
            ),
        ),
        ("StartError", _) => {
            (Reason::SpecializationFailed, format!("the container {name} cannot be started"))
        }
        _ => (Reason::InstanceExited, format!("the container {name} exited with code {}", end.exit_code)),
    };
    let lines: Vec<_> = end.message.lines().collect();
    let output = lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].join("\n");
    Failure { exit_code: Some(end.exit_code), ..Failure::new(reason, what).with_output(&output) }
}

/// For the API's refusal to create a pod.
pub fn of_refusal(message: &str) -> Hindrance {
    // What comes before names the pod, which is another at each try.
    let cause = message.split_once(" is forbidden: ").map_or(message, |(_, cause)| cause);
    let detail = match cause.starts_with("exceeded quota") || cause.starts_with("failed quota") {
        true => format!("the namespace's resource quota does not allow another pod: {cause}"),
        false => format!("Kubernetes refuses to create the pod: {cause}"),
    };
    Hindrance::Blocked(Failure::new(Reason::RuntimeUnavailable, detail))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn explain(status: Value) -> Option<Hindrance> {
        let app = json!({"name": "app", "image": "app:1", "resources": {"limits": {"memory": "32Mi"}}});
        let pod = json!({"metadata": {}, "spec": {"containers": [app]}, "status": status});
        of_pod(&SeenPod::of(&serde_json::from_value(pod).unwrap()))
    }

    fn of_state(state: Value, last: Value) -> Option<Hindrance> {
        explain(json!({"containerStatuses": [{"name": "app", "state": state, "lastState": last}]}))
    }

    #[test]
    fn a_pod_on_its_way_has_no_hindrance() {
        assert_eq!(of_state(json!({"waiting": {"reason": "ContainerCreating"}}), json!({})), None);
        let done = json!({"name": "init", "state": {"terminated": {"exitCode": 0}}});
        assert_eq!(explain(json!({"initContainerStatuses": [done]})), None);
    }

    #[test]
    fn a_full_cluster_or_quota_keeps_a_start_waiting() {
        let message =
            "0/1 nodes are available: 1 Insufficient cpu. no new claims to deallocate, preemption: 0/1";
        let found =
            explain(json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}));
        let Some(Obstacle::Delay(words)) = found.map(|it| it.obstacle()) else { panic!() };
        assert!(words.contains("scheduled: 0/1 nodes are available: 1 Insufficient cpu. Lower"), "{words}");

        let refusal = |pod| of_refusal(&format!("pods \"{pod}\" is forbidden: exceeded quota: small"));
        assert_eq!(refusal("a-1"), refusal("a-2"));
        assert!(matches!(refusal("a-1"), Hindrance::Blocked(it) if it.detail.contains("resource quota")));
    }

    #[test]
    fn a_failed_pull_reads_the_same_while_the_kubelet_backs_off() {
        let waiting =
            |reason, message| of_state(json!({"waiting": {"reason": reason, "message": message}}), json!({}));
        let first = waiting("ErrImagePull", "not found");
        assert_eq!(
            first,
            waiting("ImagePullBackOff", "Back-off pulling image \"app:1\": ErrImagePull: not found")
        );
        assert!(matches!(first, Some(Hindrance::Fatal(it)) if it.detail.contains("app:1 cannot be pulled")));
    }

    #[test]
    fn a_crash_has_its_code_and_last_words_and_a_kill_its_limit() {
        let ended = |end| {
            let found =
                of_state(json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"terminated": end}));
            found.unwrap().failure().unwrap().clone()
        };
        let crash = ended(json!({"exitCode": 3, "reason": "Error", "message": "no database\n"}));
        assert_eq!(
            (crash.exit_code, &*crash.detail),
            (Some(3), "the container app exited with code 3\nno database")
        );
        let kill = ended(json!({"exitCode": 137, "reason": "OOMKilled"}));
        assert!(kill.reason == Reason::OutOfMemory && kill.detail.contains("limit of 32Mi"));
    }

    #[test]
    fn starts_fail_only_when_no_pod_is_on_its_way() {
        let fatal = Some(Hindrance::Fatal(Reason::InstanceExited.into()));
        assert_eq!(of_all(vec![fatal.clone(), fatal.clone()]), fatal);
        assert!(matches!(of_all(vec![None, fatal]), Some(Hindrance::Blocked(_))));
        assert_eq!(of_all(vec![None]), None);
    }
}
