//! Speaks of a Function as its user knows it.

use serde_json::Value;

use crate::deploy::FILE_NAME_ANNOTATION;
use crate::object::{annotation, text};

/// What the runtime calls a function's only file.
const RUNTIME_FILE_NAME: &str = "deployarchive";
/// Under version 1 it is `user`, a word that counts only where it is plainly a place.
const VERSION_1_PLACES: [&str; 3] = ["/userfunc/user", "at user line ", "(user line "];

/// Puts the name of a single deployed file back into what the runtime said about it.
pub fn in_user_terms(function: &Value, text: &str) -> String {
    let Some(file) = annotation(function, FILE_NAME_ANNOTATION) else { return text.to_owned() };
    let rename = |text: String, place: &str| {
        text.replace(place, &place.trim_start_matches("/userfunc/").replace("user", RUNTIME_FILE_NAME))
    };
    VERSION_1_PLACES
        .into_iter()
        .fold(text.to_owned(), rename)
        .replace(&format!("/userfunc/{RUNTIME_FILE_NAME}"), RUNTIME_FILE_NAME)
        .replace(RUNTIME_FILE_NAME, file)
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
        assert_eq!(in_user_terms(&json!({}), text), text);
    }
}
