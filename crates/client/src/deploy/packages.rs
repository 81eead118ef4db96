//! The Packages that `deploy` makes, one for each version of a function's code.

use hearth_dialects::status::Truth;

use super::plan::{FUNCTION_LABEL, Plan};
use crate::object::{FUNCTION, Key, PACKAGE};
use crate::server::Mode;
use crate::{Progress, Result, Server, builds, verdict};

pub(super) async fn store(server: &Server, plan: &Plan, progress: &dyn Progress) -> Result<()> {
    let package = plan.package_object();
    if !plan.is_literal() {
        let live = server.api.get(&plan.package).await?;
        // The name says what is in it, unless somebody has edited it.
        let field = if plan.source.needs_build { "source" } else { "deployment" };
        if live.is_none_or(|live| {
            live["spec"][field] != package["spec"][field] || verdict::unchecked(&live).status != Truth::True
        }) {
            let mebibytes = plan.source.content.len() as f64 / f64::from(1 << 20);
            progress.step(&format!("uploading {mebibytes:.1} MiB"));
            server.internal.upload(plan.source.content.clone(), plan.source.digest).await?;
        }
    }
    server.api.put(&plan.package, Mode::Store, |live| builds::retrying(package.clone(), live)).await.map(drop)
}

pub async fn packages_made_for(server: &Server, function: &Key) -> Result<Vec<Key>> {
    if crate::check_name("name", &function.name).is_err() {
        return Ok(Vec::new());
    }
    let selector = format!("{FUNCTION_LABEL}={}", function.name);
    let packages = server.api.list_selected(PACKAGE, &function.namespace, &selector).await?;
    Ok(packages.iter().map(|package| Key::of(PACKAGE, package)).collect())
}

/// Deletes those of `packages` that no Function refers to, and returns them.
pub async fn remove_unused(server: &Server, mut packages: Vec<Key>) -> Result<Vec<Key>> {
    if packages.is_empty() {
        return Ok(packages);
    }
    for function in server.api.list(FUNCTION, None).await? {
        let used = Key::referenced(PACKAGE, &function, "/spec/package/packageref");
        packages.retain(|package| *package != used);
    }
    for package in &packages {
        server.api.delete(package).await?;
    }
    Ok(packages)
}
