//! What reading a Kubeless manifest takes beyond any other.

use hearth_dialects::kubeless::GROUP;
use hearth_model::KindInfo;
use serde_json::Value;

use super::origin::Origin;
use crate::Problem;
use crate::object::{api_version, kinds};

/// `None` for a document that has nothing to do with Kubeless. Two of its kinds have the names of Fission's.
pub fn kind_of(origin: &Origin) -> Option<Result<KindInfo, Problem>> {
    let (version, name) = (origin.text("apiVersion"), origin.text("kind"));
    // Early releases had them in k8s.io.
    let is_in_group = [GROUP, "k8s.io"].contains(&version.split('/').next().unwrap_or_default());
    let own = || kinds().filter(|kind| kind.group == GROUP);
    let is_shared = kinds().any(|kind| kind.kind == name && kind.group != GROUP);
    Some(Err(match own().find(|kind| kind.kind == name) {
        Some(kind) if version == api_version(kind) => return Some(Ok(kind)),
        Some(kind) if is_in_group || !is_shared => origin.error(
            "apiVersion",
            format!("must be {} for Kubeless's {name}, not {version:?}", api_version(kind)),
        ),
        None if version.starts_with(GROUP) && !is_shared => {
            let served = Vec::from_iter(own().map(|kind| kind.kind)).join(", ");
            origin.error("kind", format!("must be one of {served}, not {name:?}"))
        }
        _ => return None,
    }))
}

/// Kubeless's own example says `label`, which its clusters dropped, and it has been much copied.
pub fn drop_label(kind: KindInfo, object: &mut Value, origin: &Origin) -> Option<Problem> {
    object.get_mut("metadata")?.as_object_mut().filter(|_| kind.group == GROUP)?.remove("label")?;
    Some(origin.warning("metadata.label", "has no effect; did you mean \"labels\"?"))
}
