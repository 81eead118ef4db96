//! The label by which a session knows the objects that it has made, and so may change and delete.

use hearth_model::REUSE_DEPENDENCIES_ANNOTATION;
use serde_json::{Value, json};

use crate::Error;
use crate::object::{CLAIM, KUBELESS_FUNCTION, Key, NAMESPACE, PACKAGE, patched};

const LABEL: &str = "hearth/dev";

#[derive(Clone, Debug)]
pub struct Mark {
    pub(super) id: String,
    /// Whether others' objects may be changed too. They do not become the session's.
    pub(super) may_replace: bool,
}

impl Mark {
    pub(super) fn selector(&self) -> String {
        format!("{LABEL}={}", self.id)
    }

    fn is_on(&self, live: &Value) -> bool {
        live["metadata"]["labels"][LABEL] == *self.id
    }

    pub fn may_change(&self, live: &Value) -> bool {
        self.may_replace || self.is_on(live)
    }

    /// What to write in the place of `object`. What holds others' objects or data is never the session's.
    pub fn applied(&self, key: &Key, object: Value, live: Option<&Value>) -> Value {
        let mut object = without_mark(object);
        if live.is_none_or(|it| self.is_on(it)) && ![NAMESPACE, CLAIM].contains(&key.kind) {
            object = patched(object, &json!({"metadata": {"labels": {LABEL: self.id}}}));
        }
        if [PACKAGE, KUBELESS_FUNCTION].contains(&key.kind) {
            let annotations = json!({REUSE_DEPENDENCIES_ANNOTATION: "true"});
            object = patched(object, &json!({"metadata": {"annotations": annotations}}));
        }
        object
    }

    pub fn refusal(key: &Key) -> Error {
        Error::input(
            format!("{key} is deployed there already, and not by this `hearth dev`, so it stays as it is"),
            "pass --standalone for a server of the project's own, another --name or -n, or --replace to overwrite it",
        )
    }
}

/// Whether any session has made it.
pub fn is_marked(object: &Value) -> bool {
    object["metadata"]["labels"][LABEL].is_string()
}

/// Any other command that writes an object takes it over, so that it outlasts the session.
pub fn without_mark(mut object: Value) -> Value {
    if let Some(labels) = object.pointer_mut("/metadata/labels").and_then(Value::as_object_mut)
        && labels.remove(LABEL).is_some()
        && labels.is_empty()
    {
        return patched(object, &json!({"metadata": {"labels": null}}));
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::FUNCTION;

    #[test]
    fn only_what_a_session_creates_becomes_its_own() {
        let (mark, key) = (Mark { id: "a".into(), may_replace: true }, Key::new(FUNCTION, "n", "f"));
        let own = mark.applied(&key, key.blank(), None);
        assert!(mark.is_on(&own) && mark.is_on(&mark.applied(&key, key.blank(), Some(&own))));
        assert_eq!(mark.applied(&key, key.blank(), Some(&key.blank())), key.blank());
        assert_eq!(without_mark(own), key.blank());
        let claim = Key::new(CLAIM, "n", "data");
        assert_eq!(mark.applied(&claim, claim.blank(), None), claim.blank());
    }
}
