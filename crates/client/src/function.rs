//! Speaks of a Function as its user knows it.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use serde_json::Value;

use crate::deploy::FILE_NAME_ANNOTATION;
use crate::object::{annotation, text};

/// What the runtime calls a function's only file. With no namespaces, `/userfunc` is inside the instance's folder.
const FILE: &str = r#"(?:/[^\s"'`(:]*)?/userfunc/(?:deployarchive|user)\b|deployarchive"#;
/// Under version 1 it is `user`, a word that counts only where it is plainly a place.
const VERSION_1_PLACES: [&str; 2] = ["at user line ", "(user line "];

/// Puts the name of a single deployed file back into what the runtime said about it.
pub fn in_user_terms(function: &Value, text: &str) -> String {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(FILE).ok());
    let (Some(file), Some(pattern)) = (annotation(function, FILE_NAME_ANNOTATION), &*PATTERN) else {
        return text.to_owned();
    };
    let rename = |text: String, place: &str| text.replace(place, &place.replace("user", file));
    VERSION_1_PLACES.into_iter().fold(pattern.replace_all(text, NoExpand(file)).into_owned(), rename)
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
