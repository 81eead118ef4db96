//! What runs, as the Pods, Deployments and Services that Fission would have, under Fission's labels.

use hearth_model::{ObjectRef, PoolObservation, Resident};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::columns::executor;
use crate::columns::at;
use crate::fission::ENVIRONMENTS;
use crate::kubernetes::Metadata;
use crate::kubernetes::views::{Group, time};

/// Where Fission's CLI looks for the installation, and so a part of every archive's URL.
pub const INSTALL_NAMESPACE: &str = "fission";

/// The Deployments, with their Services, that the CLI takes for a working installation.
const COMPONENTS: [(&str, &str, &str); 4] = [
    ("executor", "executor", "fission-executor"),
    ("router", "router", "fission-router"),
    ("storagesvc", "storagesvc", "fission-storage"),
    ("webhook", "webhook-service", "fission-webhook"),
];

/// The little of an Environment that views show.
pub struct EnvironmentView {
    metadata: Metadata,
    image: String,
    containers: Containers,
}

/// The names and images in a pod's spec, the main container first.
struct Containers(Value);

impl Containers {
    fn of(pod: &Value, main: &str, image: &str) -> Self {
        let brief = |it: &Value| json!({"name": it["name"], "image": it["image"]});
        let list = |key| pod[key].as_array().into_iter().flatten();
        let sidecars = list("containers").filter(|it| !["", main].contains(&at(it, "/name").as_str()));
        let containers = [json!({"name": main, "image": image})].into_iter().chain(sidecars.map(brief));
        let init = Vec::from_iter(list("initContainers").map(brief));
        Self(json!({"containers": Vec::from_iter(containers), "initContainers": init}))
    }

    fn of_function(function: &Value, name: &str) -> Option<Self> {
        let pod = &function["spec"]["podspec"];
        let containers = pod["containers"].as_array().filter(|_| executor(function) == "container")?;
        let main = containers.iter().find(|it| ["", name].contains(&at(it, "/name").as_str()));
        let main = main.or(containers.first())?;
        let own_name = main["name"].as_str().filter(|name| !name.is_empty());
        Some(Self::of(pod, own_name.unwrap_or(name), &at(main, "/image")))
    }

    /// A worker has no containers, whatever the spec says.
    fn pod(&self, group: &Group, name: &str, resident: &Resident) -> Value {
        match resident.containers.is_empty() {
            true => group.pod(name, resident.since),
            false => group.pod_of_containers(name, &self.0, resident),
        }
    }

    fn main(&self, key: &str) -> &str {
        self.0["containers"][0][key].as_str().unwrap_or_default()
    }
}

/// The little of a Function that views show.
pub struct FunctionView {
    pub metadata: Metadata,
    pub environment: ObjectRef,
    /// As written, even if empty: `fission function log` selects by that.
    environment_namespace: String,
    executor: String,
    min_scale: usize,
    /// Those of a container Function.
    containers: Option<Containers>,
}

impl EnvironmentView {
    pub fn of(metadata: Metadata, environment: &Value) -> Self {
        let image = at(environment, "/spec/runtime/image");
        let containers =
            Containers::of(&environment["spec"]["runtime"]["podspec"], &metadata.name.name, &image);
        Self { metadata, image, containers }
    }

    pub fn pods(&self, pool: &PoolObservation) -> Vec<Value> {
        let group = self.group();
        pool.workers
            .iter()
            .map(|worker| self.containers.pod(&group, &self.pod_name(worker), worker))
            .collect()
    }

    pub fn deployment(&self, pool: &PoolObservation) -> Value {
        self.group().deployment(&self.pool_name(), pool.size as usize, pool.workers.len())
    }

    fn pod_name(&self, worker: &Resident) -> String {
        format!("{}-{}", self.pool_name(), worker.name)
    }

    fn pool_name(&self) -> String {
        format!("poolmgr-{}", self.metadata.name.name)
    }

    fn group(&self) -> Group<'_> {
        let Metadata { name, uid, .. } = &self.metadata;
        Group {
            namespace: &name.namespace,
            created: self.metadata.created,
            owner: Some(owner("Environment", &self.metadata)),
            labels: json!({
                "environmentName": name.name,
                "environmentNamespace": name.namespace,
                "environmentUid": uid,
                "executorType": "poolmgr",
                "managed": "true",
            }),
            container: &name.name,
            image: &self.image,
        }
    }
}

