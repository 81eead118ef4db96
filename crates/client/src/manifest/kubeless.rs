//! What reading a Kubeless manifest takes beyond any other.

use std::collections::HashSet;

use hearth_dialects::kubeless::{GROUP, METHODS_ANNOTATION, Runner, Settings, read_function};
use hearth_model::KindInfo;
use serde_json::Value;

use super::Manifest;
use super::origin::Origin;
use crate::object::{KUBELESS_FUNCTION, KUBELESS_HTTP_TRIGGER, annotation, api_version, kinds};
use crate::{Problem, routes};

const PYTHON_METHODS: [&str; 5] = ["GET", "HEAD", "POST", "PATCH", "DELETE"];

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

/// Methods that a trigger lets through to a Python worker, which like Kubeless's runtime refuses them.
pub fn refused_methods(objects: &[Manifest], settings: &Settings) -> Vec<Problem> {
    let languages = hearth_runtimes::languages();
    let has_python_worker = |manifest: &&Manifest| {
        read_function(&mut manifest.object.clone(), settings, &languages).is_ok_and(|function| {
            matches!(&function.setup.runner, Runner::Worker(it) if it.runtime.language.starts_with("python"))
        })
    };
    let of_kind = |kind| objects.iter().filter(move |it| it.key.kind == kind && it.is_sound);
    let in_python: HashSet<_> =
        of_kind(KUBELESS_FUNCTION).filter(has_python_worker).map(|it| &it.key).collect();
    let problem = |Manifest { object, origin, .. }: &Manifest| {
        let function = routes::functions(object).pop().filter(|it| in_python.contains(it))?;
        let methods = annotation(object, METHODS_ANNOTATION)?.to_ascii_uppercase();
        let is_preflight = |method: &str| method == "OPTIONS" && object["spec"]["cors-enable"] == true;
        let refused: Vec<_> = methods
            .split(',')
            .map(str::trim)
            .filter(|it| !PYTHON_METHODS.contains(it) && !is_preflight(it))
            .collect();
        let (names, taken) = (refused.join(" or "), PYTHON_METHODS.join(", "));
        let message =
            format!("{names} will get 405 from {function}; as in Kubeless, Python takes only {taken}");
        (!refused.is_empty()).then(|| origin.warning("", message))
    };
    of_kind(KUBELESS_HTTP_TRIGGER).filter_map(problem).collect()
}
