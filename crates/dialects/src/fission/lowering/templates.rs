//! The pods of pools, builders and Functions on a cluster, under the names and labels that Fission gives them.

use hearth_model::{BuilderPool, Language, ObjectRef, Template};
use serde_json::{Value, json};

use crate::fission::kinds::cluster::{EnvironmentPods, GRACE_SECONDS, RUNTIME_PORT};
use crate::fission::{Environment, Function, GROUP};
use crate::kubernetes::cluster::Marks;
use crate::kubernetes::cluster::pod_spec::{self, items, overlay};
use crate::kubernetes::{Metadata, owner_reference};

const POOL_EXECUTOR: &str = "poolmgr";

pub(super) fn of_pool(name: &ObjectRef, environment: &Environment) -> Option<Box<Template>> {
    let pods = environment.pods.as_ref()?;
    let marks = marks_of(name, pods).labelled(&[("executorType", POOL_EXECUTOR), ("managed", "true")]);
    Some(template(POOL_EXECUTOR, ("Environment", name, &pods.uid), marks, pods.runtime.clone()).into())
}

/// `None` on one machine, and for an Environment that builds nothing.
pub fn builder_pool(
    name: &ObjectRef,
    environment: &Environment,
    languages: &[Language],
) -> Option<BuilderPool> {
    let pods = environment.pods.as_ref()?;
    let labels = [("envName", &*name.name), ("envNamespace", &name.namespace), ("owner", "buildermgr")];
    let (marks, spec) = (pods.marks.clone().labelled(&labels), pods.builder.clone()?);
    let runtime = match environment.builder_pod {
        Some(_) => None,
        None => Some(environment.runtime(languages).ok()?),
    };
    let template = template("builder", ("Environment", name, &pods.uid), marks, spec);
    Some(BuilderPool { name: name.clone(), runtime, template })
}

impl Environment {
    /// On a cluster, the images and volumes that its builds depend on.
    pub fn builder_toolchain(&self) -> Option<String> {
        let pod = self.pods.as_ref()?.builder.as_ref()?;
        let containers = items(&pod["initContainers"]).chain(items(&pod["containers"]));
        Some(json!([Vec::from_iter(containers.map(|it| &it["image"])), pod["volumes"]]).to_string())
    }
}

pub(super) fn of_function(
    metadata: &Metadata,
    function: &Function,
    environment: Option<&Environment>,
) -> Option<Box<Template>> {
    let (name, own) = (&metadata.name, function.pods.as_ref()?);
    let executor = Some(function.executor()).filter(|it| !it.is_empty()).unwrap_or(POOL_EXECUTOR);
    let (mut marks, mut spec, is_pooled) = match &own.spec {
        Some(spec) => (Marks::default(), of_container(name, function, spec.clone()), false),
        None => {
            let (environment, of) = (environment?, function.environment(name));
            let pods = environment.pods.as_ref()?;
            let mut spec = pods.runtime.clone();
            overlay(&mut spec["containers"][0]["resources"], &own.resources);
            // A worker is told its variables when it loads. An image's own server needs them at its start.
            let has_variables = !function.env.is_empty() || !function.env_from.is_empty();
            let is_same = spec == pods.runtime && (environment.runtime_pod.is_none() || !has_variables);
            (
                marks_of(&of, pods),
                spec,
                is_same && executor == POOL_EXECUTOR && of.namespace == name.namespace,
            )
        }
    };
    overlay(&mut spec["containers"][0], &json!({"env": function.env, "envFrom": function.env_from}));
    let port = spec["containers"][0]["ports"][0]["containerPort"].as_u64().filter(|_| own.spec.is_some());
    let port = port.and_then(|port| port.try_into().ok()).unwrap_or(RUNTIME_PORT);
    pod_spec::finish(&mut spec, port, GRACE_SECONDS);

    marks.annotations.extend(own.marks.annotations.clone());
    marks.labels = own.marks.labels.clone().into_iter().chain(marks.labels).collect();
    let marks = marks.labelled(&[
        ("functionName", &name.name),
        ("functionNamespace", &name.namespace),
        ("functionUid", &metadata.uid),
        ("executorType", executor),
        ("managed", "false"),
    ]);
    let template = template(executor, ("Function", name, &metadata.uid), marks, spec);
    Some(Template { is_pooled, autoscaler: own.autoscaler.clone(), ..template }.into())
}

fn of_container(name: &ObjectRef, function: &Function, mut spec: Value) -> Value {
    let main = &mut spec["containers"][0];
    let sources = function.mounts_as_variables(name);
    main["envFrom"] = sources.iter().map(|it| json!(it)).chain(items(&main["envFrom"]).cloned()).collect();
    spec
}

fn marks_of(name: &ObjectRef, pods: &EnvironmentPods) -> Marks {
    pods.marks.clone().labelled(&[
        ("environmentName", &name.name),
        ("environmentNamespace", &name.namespace),
        ("environmentUid", &pods.uid),
    ])
}

fn template(
    prefix: &str,
    (kind, owner, uid): (&str, &ObjectRef, &str),
    marks: Marks,
    spec: Value,
) -> Template {
    Template {
        stem: format!("{prefix}-{}", owner.name),
        owner_reference: owner_reference(&format!("{GROUP}/v1"), kind, &owner.name, uid),
        labels: marks.labels,
        annotations: marks.annotations,
        main: spec["containers"][0]["name"].as_str().unwrap_or_default().to_owned(),
        spec,
        is_pooled: false,
        autoscaler: None,
        has_one_log: false,
    }
}
