//! What reading a Knative manifest takes beyond any other.

use hearth_dialects::knative::names::{CREATOR, LAST_MODIFIER, owner_label};
use hearth_dialects::knative::{GROUP, old_forms};
use hearth_model::KindInfo;
use serde_json::{Value, json};

use super::Manifest;
use super::origin::Origin;
use crate::Problem;
use crate::object::{api_version, kinds, patched, text};

pub fn is_its(kind: KindInfo) -> bool {
    kind.group == GROUP
}

/// `None` for a document that has nothing to do with Knative. A spec folder is Fission's alone.
pub fn kind_of(origin: &Origin, in_spec_folder: bool) -> Option<Result<KindInfo, Problem>> {
    let (version, name) = (origin.text("apiVersion"), origin.text("kind"));
    let is_in_group = version.split('/').next() == Some(GROUP);
    let own = || kinds().filter(|kind| is_its(*kind));
    Some(Err(match own().find(|kind| kind.kind == name) {
        _ if in_spec_folder && is_in_group => origin.warning(
            "kind",
            format!("{name} is skipped, as in Fission; keep it outside the spec folder to apply it"),
        ),
        _ if in_spec_folder => return None,
        Some(kind) if old_forms::is_readable(&kind, version) => return Some(Ok(kind)),
        Some(kind) if version.is_empty() => origin
            .error("apiVersion", format!("is missing; for Knative's {name} it is {}", api_version(kind))),
        Some(kind) => origin.error(
            "apiVersion",
            format!("hearth does not serve {name} of {version:?}, only Knative's, of {}", api_version(kind)),
        ),
        None if is_in_group => {
            let served = Vec::from_iter(own().map(|kind| kind.kind)).join(", ");
            origin.error("kind", format!("must be one of {served}, not {name:?}"))
        }
        None => return None,
    }))
}

/// In today's form, and without what another server recorded in it. With `None`, the last of `problems`
/// says why.
pub fn modernized(
    kind: KindInfo,
    mut object: Value,
    origin: &Origin,
    problems: &mut Vec<Problem>,
) -> Option<Value> {
    let findings = old_forms::convert(&kind, &mut object);
    problems.extend(findings.warnings.iter().map(|it| origin.warning(&it.field, &it.message)));
    problems.extend(findings.errors.iter().map(|it| origin.error(&it.field, &it.message)));
    let mut metadata = json!({"annotations": {CREATOR: null, LAST_MODIFIER: null}});
    let is_export = !text(&object, "/metadata/uid").is_empty();
    if let Some((label, _)) = owner_label(kind.kind)
        && is_export
        && object["metadata"]["labels"].get(label).is_some()
    {
        metadata["labels"][label] = Value::Null;
        let message = "is left out of an export, as is the owner that it names";
        problems.insert(0, origin.warning(&format!("metadata.labels[{label}]"), message));
    }
    findings.errors.is_empty().then(|| patched(object, &json!({"metadata": metadata})))
}

/// A file may hold one Service several times, to make a Revision with each. Only the last needs no name.
pub fn is_next_revision(earlier: &Manifest, later: &Manifest) -> bool {
    let names = [earlier, later].map(|it| text(&it.object, "/spec/template/metadata/name"));
    is_its(later.key.kind) && !names[0].is_empty() && names[0] != names[1]
}
