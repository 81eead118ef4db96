//! A Function as its user wrote it, which is stored beside each good version so that it can be written again.

use hearth_model::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fission::PAUSE_ANNOTATION;
use crate::fission::promotion::ANNOTATION_PREFIX;
use crate::kubeless;

/// Where a ControllerRevision's `data` has it.
pub const FIELD: &str = "declared";
/// On a ControllerRevision, so that one Function's can be listed.
pub const OWNER_LABEL: &str = "hearth/owner-uid";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    /// Without the code that a Kubeless Function holds, which may fill an object by itself.
    pub spec: Value,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub annotations: Map<String, Value>,
    /// A Kubeless Function's code, as it is in the artifact store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Digest>,
}

impl Declared {
    /// Also returns the code that was taken out of the spec.
    pub fn of(function: &Value) -> (Self, Option<Vec<u8>>) {
        let mut spec = function["spec"].clone();
        let code = kubeless::take_code(&mut spec);
        let source = code.as_deref().map(Digest::of).or_else(|| kubeless::linked_code(&spec));
        let all = function["metadata"]["annotations"].as_object().into_iter().flatten();
        let own = all.filter(|(name, _)| is_of_version(name));
        let annotations = own.map(|(name, value)| (name.clone(), value.clone())).collect();
        (Self { spec, annotations, source }, code)
    }

    /// `function` with this spec and these of hearth's annotations, and all else as it is.
    pub fn onto(&self, mut function: Value) -> Value {
        let mut annotations = function["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|name, _| !is_of_version(name));
        annotations.extend(self.annotations.clone());
        if let Some(metadata) = function["metadata"].as_object_mut() {
            match annotations.is_empty() {
                true => metadata.remove("annotations"),
                false => metadata.insert("annotations".to_owned(), annotations.into()),
            };
        }
        function["spec"] = self.spec.clone();
        function
    }
}

fn is_of_version(annotation: &str) -> bool {
    annotation.starts_with("hearth/")
        && annotation != PAUSE_ANNOTATION
        && !annotation.starts_with(ANNOTATION_PREFIX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_spec_and_the_annotations_that_shape_a_version_go_back() {
        let function =
            |spec: u32, annotations| json!({"metadata": {"annotations": annotations}, "spec": {"a": spec}});
        let (old, _) =
            Declared::of(&function(1, json!({"hearth/a": "1", "team": "old", PAUSE_ANNOTATION: "true"})));
        let live = function(2, json!({"hearth/b": "2", "team": "new"}));
        assert_eq!(old.onto(live), function(1, json!({"hearth/a": "1", "team": "new"})));
    }

    #[test]
    fn kubeless_s_code_is_kept_apart_and_comes_back_in_its_own_form() {
        for (content_type, function) in [("", "hi"), ("base64+zip", "aGk=")] {
            let spec = json!({"function-content-type": content_type, "function": function});
            let (mut declared, code) = Declared::of(&json!({ "spec": spec }));
            assert_eq!((declared.source, declared.spec.get("function")), (Some(Digest::of(b"hi")), None));
            kubeless::put_code(&mut declared.spec, &code.unwrap());
            assert_eq!(declared.spec, spec);
        }
    }
}
