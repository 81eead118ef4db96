//! What the tests of every dialect use.

use serde_json::Value;

/// Like a merge patch, but a null is kept.
pub fn overlay(base: &mut Value, changes: Value) {
    match changes {
        Value::Object(changes) if base.is_object() => {
            changes.into_iter().for_each(|(key, value)| overlay(&mut base[key], value));
        }
        value => *base = value,
    }
}
