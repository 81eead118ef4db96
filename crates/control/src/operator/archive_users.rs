//! Finds what needs an archive. It asks the API server, which knows of every write that was acknowledged.

use std::sync::Arc;

use hearth_dialects::fission::PACKAGES;
use hearth_dialects::kubeless;
use hearth_dialects::kubernetes::{Metadata, decode_base64};
use hearth_dispatch::Engine;
use hearth_model::Digest;
use kube::Client;
use kube::api::ListParams;
use serde_json::Value;

use crate::Scope;
use crate::api::{Kind, REVISIONS, Raw};

/// A page of Packages holds their literals.
const PAGE_SIZE: u32 = 100;

/// The first Package, Kubeless Function, recorded version or running version that needs it, as it is named in a sentence.
pub async fn find(
    client: &Client,
    scope: &Scope,
    engine: &Arc<dyn Engine>,
    archive: Digest,
) -> kube::Result<Option<String>> {
    if let Some(object) = find_object(client, scope, archive).await? {
        return Ok(Some(object));
    }
    // A version serves for a moment before it is recorded.
    let runs_it = |name: &_| {
        let workload = engine.target(name).and_then(|target| target.workload.ok());
        workload.is_some_and(|it| it.program.needs(archive))
    };
    let mut targets = engine.observe_all().into_iter().map(|(name, _)| name);
    Ok(targets.find(runs_it).map(|name| format!("the running version of {name}")))
}

/// The same, but for running versions.
pub async fn find_object(client: &Client, scope: &Scope, archive: Digest) -> kube::Result<Option<String>> {
    let sum = archive.to_string();
    let kinds = Vec::from_iter(
        Kind::all()
            .filter(|kind| [PACKAGES, kubeless::FUNCTIONS, REVISIONS].contains(&kind.resource.as_str())),
    );
    let apis_of = |kind| scope.apis::<Raw>(client, kind).into_iter().map(move |api| (kind, api));
    for (kind, api) in Vec::from_iter(kinds.iter().flat_map(apis_of)) {
        let mut next = Some(ListParams::default().limit(PAGE_SIZE));
        while let Some(params) = next {
            let page = api.list(&params).await?;
            if let Some(user) = page.items.iter().find(|object| needs(&object.json, archive, &sum)) {
                return Ok(Some(format!(
                    "{} {}",
                    kind.api.kind,
                    Metadata::of(&kind.resource, &user.json).name
                )));
            }
            let token = page.metadata.continue_.filter(|token| !token.is_empty());
            next = token.map(|token| params.continue_token(&token));
        }
    }
    Ok(None)
}

/// Errs on the side of keeping: any mention of the sum counts, whatever the field.
fn needs(object: &Value, archive: Digest, sum: &str) -> bool {
    let is_literal = |part: &&str| {
        let code = object["spec"][part]["literal"].as_str().and_then(decode_base64);
        code.is_some_and(|code| Digest::of(&code) == archive)
    };
    ["spec", "status", "data"].iter().any(|part| mentions(&object[part], sum))
        || ["source", "deployment"].iter().any(is_literal)
}

fn mentions(value: &Value, sum: &str) -> bool {
    match value {
        Value::String(text) => text.to_ascii_lowercase().contains(sum),
        Value::Array(items) => items.iter().any(|item| mentions(item, sum)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, sum)),
        _ => false,
    }
}