impl FunctionView {
    pub fn of(metadata: Metadata, function: &Value) -> Self {
        let environment_namespace = at(function, "/spec/environment/namespace");
        let namespace = match environment_namespace.as_str() {
            "" => &*metadata.name.namespace,
            named => named,
        };
        let min_scale = at(function, "/spec/InvokeStrategy/ExecutionStrategy/MinScale");
        Self {
            environment: ObjectRef::new(ENVIRONMENTS, namespace, &at(function, "/spec/environment/name")),
            executor: executor(function).to_owned(),
            min_scale: min_scale.parse().unwrap_or(0),
            containers: Containers::of_function(function, &metadata.name.name),
            environment_namespace,
            metadata,
        }
    }

    /// One for each instance, in their order. With none there is one that has ended, since clients
    /// reach a log only through a Pod.
    pub fn pods(&self, environment: Option<&EnvironmentView>, instances: &[Resident]) -> Vec<Value> {
        let (group, function) = (self.group(environment), &self.metadata.name.name);
        if instances.is_empty() {
            let message = "the function has no instance now; its log is kept here";
            return vec![group.ended_pod(&format!("{function}-idle"), "Idle", message)];
        }
        let containers = self.containers.as_ref().or(environment.map(|it| &it.containers));
        let pod = |instance: &Resident| {
            // The name that an instance finds in /etc/podinfo.
            let name = format!("{function}-{}", instance.name);
            containers.map_or_else(|| group.pod(&name, instance.since), |it| it.pod(&group, &name, instance))
        };
        instances.iter().map(pod).collect()
    }

    /// The inverse of the names in [`Self::pods`]: a function's name, and an instance's.
    pub fn parse_pod_name(pod: &str) -> Option<(&str, &str)> {
        pod.rsplit_once('-')
    }

    pub fn deployment(&self, environment: Option<&EnvironmentView>, instances: usize) -> Option<Value> {
        let name = format!("{}-{}", self.executor, self.metadata.name.name);
        (self.executor != "poolmgr")
            .then(|| self.group(environment).deployment(&name, instances.max(self.min_scale), instances))
    }

    fn group<'a>(&'a self, environment: Option<&'a EnvironmentView>) -> Group<'a> {
        let Metadata { name, uid, .. } = &self.metadata;
        Group {
            namespace: &name.namespace,
            created: self.metadata.created,
            owner: Some(owner("Function", &self.metadata)),
            labels: json!({
                "functionName": name.name,
                "functionNamespace": name.namespace,
                "functionUid": uid,
                "environmentName": self.environment.name,
                "environmentNamespace": self.environment_namespace,
                "environmentUid": environment.map_or("", |it| &it.metadata.uid),
                "executorType": self.executor,
                "managed": "false",
            }),
            container: self.containers.as_ref().map_or(&self.environment.name, |it| it.main("name")),
            image: self
                .containers
                .as_ref()
                .map_or(environment.map_or("", |it| &it.image), |it| it.main("image")),
        }
    }
}

/// The server itself, which runs if it answers.
pub fn own_deployments(started: Timestamp) -> Vec<Value> {
    let deployment = |(name, _, application)| component(name, application, started).deployment(name, 1, 1);
    COMPONENTS.into_iter().map(deployment).collect()
}

pub fn services(started: Timestamp) -> Vec<Value> {
    let service = |(component_name, name, application)| {
        let labels = component(component_name, application, started).labels;
        let created = time(started.as_second());
        json!({
            "metadata": {"name": name, "namespace": INSTALL_NAMESPACE, "labels": labels, "creationTimestamp": created},
            "spec": {"type": "ClusterIP", "clusterIP": "None", "ports": [{"port": 80, "targetPort": 80, "protocol": "TCP"}]},
            "status": {"loadBalancer": {}},
        })
    };
    COMPONENTS.into_iter().map(service).collect()
}

fn component<'a>(name: &'a str, application: &str, started: Timestamp) -> Group<'a> {
    Group {
        namespace: INSTALL_NAMESPACE,
        created: started.as_second(),
        owner: None,
        labels: json!({"svc": name, "application": application}),
        container: name,
        image: concat!("hearth:", env!("CARGO_PKG_VERSION")),
    }
}

fn owner(kind: &str, metadata: &Metadata) -> Value {
    let (name, uid) = (&metadata.name.name, &metadata.uid);
    json!({"apiVersion": "fission.io/v1", "kind": kind, "name": name, "uid": uid, "controller": true})
}
