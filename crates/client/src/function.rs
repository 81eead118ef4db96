//! Speaks of a Function as its user knows it.

use hearth_telemetry::with_file_name;
use serde_json::Value;

use crate::deploy::FILE_NAME_ANNOTATION;
use crate::object::{annotation, text};

/// Puts the name of a single deployed file back into what the runtime said about it.
pub fn in_user_terms(function: &Value, text: &str) -> String {
    file_name(function).map_or(text.into(), |file| with_file_name(text, file)).into_owned()
}

/// Of a function that was deployed from a single file.
pub fn file_name(function: &Value) -> Option<&str> {
    annotation(function, FILE_NAME_ANNOTATION)
}

/// Of a function that runs a container of its own.
pub fn image(function: &Value) -> Option<String> {
    let is_container = text(function, "/spec/InvokeStrategy/ExecutionStrategy/ExecutorType") == "container";
    is_container.then(|| text(function, "/spec/podspec/containers/0/image").to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_single_file_gets_its_name_back() {
        let function = json!({"metadata": {"annotations": {FILE_NAME_ANNOTATION: "f.py"}}});
        let text = "(deployarchive, line 1)\nFile \"/userfunc/deployarchive\"";
        assert_eq!(in_user_terms(&function, text), "(f.py, line 1)\nFile \"f.py\"");
        assert_eq!(
            in_user_terms(&function, "no user at user line 2, /userfunc/user"),
            "no user at f.py line 2, f.py"
        );
        assert_eq!(in_user_terms(&function, "from /data/1/userfunc/deployarchive:2"), "from f.py:2");
        assert_eq!(in_user_terms(&json!({}), text), text);
    }
}
