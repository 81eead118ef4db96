//! Names what differs between two specs, and never shows a value.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::object::{items, text};

/// The fields on the way to a container, which say less than those inside it.
const WRAPPERS: [&str; 5] = ["deployment", "spec", "template", "podspec", "package"];
/// Where the code is, which callers compare by its digest.
const OF_CODE: [&str; 5] = ["packageref", "function", "function-content-type", "checksum", "image"];

pub fn between(old: &Value, new: &Value) -> Vec<String> {
    let fields = BTreeSet::from_iter([old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys));
    let mut changes = Vec::new();
    for field in fields.into_iter().filter(|field| old[field] != new[field]) {
        match field.as_str() {
            "env" => changes.extend(variables(old, new).map(|name| format!("variable {name}"))),
            "functionName" => changes.push("entrypoint".to_owned()),
            "containers" if [old, new].iter().all(|it| items(it, "/containers").len() <= 1) => {
                changes.extend(between(&old[field][0], &new[field][0]));
            }
            field if WRAPPERS.contains(&field) => changes.extend(between(&old[field], &new[field])),
            field if OF_CODE.contains(&field) => {}
            field => changes.push(field.to_owned()),
        }
    }
    changes
}

fn variables<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let only_in = |one: &'a Value, other: &'a Value| {
        items(one, "/env").iter().filter(move |it| !items(other, "/env").contains(it))
    };
    BTreeSet::from_iter(only_in(old, new).chain(only_in(new, old)).map(|it| text(it, "/name"))).into_iter()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_are_named_at_any_depth() {
        let spec = |value: &str, timeout: u32| {
            let env = json!([{"name": "SAME", "value": "1"}, {"name": "KEY", "value": value}]);
            json!({"timeout": timeout, "function": value, "podspec": {"containers": [{"env": env}]}})
        };
        assert_eq!(between(&spec("hunter2", 1), &spec("hunter3", 2)), ["variable KEY", "timeout"]);
    }
}
