mod admission;
mod cluster;
mod event_triggers;
mod images;
mod lowering;
mod packages;
mod rollout;
mod status;

use hearth_model::{Findings, Language};
use serde_json::{Value, json};

use super::*;
use crate::Place;
use crate::testing::overlay;

const fn language(name: &'static str, image_names: &'static [&'static str]) -> Language {
    Language {
        image_names,
        minimum_version: "3.10",
        ..Language::bare(name, hearth_model::Convention::Fission)
    }
}

const MACHINE: &Place = &Place::Machine;

const LANGUAGES: &[Language] =
    &[language("python", &["python-env"]), language("node", &["node-env", "nodejs-env"])];

/// A small valid object named `it`, with `changes` laid over its spec.
fn object(kind: &str, changes: Value) -> Value {
    let mut spec = match kind {
        "Environment" => json!({"version": 3, "runtime": {"image": "fission/python-env"}}),
        "Package" => json!({"environment": {"name": "it"}, "deployment": {"literal": "aGk="}}),
        "Function" => json!({"environment": {"name": "it"}, "package": {"packageref": {"name": "it"}}}),
        "CanaryConfig" => json!({"trigger": "it", "newfunction": "new", "oldfunction": "old"}),
        _ => json!({"functionref": {"type": "name", "name": "it"}, "relativeurl": "/it", "methods": ["GET"]}),
    };
    overlay(&mut spec, changes);
    let metadata =
        json!({"name": "it", "namespace": "default", "uid": "u", "resourceVersion": "7", "generation": 2});
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn judge(object: &mut Value, old: Option<&Value>) -> Findings {
    let kind = crate::kinds().iter().find(|kind| object["kind"] == kind.kind).unwrap();
    crate::admit(kind, object, old, LANGUAGES, MACHINE)
}
