//! Takes out of an object what may be a secret, and what is only bulk.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const HIDDEN: &str = "(hidden)";
/// Lists of `{name, value}`.
const NAMED_VALUES: [&str; 2] = ["env", "httpHeaders"];
/// Maps whose keys the user or a broker chooses.
const FREE_MAPS: [&str; 2] = ["annotations", "metadata"];
const TELLING_WORDS: [&str; 7] =
    ["passw", "secret", "token", "credential", "apikey", "accesskey", "connection"];
const MAX_TEXT_BYTES: usize = 32 << 10;

pub fn redact(object: &mut Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    if crate::object::text(object, "/spec/function-content-type").contains("base64")
        && let Some(code) = object.pointer_mut("/spec/function")
    {
        abridge(code);
    }
    visit("", object);
}

fn visit(field: &str, value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                if let Some(value) = item.get_mut("value").filter(|_| NAMED_VALUES.contains(&field)) {
                    *value = HIDDEN.into();
                }
                visit(field, item);
            }
        }
        Value::Object(map) => {
            for (name, value) in map {
                match value.as_str() {
                    Some(text) if FREE_MAPS.contains(&field) && is_telling(name, text) => {
                        *value = HIDDEN.into()
                    }
                    Some(text) if name == "literal" || text.len() > MAX_TEXT_BYTES => abridge(value),
                    _ => visit(name, value),
                }
            }
        }
        Value::String(text) if text.contains("://") => *text = without_credentials(text),
        _ => {}
    }
}

/// An annotation that holds JSON is usually a copy of an object, as kubectl's is.
fn is_telling(name: &str, text: &str) -> bool {
    let name = name.to_ascii_lowercase();
    text.trim_start().starts_with(['{', '[']) || TELLING_WORDS.iter().any(|word| name.contains(word))
}

fn abridge(value: &mut Value) {
    *value = format!("({} characters)", value.as_str().unwrap_or_default().len()).into();
}

/// Of each URL, the login and the values of the query, which may be a signature. An archive's id is none.
fn without_credentials(text: &str) -> String {
    static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"://[^/\s]*@").ok());
    static QUERY: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(://[^\s"'?]*\?)[^\s"']+"#).ok());
    let (Some(login), Some(query)) = (&*LOGIN, &*QUERY) else { return HIDDEN.into() };
    let text = login.replace_all(text, format!("://{HIDDEN}@"));
    let hide = |url: &regex::Captures| match url[1].ends_with("/v1/archive?") {
        true => url[0].to_owned(),
        false => format!("{}{HIDDEN}", &url[1]),
    };
    query.replace_all(&text, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_go_wherever_they_are_and_names_stay() {
        let env = json!([{"name": "A", "value": "hunter2"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s"}}}]);
        let mut object = json!({
            "metadata": {"annotations": {"last-applied": json!({"env": env}).to_string(), "owner": "ann"}},
            "spec": {
                "env": env,
                "template": {"containers": [{"env": env}]},
                "metadata": {"host": "amqp://ann:hunter2@broker/", "saslPassword": "hunter2"},
                "source": {"url": "https://store/a.zip?signature=hunter2", "literal": "hunter2"},
                "deployment": {"url": "http://storagesvc/v1/archive?id=abc"},
            },
        });
        redact(&mut object);
        let text = object.to_string();
        assert!(!text.contains("hunter2"), "{text}");
        for kept in [r#""name":"A""#, "secretKeyRef", r#""owner":"ann""#, "@broker/", "a.zip?", "?id=abc"] {
            assert!(text.contains(kept), "{kept} is not in {text}");
        }
    }
}
