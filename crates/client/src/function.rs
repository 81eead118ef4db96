//! Finds the Function that a command names.

use hearth_model::ObjectRef;
use serde_json::Value;

use crate::deploy::FILE_NAME_ANNOTATION;
use crate::object::{FUNCTION, Key, annotation};
use crate::{Error, Result, Server};

/// Below this likeness, a suggestion would be a wild guess.
const MIN_LIKENESS: f64 = 0.7;
/// What the runtime calls a function's only file.
const RUNTIME_FILE_NAME: &str = "deployarchive";

pub async fn find(server: &Server, key: &Key) -> Result<Value> {
    match server.api.get(key).await? {
        Some(function) => Ok(function),
        None => Err(not_found(server, key).await),
    }
}

pub async fn not_found(server: &Server, key: &Key) -> Error {
    let functions = server.api.list(FUNCTION, None).await.unwrap_or_default();
    let known: Vec<_> = functions.iter().map(|function| Key::of(FUNCTION, function)).collect();
    let hint = match nearest(key, &known) {
        Some(other) if other.namespace == key.namespace => format!("did you mean {}?", other.name),
        Some(other) => format!("did you mean {} -n {}?", other.name, other.namespace),
        None if known.is_empty() => "there are none yet; make one with `hearth deploy PATH`".to_owned(),
        None => "`hearth list -A` shows them all".to_owned(),
    };
    Error::input(format!("there is no function {:?} in namespace {}", key.name, key.namespace), hint)
}

pub fn nearest<'a>(wanted: &Key, known: &'a [Key]) -> Option<&'a Key> {
    let name = wanted.name.to_lowercase();
    known
        .iter()
        .map(|key| (strsim::jaro_winkler(&name, &key.name), key.namespace == wanted.namespace, key))
        .filter(|(likeness, ..)| *likeness >= MIN_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
        .map(|(.., key)| key)
}

/// The name by which the server's live state and logs know a function.
pub fn target(key: &Key) -> ObjectRef {
    ObjectRef::new(hearth_dialects::fission::FUNCTIONS, &key.namespace, &key.name)
}

/// Puts the name of a single deployed file back into what the runtime said about it.
pub fn in_user_terms(function: &Value, text: &str) -> String {
    let Some(file) = annotation(function, FILE_NAME_ANNOTATION) else { return text.to_owned() };
    text.replace(&format!("/userfunc/{RUNTIME_FILE_NAME}"), RUNTIME_FILE_NAME)
        .replace(RUNTIME_FILE_NAME, file)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_nearest_name_is_suggested_from_this_namespace_first() {
        let key = |namespace, name| Key::new(FUNCTION, namespace, name);
        let known = [key("a", "hello"), key("b", "hello"), key("b", "orders")];
        assert_eq!(nearest(&key("a", "Helo"), &known), Some(&known[0]));
        assert_eq!(nearest(&key("a", "orders"), &known), Some(&known[2]));
        assert_eq!(nearest(&key("a", "zip"), &known), None);
    }

    #[test]
    fn a_single_file_gets_its_name_back() {
        let function = json!({"metadata": {"annotations": {FILE_NAME_ANNOTATION: "f.py"}}});
        let text = "(deployarchive, line 1)\nFile \"/userfunc/deployarchive\"";
        assert_eq!(in_user_terms(&function, text), "(f.py, line 1)\nFile \"f.py\"");
        assert_eq!(in_user_terms(&json!({}), text), text);
    }
}
