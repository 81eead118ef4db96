//! The Deployment that a Function and the settings each lay over the one that Kubeless makes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kubernetes::cluster::Marks;
use crate::kubernetes::cluster::pod_spec::items;
use crate::kubernetes::pod::NO_POD;
use crate::kubernetes::resources::RESOURCES;
use crate::kubernetes::{image_pod, pod};
use crate::shape::Shape::{Any, Count, Flag, List, Map, Object, Text};
use crate::shape::{Field, Shape, amended, field, refused, warned, warned_locally};

pub(crate) const CODE_VOLUME: &str = "kubeless-code";

const OWN_ROLLOUT: &str = "has no effect: hearth tries a new version, and then moves all requests to it";
const OWN_NAME: &str = "has no effect: the Function gives its name and namespace to its instances";
const GENERATED: &str =
    "has no effect: as in Kubeless, only the first init container's resources count, for builds";

const METADATA: Shape = Object(&[
    warned_locally("labels", Map(&Text), NO_POD),
    warned_locally("annotations", Map(&Text), NO_POD),
    warned("name", Text, OWN_NAME),
    warned("namespace", Text, OWN_NAME),
    field("creationTimestamp", Any),
]);

const INIT_CONTAINERS: Field = field(
    "initContainers",
    List(&Object(&[
        field("name", Text),
        field("resources", RESOURCES),
        warned("image", Any, GENERATED),
        warned("imagePullPolicy", Any, GENERATED),
        warned("command", Any, GENERATED),
        warned("args", Any, GENERATED),
        warned("env", Any, GENERATED),
        warned("volumeMounts", Any, GENERATED),
    ])),
);
const EPHEMERAL_CONTAINERS: Field = refused("ephemeralContainers", Any, "is not supported; remove it");

/// The table of a Deployment whose pod has these fields.
macro_rules! deployment {
    ($pod:expr) => {
        Object(&[
            field("apiVersion", Text),
            field("kind", Text),
            field("metadata", METADATA),
            field("status", Any),
            field(
                "spec",
                Object(&[
                    field("replicas", Count),
                    field(
                        "template",
                        Object(&[
                            field("metadata", METADATA),
                            field("spec", Object(amended!($pod, &[INIT_CONTAINERS, EPHEMERAL_CONTAINERS]))),
                        ]),
                    ),
                    warned("selector", Any, "has no effect, as in Kubeless"),
                    warned("strategy", Any, OWN_ROLLOUT),
                    warned("minReadySeconds", Count, OWN_ROLLOUT),
                    warned("progressDeadlineSeconds", Count, OWN_ROLLOUT),
                    warned("revisionHistoryLimit", Count, OWN_ROLLOUT),
                    warned("paused", Flag, OWN_ROLLOUT),
                ]),
            ),
        ])
    };
}

pub(crate) const FOR_WORKER: Shape = deployment!(pod::POD_SPEC.fields());
pub(crate) const FOR_IMAGE: Shape = deployment!(image_pod::POD_SPEC.fields());

/// What only a cluster reads of a Function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterPod {
    pub marks: Marks,
    /// A PodSpec with the main container first, and without the variables that Kubeless adds.
    pub spec: Value,
    pub is_pooled: bool,
    pub autoscaler: Option<Value>,
}

/// Gives a Function's Deployment what it leaves unsaid. Its own items keep their places in each list.
pub(crate) fn fill_in(own: &mut Value, defaults: &Value) {
    fill_field("", own, defaults);
}

fn fill_field(name: &str, own: &mut Value, defaults: &Value) {
    match (&mut *own, defaults) {
        (_, Value::Null) => {}
        (Value::Null, _) => *own = defaults.clone(),
        (Value::String(text), _) if text.is_empty() => *own = defaults.clone(),
        // A probe has one handler, so two cannot be mixed.
        (Value::Object(_), _) if name.ends_with("Probe") => {}
        (Value::Object(own), Value::Object(defaults)) => {
            for (name, default) in defaults {
                fill_field(name, own.entry(name).or_insert(Value::Null), default);
            }
        }
        (Value::Array(own), _) => fill_list(name, own, defaults),
        _ => {}
    }
}

fn fill_list(name: &str, own: &mut Vec<Value>, defaults: &Value) {
    let key = match name {
        "containers" | "initContainers" => {
            own.iter_mut().zip(items(defaults)).for_each(|(own, default)| fill_in(own, default));
            return own.extend(items(defaults).skip(own.len()).cloned());
        }
        "env" | "volumes" | "imagePullSecrets" => "/name",
        "volumeMounts" => "/mountPath",
        "ports" => "/containerPort",
        // The last source of a variable wins.
        "envFrom" => return drop(own.splice(..0, items(defaults).cloned())),
        _ if own.is_empty() => "",
        _ => return,
    };
    let is_new = |default: &&Value| own.iter().all(|item| item.pointer(key) != default.pointer(key));
    let added = Vec::from_iter(items(defaults).filter(is_new).cloned());
    own.extend(added);
}
