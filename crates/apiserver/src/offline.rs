//! Judges a new object without a store.

use serde_json::Value;

use crate::builtin;
use crate::kind::{Kind, Verdict};
use crate::object::Object;
use crate::registry::Resource;
use crate::rules::metadata;

/// What every server would say: of the metadata and size of any kind, and of a built-in kind's content.
/// `max_bytes` is that of a kind which has a limit of its own.
pub fn judge_offline(object: &Value, max_bytes: Option<usize>) -> Verdict {
    let is_its_kind =
        |it: &Resource| object["kind"] == it.kind.kind && object["apiVersion"] == it.kind.api_version();
    let resource = builtin::resources().into_iter().find(is_its_kind);
    let resource = resource.unwrap_or_else(|| Resource::custom(Kind::custom("", "", "", "")));
    let mut object = object.clone();
    let mut verdict = resource.kind.admit.as_ref().map(|hook| hook(&mut object, None)).unwrap_or_default();
    let (size, max_bytes) = (object.to_string().len(), max_bytes.unwrap_or(resource.kind.max_bytes));
    if size > max_bytes {
        verdict.refuse("", format!("has {size} bytes, and an object may have {max_bytes}"));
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
