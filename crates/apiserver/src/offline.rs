//! Judges a new object without a store.

use serde_json::Value;

use crate::kind::{Kind, Verdict};
use crate::object::Object;
use crate::registry::Resource;
use crate::rules::metadata;
use crate::{builtin, limits};

/// What every server would say: of the metadata and size of any kind, and of a built-in kind's content.
pub fn judge_offline(object: &Value) -> Verdict {
    let is_its_kind =
        |it: &Resource| object["kind"] == it.kind.kind && object["apiVersion"] == it.kind.api_version();
    let resource = builtin::resources().into_iter().find(is_its_kind);
    let resource = resource.unwrap_or_else(|| Resource::custom(Kind::custom("", "", "", "")));
    let mut object = object.clone();
    let mut verdict = resource.kind.admit.as_ref().map(|hook| hook(&mut object, None)).unwrap_or_default();
    let size = object.to_string().len();
    if size > limits::OBJECT_BYTES {
        verdict.refuse("", format!("has {size} bytes, and an object may have {}", limits::OBJECT_BYTES));
    }
    match Object::from_value(object) {
        Ok(mut object) => {
            metadata::drop_unknown_fields(&mut object.metadata, &mut verdict);
            metadata::check(&resource, &object.metadata, None, &mut verdict);
        }
        Err(error) => verdict.refuse("metadata", error.to_string()),
    }
    verdict
}
