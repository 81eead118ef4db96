use serde_json::{Map, Value};

/// The JSON merge patch that turns `old` into `new`, or `None` if they are equal.
pub(crate) fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let changes: Map<_, _> = (before.keys().filter(|key| !after.contains_key(*key)).chain(after.keys()))
        .filter_map(|key| Some((key.clone(), merge_patch(&old[key], &new[key])?)))
        .collect();
    (!changes.is_empty()).then(|| changes.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_are_compared_by_key_and_lists_as_a_whole() {
        let old = json!({"same": {"a": 1}, "map": {"gone": 1, "kept": 2}, "list": [1, 2]});
        let new = json!({"same": {"a": 1}, "map": {"kept": 2, "new": {}}, "list": [1]});
        assert_eq!(merge_patch(&old, &new), Some(json!({"map": {"gone": null, "new": {}}, "list": [1]})));
        assert_eq!(merge_patch(&new, &new), None);
    }
}
