//! What `list` and `describe` show of a Kubeless Function.

use std::collections::BTreeSet;

use hearth_dialects::kubeless::export::IMAGE_PUSHED;
use hearth_dialects::kubeless::{self, Functions, Settings};
use hearth_dialects::status::{Status, Truth};
use serde_json::Value;

use super::settings::{Setting, limit, listed, variables};
use crate::kubeless::main_container;
use crate::manifest::references;
use crate::object::{CONFIG_MAP, KUBELESS_FUNCTION, Key, SECRET, annotation, resource, text};
use crate::serverless::SERVICE_ANNOTATION;

/// The language has the name that it has for Fission, or with no worker the runtime's ID.
pub fn language_or_image(function: &Value) -> (Option<String>, Option<String>) {
    let id = text(function, "/spec/runtime").trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let language =
        hearth_runtimes::languages().into_iter().find(|it| it.runtime_ids.iter().any(|it| it.id == id));
    match text(main_container(function), "/image") {
        "" => (Some(language.map_or(id, |it| it.family).to_owned()), None),
        image => (None, Some(image.to_owned())),
    }
}

pub fn settings(function: &Value, operators: &Settings) -> Vec<Setting> {
    let container = main_container(function);
    let service = annotation(function, SERVICE_ANNOTATION).unwrap_or_default();
    let written = [
        ("service", service),
        ("image", text(container, "/image")),
        ("runtime", text(function, "/spec/runtime")),
        ("handler", text(function, "/spec/handler")),
    ];
    let mut settings: Vec<_> =
        written.iter().filter(|it| !it.1.is_empty()).map(|it| (it.0, it.1.to_owned())).collect();
    if let Ok(read) = kubeless::read_function(&mut function.clone(), operators, &hearth_runtimes::languages())
    {
        let policy = read.setup.policy();
        settings.extend([
            ("timeout", format!("{} s", read.setup.timeout_seconds)),
            ("scale", format!("{} to {} instances", policy.min_instances, policy.max_instances)),
        ]);
    }
    let used = references(KUBELESS_FUNCTION, function);
    let names = |kind| {
        let names = used.iter().filter(|it| it.to.kind == kind).map(|it| it.to.name.clone());
        listed(BTreeSet::from_iter(names).into_iter().collect())
    };
    settings.extend([
        ("memory limit", limit("memory", [container])),
        ("cpu limit", limit("cpu", [container])),
        ("variables", listed(variables(container))),
        ("secrets", names(SECRET)),
        ("configmaps", names(CONFIG_MAP)),
    ]);
    settings.extend(Status::of(function).condition(IMAGE_PUSHED).map(|push| match push.status {
        Truth::True => ("pushed as", push.message.clone()),
        _ => ("not pushed", push.message.clone()),
    }));
    settings
}

/// Whether a trigger chooses the function by its labels.
pub fn selects(key: &Key, trigger: &Value, function: &Value) -> bool {
    let read =
        key.is_of_kubeless().then(|| kubeless::read_event_trigger(&resource(key.kind), &mut trigger.clone()));
    let labels = serde_json::from_value(function["metadata"]["labels"].clone()).unwrap_or_default();
    read.and_then(Result::ok)
        .is_some_and(|it| matches!(it.functions, Functions::Selected(it) if it.matches(&labels)))
}
