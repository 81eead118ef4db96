mod event_triggers;
mod functions;

use hearth_model::{Convention, FieldIssue, Findings, Language, RuntimeId};
use serde_json::{Value, json};

use super::*;
use crate::testing::overlay;
use crate::{Cluster, Place};

const PYTHON: Language = Language {
    family: "python",
    runtime_ids: &[RuntimeId { id: "python", versions: &["3.12"], convention: None }],
    default_image: "registry.example/language-env",
    minimum_version: "3.10",
    calls_per_replica: Some(10),
    ..Language::bare("python-kubeless", Convention::Kubeless)
};
const NODE: Language = Language {
    name: "node-kubeless",
    family: "node",
    runtime_ids: &[RuntimeId { id: "nodejs", versions: &["8", "20"], convention: None }],
    minimum_version: "18",
    calls_per_replica: None,
    ..PYTHON
};
const LANGUAGES: &[Language] = &[PYTHON, NODE];

/// A small valid object named `it`, with `changes` laid over its spec.
fn object(kind: &str, changes: Value) -> Value {
    let mut spec = match kind {
        "Function" => json!({"runtime": "python3.8", "handler": "main.handle", "function": "hi"}),
        "CronJobTrigger" => json!({"function-name": "it", "schedule": "0 6 * * *"}),
        "HTTPTrigger" => json!({"function-name": "it"}),
        _ => json!({"topic": "news", "functionSelector": {"matchLabels": {"function": "it"}}}),
    };
    overlay(&mut spec, changes);
    let metadata = json!({"name": "it", "namespace": "default", "uid": "u", "generation": 1});
    json!({"apiVersion": "kubeless.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn places() -> [Place; 2] {
    [Place::Machine, Place::cluster(Cluster::default())]
}

fn judge(object: &mut Value, place: &Place) -> Findings {
    let kind = KINDS.iter().find(|kind| object["kind"] == kind.kind).unwrap();
    admit(kind, object, &Settings::at(place, None), LANGUAGES)
}

/// Lines of a kind, changes to its spec, and the start of the one thing that `pick` finds in both places.
fn check_table(table: &str, pick: fn(Findings) -> Vec<FieldIssue>) {
    let mut wrong = Vec::new();
    for line in table.trim().lines() {
        let (kind, rest) = line.trim().split_once(' ').unwrap();
        let (changes, expected) = rest.split_once(" => ").unwrap();
        for place in places() {
            let said = pick(judge(&mut object(kind, serde_json::from_str(changes).unwrap()), &place));
            if !matches!(&said[..], [only] if only.to_string().starts_with(expected)) {
                wrong.push(format!("{line}: {said:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
