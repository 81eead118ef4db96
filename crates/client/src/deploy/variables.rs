//! The variables of `--env`. Each deployment replaces those of the last, and leaves all others alone.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::object::{annotation, text};
use crate::{Error, Progress};

/// The names that came from `--env`, separated by `=`, which no name can hold.
pub const VARIABLES_ANNOTATION: &str = "hearth/deployed-variables";

pub struct Variables(pub BTreeMap<String, String>);

impl Variables {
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
        // Kubernetes would expand `$(NAME)`, and read `$$` as `$`.
        let own = self.0.iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
        let all: Vec<_> = own.chain(env.iter().filter(is_foreign).cloned()).collect();
        (!all.is_empty()).then_some(all)
    }

    /// The names that the last deployment set and this one does not.
    pub fn dropped(&self, live: &Value) -> Option<String> {
        let dropped: Vec<_> = deployed(live).filter(|name| !self.0.contains_key(*name)).collect();
        (!dropped.is_empty()).then(|| dropped.join(", "))
    }

    pub fn warn_of_dropped(&self, live: Option<&Value>, progress: &dyn Progress) {
        if let Some(dropped) = live.and_then(|live| self.dropped(live)) {
            progress.warn(&format!("no longer set, since this deploy has no --env for them: {dropped}"));
        }
    }
}

/// In terms of the flag, if `field` is in the `env` of `holder`.
pub fn refusal(holder: &Value, field: &str, message: &str) -> Option<Error> {
    let (index, _) = field.split_once(".env[")?.1.split_once(']')?;
    let name = text(holder, &format!("/env/{index}/name"));
    Some(Error::input(format!("variable {name:?}: {message}"), "correct its --env"))
}

fn deployed(object: &Value) -> impl Iterator<Item = &str> {
    annotation(object, VARIABLES_ANNOTATION).into_iter().flat_map(|names| names.split('='))
}
