//! Takes back a route that lost to another, or it would take that one's place when nobody expects it.

use serde_json::Value;

use super::packages::remove_unused;
use super::plan::Plan;
use crate::releases::canary::change;
use crate::{Progress, Result, Server, routes};

/// `function` and `trigger` are as they were before this deploy.
pub async fn if_lost(
    server: &Server,
    plan: &Plan,
    (function, trigger): (Option<&Value>, Option<&Value>),
    progress: &dyn Progress,
) -> Result<()> {
    // A session of `dev` clears up after itself.
    if server.api.mark.is_some()
        || !server.api.get(&plan.trigger).await?.is_some_and(|it| routes::has_lost(&it))
    {
        return Ok(());
    }
    match trigger {
        // What was to be private is never opened again.
        Some(before) if routes::has_lost(before) || plan.exposure.is_private() => {}
        Some(before) => {
            let restore = |mut live: Value| {
                live["spec"] = before["spec"].clone();
                live["metadata"]["annotations"] = before["metadata"]["annotations"].clone();
                live
            };
            change(server, &plan.trigger, restore).await?;
            progress.note(&format!("{} is back at {}", plan.trigger, routes::url(server, before)));
        }
        None => {
            server.api.delete(&plan.trigger).await?;
            progress.note(&format!("{} deleted", plan.trigger));
            // With no route, the next deploy would take it for one that is meant to be private.
            if function.is_none() {
                server.api.delete(&plan.function).await?;
                progress.note(&format!("{} deleted", plan.function));
                remove_unused(server, vec![plan.package.clone()]).await?;
            }
        }
    }
    Ok(())
}
