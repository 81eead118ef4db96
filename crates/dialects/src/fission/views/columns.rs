//! What `kubectl get` shows of each kind, between its name and its age.

use hearth_model::KindInfo;
use serde_json::Value;

use crate::columns::{Column, LAST_RUN, NEXT_RUN, READINESS, at, column, copied, wide};

pub fn columns(kind: &KindInfo) -> Vec<Column> {
    let own = match kind.kind {
        "Environment" => ENVIRONMENT,
        "Package" => PACKAGE,
        "Function" => FUNCTION,
        "HTTPTrigger" => HTTP_TRIGGER,
        "TimeTrigger" => TIME_TRIGGER,
        "MessageQueueTrigger" => QUEUE_TRIGGER,
        "KubernetesWatchTrigger" => WATCH_TRIGGER,
        "CanaryConfig" => CANARY,
        _ => &[],
    };
    [own, READINESS].concat()
}

const ITS_ENVIRONMENT: Column = copied!("Environment", ".spec.environment.name");

const ITS_FUNCTION: Column = column("Function", ".spec.functionref.name", |it| {
    let reference = &it["spec"]["functionref"];
    match reference["functionweights"].as_object().filter(|_| reference["type"] == "function-weights") {
        Some(weights) => joined(weights.iter().map(|(name, weight)| format!("{name}:{weight}"))),
        None => at(reference, "/name"),
    }
});

const ENVIRONMENT: &[Column] = &[
    copied!("Image", ".spec.runtime.image"),
    wide(copied!("Builder", ".spec.builder.image")),
    wide(copied!("Version", ".spec.version")),
    wide(copied!("Poolsize", ".spec.poolsize")),
];

const PACKAGE: &[Column] = &[ITS_ENVIRONMENT, copied!("Build", ".status.buildstatus")];

const FUNCTION: &[Column] = &[
    ITS_ENVIRONMENT,
    column("Executor", ".spec.InvokeStrategy.ExecutionStrategy.ExecutorType", |it| executor(it).to_owned()),
    wide(copied!("Package", ".spec.package.packageref.name")),
    wide(copied!("Entrypoint", ".spec.package.functionName")),
];

const HTTP_TRIGGER: &[Column] = &[
    column("Path", ".spec['prefix','relativeurl']", |it| match at(it, "/spec/prefix") {
        prefix if prefix.is_empty() => at(it, "/spec/relativeurl"),
        prefix => format!("{}/*", prefix.trim_end_matches('/')),
    }),
    ITS_FUNCTION,
    wide(column("Methods", ".spec.methods", |it| {
        let listed = it["spec"]["methods"].as_array().into_iter().flatten();
        let methods = listed.chain([&it["spec"]["method"]]).map(|method| at(method, ""));
        joined(methods.filter(|method| !method.is_empty()).collect::<std::collections::BTreeSet<_>>())
    })),
    wide(copied!("Host", ".spec.host")),
];

const TIME_TRIGGER: &[Column] = &[copied!("Cron", ".spec.cron"), ITS_FUNCTION, LAST_RUN, NEXT_RUN];

const QUEUE_TRIGGER: &[Column] =
    &[copied!("Type", ".spec.messageQueueType"), copied!("Topic", ".spec.topic"), ITS_FUNCTION, LAST_RUN];

const WATCH_TRIGGER: &[Column] = &[copied!("Watches", ".spec.type"), ITS_FUNCTION, LAST_RUN];

const CANARY: &[Column] = &[
    copied!("Trigger", ".spec.trigger"),
    copied!("Old", ".spec.oldfunction"),
    copied!("New", ".spec.newfunction"),
    copied!("Status", ".status.status"),
];

pub(super) fn executor(function: &Value) -> &str {
    let named = function["spec"]["InvokeStrategy"]["ExecutionStrategy"]["ExecutorType"].as_str();
    named.filter(|name| !name.is_empty()).unwrap_or("poolmgr")
}

fn joined(texts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(texts).join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(kind: &str, object: &Value) -> Vec<String> {
        let kind = crate::kinds().iter().find(|it| it.kind == kind).unwrap();
        columns(kind).iter().map(|column| (column.cell)(object)).collect()
    }

    #[test]
    fn a_verdict_shows_only_while_it_is_about_the_present_spec() {
        let ready = json!({
            "type": "Ready", "status": "False", "reason": "LoadFailed", "message": "one\ntwo",
            "observedGeneration": 1,
        });
        let at_generation = |generation: u8| {
            row(
                "Package",
                &json!({"metadata": {"generation": generation}, "status": {"conditions": [ready]}}),
            )
        };
        assert_eq!(at_generation(1)[2..], ["False", "LoadFailed", "one"]);
        assert_eq!(at_generation(2)[2..], ["Unknown", "", ""]);
    }

    #[test]
    fn a_route_shows_its_prefix_its_weights_and_each_method_once() {
        let reference = json!({"type": "function-weights", "functionweights": {"a": 90, "b": 10}});
        let spec =
            json!({"prefix": "/x/", "functionref": reference, "methods": ["PUT", "GET"], "method": "GET"});
        assert_eq!(row("HTTPTrigger", &json!({"spec": spec}))[..3], ["/x/*", "a:90,b:10", "GET,PUT"]);
    }
}
