//! The keys whose values are documents in YAML or JSON.

use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::catalogue::{CATALOGUE, Catalogue};
use super::unless_empty;
use crate::kubeless::admission::check_default_deployment;
use crate::kubeless::kinds::deployment::FOR_IMAGE;
use crate::kubernetes::keys::Keys;
use crate::review::Reading;
use crate::shape::{self, Shape};

pub(super) fn catalogue(keys: &mut Keys) -> Option<Catalogue> {
    const PATH: &str = "data[runtime-images]";
    let document = conformed(keys, "runtime-images", CATALOGUE)?;
    let catalogue: Catalogue = keys.review.read(document, PATH)?;
    catalogue.check(PATH, &mut keys.review);
    (!keys.review.has_refused(PATH)).then_some(catalogue)
}

pub(super) fn deployment(keys: &mut Keys) -> Option<Value> {
    const PATH: &str = "data[deployment]";
    let warned = keys.review.findings.warnings.len();
    let document = conformed(keys, "deployment", FOR_IMAGE)?;
    // A misspelt field would be missing from every Function, so Kubeless too refuses it.
    let findings = &mut keys.review.findings;
    let unknown = findings.warnings.extract_if(warned.., |it| it.message.starts_with("unknown field"));
    findings.errors.extend(unknown);
    check_default_deployment(&document, PATH, &mut keys.review);
    (!keys.review.has_refused(PATH)).then_some(document)
}

fn conformed(keys: &mut Keys, key: &str, shape: Shape) -> Option<Value> {
    let mut document = unless_empty(keys, key, parse).filter(|it| !it.is_null())?;
    keys.review.reading = Reading::Schemaless;
    shape::conform(&mut document, shape, &format!("data[{key}]"), &mut keys.review).then_some(document)
}

fn parse(text: &str) -> Result<Value, String> {
    // JSON may be indented with tabs, and YAML may not.
    serde_json::from_str(text).or_else(|_| {
        serde_saphyr::from_str(text).map_err(|error| {
            let why = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            format!("is neither YAML nor JSON: {why}")
        })
    })
}
