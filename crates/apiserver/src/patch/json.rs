//! JSON patch (RFC 6902), bounded: a few `copy` operations could otherwise fill the memory or the stack.

use json_patch::PatchOperation;
use serde_json::Value;
use serde_json::map::{Entry, VacantEntry};

use crate::limits;
use crate::object::depth;
use crate::status::{ApiError, Result};

pub fn apply(target: &mut Value, patch: Value) -> Result<()> {
    let operations: Vec<PatchOperation> = serde_json::from_value(patch)
        .map_err(|error| ApiError::bad_request(format!("cannot read the JSON patch: {error}")))?;
    if operations.len() > limits::PATCH_OPERATIONS {
        let limit = limits::PATCH_OPERATIONS;
        return Err(ApiError::bad_request(format!("a JSON patch may have {limit} operations; split it")));
    }
    let mut placed_bytes = 0;
    for (index, operation) in operations.iter().enumerate() {
        let refuse = |why: String| {
            ApiError::invalid_request(&format!("patch[{index}]"), format!("at {}: {why}", operation.path()))
        };
        if let Some(value) = placed_value(operation, target) {
            placed_bytes += value.to_string().len();
            if placed_bytes > limits::OBJECT_BYTES {
                return Err(ApiError::too_large(
                    "what the patch adds, copies and moves",
                    limits::OBJECT_BYTES,
                    None,
                ));
            }
            if operation.path().count() + depth(value) > limits::OBJECT_DEPTH {
                return Err(refuse(format!("nests more than {} levels deep", limits::OBJECT_DEPTH)));
            }
        }
        match (operation, absent_field(operation, target)) {
            // To Kubernetes, unlike the RFC, an absent field can be replaced, and is null to a test.
            (PatchOperation::Replace(_), Some(field)) => _ = field.insert(Value::Null),
            (PatchOperation::Test(test), Some(_)) if test.value.is_null() => continue,
            _ => {}
        }
        // The target is a copy that is thrown away on failure, so nothing needs undoing.
        json_patch::patch_unsafe(target, std::slice::from_ref(operation))
            .map_err(|error| refuse(error.kind.to_string()))?;
    }
    Ok(())
}

fn absent_field<'a>(operation: &PatchOperation, target: &'a mut Value) -> Option<VacantEntry<'a>> {
    let (parent, name) = operation.path().split_back()?;
    match target.pointer_mut(parent.as_str())?.as_object_mut()?.entry(name.decoded()) {
        Entry::Vacant(field) => Some(field),
        Entry::Occupied(_) => None,
    }
}

fn placed_value<'a>(operation: &'a PatchOperation, target: &'a Value) -> Option<&'a Value> {
    match operation {
        PatchOperation::Add(add) => Some(&add.value),
        PatchOperation::Replace(replace) => Some(&replace.value),
        PatchOperation::Copy(copy) => target.pointer(copy.from.as_str()),
        PatchOperation::Move(moved) => target.pointer(moved.from.as_str()),
        PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn doubling_by_copy_is_stopped() {
        let patch = vec![json!({"op": "copy", "from": "/a", "path": "/a/-"}); 60];
        let error = apply(&mut json!({"a": ["x".repeat(1000)]}), patch.into()).unwrap_err();
        assert_eq!(error.code, 413);
    }

    #[test]
    fn nesting_by_copy_is_stopped() {
        let patch = vec![json!({"op": "copy", "from": "/a", "path": "/a/a"}); 200];
        let error = apply(&mut json!({"a": {}}), patch.into()).unwrap_err();
        assert!(error.to_string().contains("levels deep"), "{error}");
    }
}
