//! The variables of `--env` and `--secret`. Each deployment replaces those of the last, and leaves all others alone.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::object::{annotation, text};
use crate::{Error, Progress};

/// The names that came from those flags, separated by `=`, which no name can hold.
pub const VARIABLES_ANNOTATION: &str = "hearth/deployed-variables";

/// Each as an item of `env`.
#[derive(Default)]
pub struct Variables(BTreeMap<String, Value>);

impl Variables {
    /// `sources` holds the `valueFrom` of each that a Secret gives.
    pub fn new(literals: BTreeMap<String, String>, sources: BTreeMap<String, Value>) -> Self {
        // Kubernetes would expand `$(NAME)`, and read `$$` as `$`.
        let literals =
            literals.into_iter().map(|(name, value)| (name, "value", value.replace('$', "$$").into()));
        let all = literals.chain(sources.into_iter().map(|(name, source)| (name, "valueFrom", source)));
        Self(all.map(|(name, field, value)| (name.clone(), json!({"name": name, field: value}))).collect())
    }

    pub fn annotation(&self) -> Option<String> {
        let names: Vec<_> = self.0.keys().map(String::as_str).collect();
        (!names.is_empty()).then(|| names.join("="))
    }

    /// These, then those of `live`'s `env` that did not come from `--env` and may refer to them.
    pub fn merged(&self, live: &Value, env: &[Value]) -> Option<Vec<Value>> {
        let is_foreign = |variable: &&Value| {
            let name = text(variable, "/name");
            !self.0.contains_key(name) && !deployed(live).any(|deployed| deployed == name)
        };
        let all: Vec<_> = self.0.values().chain(env.iter().filter(is_foreign)).cloned().collect();
        (!all.is_empty()).then_some(all)
    }

    /// The names that the last deployment set and this one does not.
    pub fn dropped(&self, live: &Value) -> Option<String> {
        let dropped: Vec<_> = deployed(live).filter(|name| !self.0.contains_key(*name)).collect();
        (!dropped.is_empty()).then(|| dropped.join(", "))
    }

    pub fn warn_of_dropped(&self, live: Option<&Value>, progress: &dyn Progress) {
        if let Some(dropped) = live.and_then(|live| self.dropped(live)) {
            progress.warn(&format!(
                "no longer set, since this deploy has no --env or --secret for them: {dropped}"
            ));
        }
    }
}

/// In terms of the flag, if `field` is in the `env` of `holder`.
pub fn refusal(holder: &Value, field: &str, message: &str) -> Option<Error> {
    let (index, _) = field.split_once(".env[")?.1.split_once(']')?;
    let name = text(holder, &format!("/env/{index}/name"));
    let is_literal = holder.pointer(&format!("/env/{index}/valueFrom")).is_none();
    let hint = if is_literal { "correct its --env" } else { "correct its --secret" };
    Some(Error::input(format!("variable {name:?}: {message}"), hint))
}

fn deployed(object: &Value) -> impl Iterator<Item = &str> {
    annotation(object, VARIABLES_ANNOTATION).into_iter().flat_map(|names| names.split('='))
}
