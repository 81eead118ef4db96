//! A function's settings as a person would ask for them.

use std::time::Duration;

use hearth_dialects::fission::{FUNCTIONS, unavailable_target};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::{Reason, Verdict};
use hearth_model::Policy;
use serde_json::Value;

use crate::object::{ENVIRONMENT, Key, PACKAGE, items, text};

pub fn of(function: &Value, environment: Option<&Value>) -> Vec<(&'static str, String)> {
    let spec = &function["spec"];
    let defaults = default_policy(function);
    let number = |pointer: &str| spec.pointer(pointer).and_then(Value::as_u64);
    let count = |pointer, default: u32| number(pointer).filter(|set| *set > 0).unwrap_or(default.into());
    let seconds = |set: Option<u64>, default: Duration| format!("{} s", set.unwrap_or(default.as_secs()));
    let timeout = |pointer, default| seconds(number(pointer).filter(|set| *set > 0), default);
    let once_only = spec["onceOnly"] == true;
    let requests = if once_only { 1 } else { count("/requestsPerPod", defaults.requests_per_instance) };
    let retained = if once_only { 0 } else { count("/retainPods", defaults.retained_instances) };
    let entrypoint = Some(text(spec, "/package/functionName")).filter(|name| !name.is_empty());
    let start_timeout = "/InvokeStrategy/ExecutionStrategy/SpecializationTimeout";
    vec![
        ("environment", Key::referenced(ENVIRONMENT, function, "/spec/environment").name),
        ("package", Key::referenced(PACKAGE, function, "/spec/package/packageref").name),
        ("entrypoint", entrypoint.unwrap_or("the language's default").to_owned()),
        ("functionTimeout", timeout("/functionTimeout", defaults.request_timeout)),
        ("SpecializationTimeout", timeout(start_timeout, defaults.start_timeout)),
        ("idletimeout", seconds(number("/idletimeout"), defaults.idle_timeout)),
        ("concurrency", format!("at most {} instances", count("/concurrency", defaults.max_instances))),
        ("requestsPerPod", requests.to_string()),
        ("onceOnly", once_only.to_string()),
        ("retainPods", retained.to_string()),
        ("memory limit", limit("memory", function, environment)),
        ("cpu limit", limit("cpu", function, environment)),
        ("variables", listed(variables(spec))),
        ("secrets", listed(names(spec, "/secrets"))),
        ("configmaps", listed(names(spec, "/configmaps"))),
    ]
}

/// A function with nothing to serve gets the dialect's defaults, so they are not repeated here.
fn default_policy(function: &Value) -> Policy {
    unavailable_target(&Metadata::of(FUNCTIONS, function), &Verdict::new(Reason::Loading, "")).policy
}

/// The Function's own, or else its Environment's.
fn limit(resource: &str, function: &Value, environment: Option<&Value>) -> String {
    let environment = &environment.unwrap_or(&Value::Null)["spec"];
    let containers = items(environment, "/runtime/podspec/containers").iter().rev();
    let layers = [&function["spec"]]
        .into_iter()
        .chain(containers)
        .chain([&environment["runtime"]["container"], environment]);
    let mut quantities = layers.filter_map(|layer| match &layer["resources"]["limits"][resource] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        number => Some(number.to_string()),
    });
    quantities.find(|quantity| quantity != "0").unwrap_or_else(|| "not set".to_owned())
}

/// Only names and origins: a value that was given with `--env` may well be a secret too.
fn variables(spec: &Value) -> Vec<String> {
    let origin = |holder: &Value, [secret, config_map]: [&str; 2]| {
        let named = |kind, field: &str| Some(format!("{kind} {}", holder[field]["name"].as_str()?));
        named("Secret", secret).or_else(|| named("ConfigMap", config_map))
    };
    let single = items(spec, "/env").iter().map(|variable| {
        let origin = origin(&variable["valueFrom"], ["secretKeyRef", "configMapKeyRef"]);
        format!(
            "{}{}",
            text(variable, "/name"),
            origin.map(|origin| format!(" (from {origin})")).unwrap_or_default()
        )
    });
    let imported =
        items(spec, "/envFrom").iter().filter_map(|source| origin(source, ["secretRef", "configMapRef"]));
    single.chain(imported.map(|origin| format!("all of {origin}"))).collect()
}

fn names(spec: &Value, pointer: &str) -> Vec<String> {
    items(spec, pointer).iter().map(|reference| text(reference, "/name").to_owned()).collect()
}

fn listed(items: Vec<String>) -> String {
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_are_filled_in_and_values_of_variables_left_out() {
        let env = json!([{"name": "A", "value": "hunter2"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s"}}}]);
        let function = json!({"spec": {"functionTimeout": 0, "idletimeout": 0, "env": env}});
        let environment = json!({"spec": {"resources": {"limits": {"memory": "64Mi"}}}});
        let settings: HashMap<_, _> = of(&function, Some(&environment)).into_iter().collect();
        let shown = ["functionTimeout", "idletimeout", "memory limit", "variables"]
            .map(|name| settings[name].as_str());
        assert_eq!(shown, ["60 s", "0 s", "64Mi", "A, B (from Secret s)"]);
    }
}
