//! A Function's instances, as the Pods and the Deployment that Kubeless would have.
//!
//! Kubeless's clients know a Function's state only by its pods, and reach its log only through one. So where
//! no instance shows that state, a pod stands for the Function itself.

use std::time::{Duration, UNIX_EPOCH};

use hearth_model::Resident;
use serde_json::{Value, json};

use crate::kubeless::{Labelled, Service};
use crate::kubernetes::views::Group;
use crate::status::{Condition, Truth};

/// Keeps the names apart from those of a Fission function's pods.
const INFIX: &str = "-kubeless-";
/// The fewest at which the Serverless plugin stops waiting.
const HOPELESS_RESTARTS: u32 = 3;

pub struct FunctionView {
    pub function: Labelled,
    /// In the place of an image.
    pub runtime: String,
    pub service: Option<Service>,
    /// `None` until there is one for the present spec.
    pub ready: Option<Condition>,
}

impl FunctionView {
    pub fn pods(&self, instances: &[Resident]) -> Vec<Value> {
        let (group, main) = (self.group(), &*self.function.metadata.name.name);
        let name = |instance: &str| format!("{main}{INFIX}{instance}");
        let spec = |sidecars: &[&str]| {
            let sidecars =
                sidecars.iter().filter(|it| **it != main).map(|it| json!({"name": it, "image": ""}));
            let containers = [json!({"name": main, "image": self.runtime})].into_iter().chain(sidecars);
            json!({"containers": Vec::from_iter(containers)})
        };
        let stand_in = match self.ready.as_ref().map(|ready| (ready.status, ready.message.as_str())) {
            Some((Truth::True, _)) => instances.is_empty().then(|| {
                let created = Duration::from_secs(self.function.metadata.created.unsigned_abs());
                group.pod(&name("idle"), UNIX_EPOCH + created)
            }),
            Some((Truth::False, cause)) => {
                let mut pod = group.waiting_pod(&name("failed"), &spec(&[]), "CrashLoopBackOff", cause);
                pod["status"]["containerStatuses"][0]["restartCount"] = HOPELESS_RESTARTS.into();
                Some(pod)
            }
            undecided => {
                let step = undecided.map_or("", |(_, step)| step);
                Some(group.waiting_pod(&name("starting"), &spec(&[]), "ContainerCreating", step))
            }
        };
        let running = instances.iter().map(|instance| {
            let containers = Vec::from_iter(instance.containers.iter().map(|it| it.name.as_str()));
            group.pod_of_containers(&name(&instance.name), &spec(&containers), instance)
        });
        stand_in.into_iter().chain(running).collect()
    }

    /// The inverse of the names in [`Self::pods`]: a Function's name, and an instance's.
    pub fn parse_pod_name(pod: &str) -> Option<(&str, &str)> {
        pod.rsplit_once(INFIX).filter(|(_, instance)| !instance.contains('-'))
    }

    /// It counts the pods, so that `kubeless function ls` takes an idle Function for ready.
    pub fn deployment(&self, instances: &[Resident]) -> Value {
        let pods = self.pods(instances);
        let ready = pods.iter().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true).count();
        self.group().deployment(&self.function.metadata.name.name, pods.len(), ready)
    }

    pub fn service(&self) -> Option<Value> {
        self.service.as_ref().map(|service| service.on_machine(&self.function))
    }

    fn group(&self) -> Group<'_> {
        let metadata = &self.function.metadata;
        Group {
            namespace: &metadata.name.namespace,
            created: metadata.created,
            owner: Some(self.function.owner()),
            labels: json!(self.function.labels),
            container: &metadata.name.name,
            image: &self.runtime,
        }
    }
}
