//! A function's settings as a person would ask for them.

use std::time::Duration;

use hearth_dialects::{Place, fission};
use hearth_model::Policy;
use serde_json::Value;

use crate::object::{ENVIRONMENT, Key, PACKAGE, items, text};

pub type Setting = (&'static str, String);

pub fn of(function: &Value, environment: Option<&Value>, place: &Place) -> Vec<Setting> {
    let spec = &function["spec"];
    let read = fission::read_function(&mut function.clone(), place).unwrap_or_default();
    let languages = hearth_runtimes::languages();
    let read_environment =
        environment.and_then(|it| fission::read_environment(&mut it.clone(), &languages, place).ok());
    let policy = fission::policy(&read, read_environment.as_ref());
    let seconds = |time: Duration| format!("{} s", time.as_secs());
    let entrypoint = Some(text(spec, "/package/functionName")).filter(|name| !name.is_empty());
    let mut settings = match &read.pod {
        Some(pod) => {
            vec![("images", listed(pod.wanted_images().iter().map(|it| it.image.to_string()).collect()))]
        }
        None => vec![
            ("environment", Key::referenced(ENVIRONMENT, function, "/spec/environment").name),
            ("package", Key::referenced(PACKAGE, function, "/spec/package/packageref").name),
            ("entrypoint", entrypoint.unwrap_or("the language's default").to_owned()),
        ],
    };
    settings.extend([
        ("functionTimeout", seconds(policy.queue_timeout)),
        ("SpecializationTimeout", seconds(policy.start_timeout)),
        ("idletimeout", seconds(policy.idle_timeout)),
    ]);
    settings.extend(if read.is_deployment() {
        deployment(read.executor(), &policy)
    } else {
        poolmgr(&policy)
    });
    settings.extend([
        ("memory limit", limit("memory", resource_layers(function, environment))),
        ("cpu limit", limit("cpu", resource_layers(function, environment))),
        ("variables", listed(variables(spec))),
        ("secrets", listed(names(spec, "/secrets"))),
        ("configmaps", listed(names(spec, "/configmaps"))),
    ]);
    settings
}

fn poolmgr(policy: &Policy) -> [Setting; 4] {
    [
        ("concurrency", format!("at most {} instances", policy.max_instances)),
        ("requestsPerPod", policy.requests_per_instance.to_string()),
        ("onceOnly", policy.single_use.to_string()),
        ("retainPods", policy.retained_instances.to_string()),
    ]
}

fn deployment(executor: &str, policy: &Policy) -> [Setting; 4] {
    [
        ("executor", executor.to_owned()),
        ("scale", format!("{} to {} instances", policy.min_instances, policy.max_instances)),
        (
            "cpu target",
            policy.cpu_target_millis.map_or("none".to_owned(), |it| format!("{it}m per instance")),
        ),
        ("requestsPerPod", policy.requests_per_instance.to_string()),
    ]
}

/// The Function's own, or else its Environment's.
fn resource_layers<'a>(
    function: &'a Value,
    environment: Option<&'a Value>,
) -> impl Iterator<Item = &'a Value> {
    let own = items(function, "/spec/podspec/containers").first().filter(|_| environment.is_none());
    let environment = environment.unwrap_or(&Value::Null);
    let is_runtime =
        |container: &&Value| ["", text(environment, "/metadata/name")].contains(&text(container, "/name"));
    let containers = Vec::from_iter(
        items(environment, "/spec/runtime/podspec/containers").iter().rev().filter(is_runtime),
    );
    let environment = &environment["spec"];
    own.into_iter()
        .chain([&function["spec"]])
        .chain(containers)
        .chain([&environment["runtime"]["container"], environment])
}

/// The first that one of `layers` sets.
pub fn limit<'a>(resource: &str, layers: impl IntoIterator<Item = &'a Value>) -> String {
    let mut quantities =
        layers.into_iter().filter_map(|layer| match &layer["resources"]["limits"][resource] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            number => Some(number.to_string()),
        });
    quantities.find(|quantity| quantity != "0").unwrap_or_else(|| "not set".to_owned())
}

/// Only names and origins: a value that was given with `--env` may well be a secret too.
pub fn variables(spec: &Value) -> Vec<String> {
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

pub fn listed(items: Vec<String>) -> String {
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_are_filled_in_and_values_of_variables_left_out() {
        let env = json!([{"name": "A", "value": "hunter2"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]);
        let function = json!({"spec": {
            "environment": {"name": "e"}, "package": {"packageref": {"name": "p"}},
            "functionTimeout": 0, "idletimeout": 0, "env": env,
        }});
        let environment = json!({"spec": {"resources": {"limits": {"memory": "64Mi"}}}});
        let settings: HashMap<_, _> =
            of(&function, Some(&environment), &Place::Machine).into_iter().collect();
        let shown = ["functionTimeout", "idletimeout", "memory limit", "variables"]
            .map(|name| settings[name].as_str());
        assert_eq!(shown, ["60 s", "0 s", "64Mi", "A, B (from Secret s)"]);
    }
}
