//! Works out which object a document describes.

use hearth_dialects::Reading;
use hearth_dialects::fission::GROUP;
use hearth_dialects::fission::spec_folder::{ARCHIVE_UPLOAD_SPEC, DEPLOYMENT_CONFIG};
use hearth_dialects::kubernetes::correct_spelling;
use hearth_model::KindInfo;
use serde_json::{Value, json};

use super::origin::Origin;
use super::{knative, kubeless};
use crate::Problem;
use crate::object::{Key, api_version, items, kinds, patched, text};

const MAX_TYPING_SLIPS: usize = 2;

pub struct Identified {
    pub key: Key,
    /// Without what an export carries along from the server that it came from.
    pub object: Value,
    pub origin: Origin,
    pub names_namespace: bool,
    pub reading: Reading,
}

/// With `None`, the last of `problems` says why.
pub fn identify(
    mut origin: Origin,
    default_namespace: &str,
    in_spec_folder: bool,
    problems: &mut Vec<Problem>,
) -> Option<Identified> {
    let mut object = origin.to_json();
    let kind = kind_of(&origin, &object, in_spec_folder).map_err(|problem| problems.push(problem)).ok()?;
    let reading = if in_spec_folder { Reading::SpecFolder } else { Reading::Api };
    problems.extend(kubeless::drop_label(kind, &mut object, &origin));
    let spelling = correct_spelling(kind.kind, &mut object, reading);
    let (name, namespace) = (text(&object, "/metadata/name"), text(&object, "/metadata/namespace"));
    let names_namespace = !namespace.is_empty();
    let key = Key::new(kind, if names_namespace { namespace } else { default_namespace }, name);
    origin.title = Some(if name.is_empty() { kind.kind.to_owned() } else { key.to_string() });

    let is_well_typed = spelling.errors.is_empty();
    problems.extend(origin.problems(hearth_model::Findings { errors: Vec::new(), ..spelling.clone() }));
    problems.extend(spelling.errors.into_iter().map(|it| origin.error(&it.field, it.message)));
    if let Some(problem) = is_well_typed.then(|| check_key(&key, &origin))? {
        problems.push(problem);
        return None;
    }
    if !["", &api_version(kind)].contains(&origin.text("apiVersion")) {
        problems.push(origin.warning("apiVersion", format!("counts as {}", api_version(kind))));
    }
    if knative::is_its(kind) {
        object = knative::modernized(kind, object, &origin, problems)?;
    }
    let object = without_server_fields(object, &origin, problems);
    Some(Identified { object: patched(object, &key.blank()), key, origin, names_namespace, reading })
}

pub fn check_key(key: &Key, origin: &Origin) -> Option<Problem> {
    if key.name.is_empty() {
        return Some(origin.error("metadata.name", "is required"));
    }
    let error = crate::check_name("namespace", &key.namespace).err().filter(|_| !key.namespace.is_empty())?;
    Some(origin.error("metadata.namespace", format!("is not valid; {}", error.hint().unwrap_or_default())))
}

fn without_server_fields(object: Value, origin: &Origin, problems: &mut Vec<Problem>) -> Value {
    let mut metadata = json!({
        "namespace": null,
        "uid": null,
        "resourceVersion": null,
        "generation": null,
        "creationTimestamp": null,
        "deletionTimestamp": null,
        "deletionGracePeriodSeconds": null,
        "managedFields": null,
        "selfLink": null,
        "clusterName": null,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": null},
    });
    // Here the owners have other uids, so the object would be collected as soon as it was made.
    if !text(&object, "/metadata/uid").is_empty() && !items(&object, "/metadata/ownerReferences").is_empty() {
        metadata["ownerReferences"] = Value::Null;
        let message = "is left out of an export, since its uids are another server's";
        problems.push(origin.warning("metadata.ownerReferences", message));
    }
    let mut object = patched(object, &json!({"metadata": metadata, "status": null}));
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| *value != json!({}));
    }
    object
}

/// A spec folder goes by `kind` alone, and passes over others' kinds with a warning, as Fission does. A
/// slip of the pen stays an error there, or `--prune` would delete the object.
fn kind_of(origin: &Origin, object: &Value, in_spec_folder: bool) -> Result<KindInfo, Problem> {
    if !object.is_object() {
        return Err(
            origin.error("", "this is not a manifest: expected an object with apiVersion, kind and metadata")
        );
    }
    let (version, name) = (origin.text("apiVersion"), origin.text("kind"));
    let group = version.split_once('/').map_or("", |(group, _)| group);
    let may_be_ours = ["", GROUP].contains(&group);
    if let Some(kind) = knative::kind_of(origin, in_spec_folder) {
        return kind;
    }
    if let Some(kind) = kubeless::kind_of(origin) {
        return kind;
    }
    // Other APIs have a Service and a Route too, so Knative's are known only by their group.
    let by_name = || kinds().filter(|kind| ["", GROUP].contains(&kind.group));
    if let Some(kind) = by_name().find(|kind| kind.kind == name) {
        let served = api_version(kind);
        return match version {
            _ if version == served || (in_spec_folder && may_be_ours) => Ok(kind),
            "" => Err(origin.error("apiVersion", format!("is missing; for a {name} it is {served}"))),
            _ => {
                Err(origin
                    .error("apiVersion", format!("hearth serves {name} as {served}, not as {version:?}")))
            }
        };
    }
    let served: Vec<_> = by_name().map(|kind| kind.kind).collect();
    let is_close =
        |known: &&str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= MAX_TYPING_SLIPS;
    let close = served.iter().copied().chain([DEPLOYMENT_CONFIG, ARCHIVE_UPLOAD_SPEC, "List"]).find(is_close);
    let looks_like_a_manifest = !version.is_empty() || object.get("metadata").is_some();
    Err(match (name, close.filter(|_| may_be_ours)) {
        ("List", _) => origin.error("items", "must be a list of objects"),
        (_, Some(close)) => {
            origin.error("kind", format!("hearth does not serve {name}; did you mean {close}?"))
        }
        ("", _) if in_spec_folder && !looks_like_a_manifest => origin
            .warning("", "is skipped, as in Fission, since it has no kind; list the file in .specignore"),
        ("", _) => origin.error("kind", "is missing, so this is not a manifest"),
        _ if in_spec_folder => {
            origin.warning("kind", format!("{name} is skipped, as in Fission: hearth does not serve it"))
        }
        _ => origin.error(
            "kind",
            format!(
                "hearth does not serve {name}; it serves {}, and Knative Serving's kinds and Kubeless's",
                served.join(", ")
            ),
        ),
    })
}
