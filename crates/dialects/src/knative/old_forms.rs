//! Rewrites manifests of the versions that Knative no longer serves.

use hearth_model::{Findings, KindInfo};
use serde_json::{Map, Value, json};

use crate::review::{Review, remove_nulls};

type Fields = Map<String, Value>;

const MODES: [&str; 3] = ["runLatest", "pinned", "release"];
const NO_BUILD: &str =
    "cannot be converted: Knative no longer builds; build the image first, and remove this";

/// Whether a manifest of this `apiVersion` can be read as one of `kind`.
pub fn is_readable(kind: &KindInfo, api_version: &str) -> bool {
    let version = api_version.strip_prefix(kind.group).and_then(|rest| rest.strip_prefix('/'));
    version.is_some_and(|version| [kind.version, "v1alpha1", "v1beta1"].contains(&version))
}

/// Only v1alpha1 had another shape. What is not understood here is left for admission to judge.
pub fn convert(kind: &KindInfo, object: &mut Value) -> Findings {
    let mut review = Review::default();
    let is_old = object["apiVersion"] == format!("{}/v1alpha1", super::GROUP);
    if let Some(spec) = object.get_mut("spec").filter(|_| is_old) {
        remove_nulls(spec);
        if let Some(spec) = spec.as_object_mut() {
            match kind.kind {
                "Service" => service(spec, &mut review),
                "Configuration" => configuration(spec, "spec", &mut review),
                "Revision" => revision(spec, "spec", &mut review),
                "Route" => route(spec, &mut review),
                _ => {}
            }
        }
    }
    review.findings
}

fn service(spec: &mut Fields, review: &mut Review) {
    if spec.remove("manual").is_some() {
        review.refuse(
            "spec.manual",
            "cannot be converted; apply the Route and the Configuration without a Service",
        );
    }
    route(spec, review);
    configuration(spec, "spec", review);
    for mode in MODES {
        let Some(mut fields) = spec.remove(mode) else { continue };
        let path = format!("spec.{mode}");
        let Some(fields) = fields.as_object_mut() else { return review.refuse(path, "must be an object") };
        if spec.contains_key("template") || spec.contains_key("traffic") {
            return review
                .refuse(path, "cannot be combined with template, traffic or another mode; keep one");
        }
        match traffic(mode, fields) {
            Ok(traffic) => _ = spec.insert("traffic".to_owned(), traffic),
            Err((field, why)) => review.refuse(format_args!("{path}.{field}"), why),
        }
        let inner_path = format!("{path}.configuration");
        let Some(Value::Object(mut inner)) = fields.remove("configuration") else {
            return review.refuse(inner_path, "is required, with a revisionTemplate");
        };
        configuration(&mut inner, &inner_path, review);
        spec.extend(inner.remove_entry("template"));
        for (path, strays) in [(path, &*fields), (inner_path, &inner)] {
            strays.keys().for_each(|key| review.refuse(format_args!("{path}.{key}"), "unknown field"));
        }
    }
}

/// Takes the fields that it reads. An error is a field and what is wrong with it.
fn traffic(mode: &str, fields: &mut Fields) -> Result<Value, (&'static str, &'static str)> {
    match mode {
        "pinned" => {
            let name = fields.remove("revisionName").filter(|name| *name != "");
            Ok(json!([{"revisionName": name.ok_or(("revisionName", "is required"))?, "percent": 100}]))
        }
        "release" => release(fields.remove("revisions"), fields.remove("rolloutPercent")),
        _ => Ok(json!([{"latestRevision": true, "percent": 100}])),
    }
}

fn release(revisions: Option<Value>, percent: Option<Value>) -> Result<Value, (&'static str, &'static str)> {
    const LATEST: &str = "@latest";
    let target = |tag: &str, name: &str, percent: u64| match name {
        LATEST => json!({"tag": tag, "latestRevision": true, "percent": percent}),
        _ => json!({"tag": tag, "revisionName": name, "percent": percent}),
    };
    let percent = percent.map_or(Some(0), |percent| percent.as_u64()).filter(|percent| *percent < 100);
    let percent = percent.ok_or(("rolloutPercent", "must be a whole number from 0 to 99"))?;
    let names: Vec<String> = revisions.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
    let latest = target("latest", LATEST, 0);
    match &names[..] {
        [_] if percent > 0 => Err(("rolloutPercent", "needs a second entry in revisions")),
        [current] if !current.is_empty() => Ok(json!([target("current", current, 100), latest])),
        [current, candidate] if !current.is_empty() && !candidate.is_empty() => Ok(json!([
            target("current", current, 100 - percent),
            target("candidate", candidate, percent),
            latest
        ])),
        _ => Err(("revisions", "must list the names of one or two Revisions")),
    }
}

fn route(spec: &mut Fields, review: &mut Review) {
    drop_obsolete(spec, "spec", review);
    let targets = spec.get_mut("traffic").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, target) in targets.enumerate().filter_map(|(index, it)| Some((index, it.as_object_mut()?))) {
        rename(target, ("name", "tag"), |tag| tag, &format!("spec.traffic[{index}]"), review);
    }
}

fn configuration(spec: &mut Fields, path: &str, review: &mut Review) {
    drop_obsolete(spec, path, review);
    for key in ["revisionTemplate", "template"] {
        if let Some(inner) = spec.get_mut(key).and_then(|it| it.get_mut("spec")?.as_object_mut()) {
            revision(inner, &format!("{path}.{key}.spec"), review);
        }
    }
    rename(spec, ("revisionTemplate", "template"), |template| template, path, review);
}

fn revision(spec: &mut Fields, path: &str, review: &mut Review) {
    drop_obsolete(spec, path, review);
    rename(spec, ("container", "containers"), |container| json!([container]), path, review);
    match spec.remove("concurrencyModel").as_ref().map(Value::as_str) {
        Some(Some("Single")) if spec.get("containerConcurrency").is_none_or(|limit| *limit == 0) => {
            spec.insert("containerConcurrency".to_owned(), 1.into());
        }
        None | Some(Some("" | "Single" | "Multi")) => {}
        Some(_) => review.refuse(format_args!("{path}.concurrencyModel"), "must be Single or Multi"),
    }
}

fn drop_obsolete(spec: &mut Fields, path: &str, review: &mut Review) {
    for key in ["build", "buildRef"].into_iter().filter(|key| spec.remove(*key).is_some()) {
        review.refuse(format_args!("{path}.{key}"), NO_BUILD);
    }
    for key in
        ["generation", "servingState", "buildName"].into_iter().filter(|key| spec.remove(*key).is_some())
    {
        review.warn(format_args!("{path}.{key}"), "is dropped, as v1 has nothing like it");
    }
}

fn rename(
    fields: &mut Fields,
    (old, new): (&str, &str),
    reshape: fn(Value) -> Value,
    path: &str,
    review: &mut Review,
) {
    if let Some(value) = fields.remove(old)
        && fields.insert(new.to_owned(), reshape(value)).is_some()
    {
        review.refuse(
            format_args!("{path}.{old}"),
            format_args!("is the old form of {new}; keep one of the two"),
        );
    }
}
