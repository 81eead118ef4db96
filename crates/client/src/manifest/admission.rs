//! Makes one object what a server is sent, and judges it as that server will.

use hearth_dialects::fission::spec_folder::{NAME_ANNOTATION, UID_ANNOTATION};
use serde_json::{Value, json};

use super::identity::Identified;
use super::origin::Origin;
use super::{Manifest, ServerSettings, references};
use crate::object::{Key, NAMESPACE, PACKAGE, patched};
use crate::spec_folder::{Archives, SpecFolder};
use crate::{Problem, Severity};

pub fn admit(
    identified: Identified,
    spec_folder: Option<SpecFolder>,
    settings: &ServerSettings,
    archives: &mut Archives,
    problems: &mut Vec<Problem>,
) -> Manifest {
    let Identified { key, mut object, origin, names_namespace, reading } = identified;
    let judge = |object: &mut Value| settings.admit(&key, object, reading);

    // The first round also corrects the keys, by which the steps below find their fields.
    let mut findings = judge(&mut object);
    let as_written = object.clone();
    if spec_folder.is_some() && !names_namespace {
        problems.extend(move_references(&key, &mut object, &origin));
    }
    let uploads = match key.kind {
        PACKAGE => archives.fill_in(&mut object, &origin, spec_folder.as_ref()),
        _ => Vec::new(),
    };
    if object != as_written {
        let second = judge(&mut object);
        findings.errors = second.errors;
        findings.warnings.extend(second.warnings);
    }
    // A Namespace may hold others' objects, so it is no folder's to prune.
    if let Some(SpecFolder { config, .. }) = spec_folder.as_ref().filter(|_| key.kind != NAMESPACE) {
        let annotations = json!({NAME_ANNOTATION: config.name, UID_ANNOTATION: config.uid});
        object = patched(object, &json!({"metadata": {"annotations": annotations}}));
    }

    let mut found = origin.problems(findings);
    let general = hearth_apiserver::judge_offline(&object, hearth_dialects::max_bytes(&key.kind));
    let unknown = general.unknown_fields.iter().map(|it| origin.error(&it.field, "unknown field"));
    for problem in unknown.chain(general.errors.iter().map(|it| origin.error(&it.field, &it.message))) {
        // Both judge the name.
        if problem.place.field.as_deref() != Some("metadata.name")
            || found.iter().all(|it| it.place != problem.place)
        {
            found.push(problem);
        }
    }
    let is_sound = found.iter().all(|problem| problem.severity != Severity::Error);
    problems.extend(found);
    Manifest { is_dormant: false, key, object, origin, spec_folder, uploads, is_sound }
}

/// In a spec folder, an object that names no namespace takes its references along to the one it gets.
fn move_references(key: &Key, object: &mut Value, origin: &Origin) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for reference in references(key.kind, object).iter().filter(|it| it.to.namespace != key.namespace) {
        let field = format!("{}.namespace", reference.field);
        let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
        if let Some(namespace) = object.pointer_mut(&pointer) {
            *namespace = key.namespace.as_str().into();
            let message =
                format!("counts as {}, as in Fission, since metadata.namespace is not set", key.namespace);
            warnings.push(origin.warning(&field, message));
        }
    }
    warnings
}
