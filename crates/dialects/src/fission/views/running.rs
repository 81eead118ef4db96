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
}

/// The little of a Function that views show.
pub struct FunctionView {
    pub metadata: Metadata,
    pub environment: ObjectRef,
    /// As written, even if empty: `fission function log` selects by that.
    environment_namespace: String,
    executor: String,
    min_scale: usize,
}

impl EnvironmentView {
    pub fn of(metadata: Metadata, environment: &Value) -> Self {
        Self { metadata, image: at(environment, "/spec/runtime/image") }
    }

    pub fn pods(&self, pool: &PoolObservation) -> Vec<Value> {
        let group = self.group();
        pool.workers.iter().map(|worker| group.pod(&self.pod_name(worker), worker.since)).collect()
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
        // The name that an instance finds in /etc/podinfo.
        instances.iter().map(|it| group.pod(&format!("{function}-{}", it.name), it.since)).collect()
    }

    /// The inverse of the names in [`Self::pods`]: a function's name, and an instance's.
    pub fn parse_pod_name(pod: &str) -> Option<(&str, &str)> {
        pod.rsplit_once('-')
    }

    pub fn deployment(&self, environment: Option<&EnvironmentView>, instances: usize) -> Option<Value> {
        let name = format!("newdeploy-{}", self.metadata.name.name);
        (self.executor == "newdeploy")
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
            container: &self.environment.name,
            image: environment.map_or("", |it| &it.image),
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
