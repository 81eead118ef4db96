//! Removes a function, and what exists only for its sake.

use crate::object::{FUNCTION, HTTP_TRIGGER, Key};
use crate::{Progress, Result, Server, deploy, event_triggers, function, routes};

/// If it is interrupted, running it again finishes the job.
pub async fn delete(server: &Server, namespace: &str, name: &str, progress: &dyn Progress) -> Result<()> {
    let function = Key::new(FUNCTION, namespace, name);
    let mut doomed = Vec::new();
    for trigger in server.api.list(HTTP_TRIGGER, Some(namespace)).await? {
        let (key, functions) = (Key::of(HTTP_TRIGGER, &trigger), routes::functions(&trigger));
        if functions.iter().all(|other| *other == function) && !functions.is_empty() {
            doomed.push(key);
        } else if functions.contains(&function) {
            progress
                .warn(&format!("{key} stays, since it also leads to other functions; take {name} out of it"));
        }
    }
    doomed.extend(event_triggers::leading_to(server, &function).await?.into_iter().map(|(key, _)| key));
    doomed.push(function.clone());
    let packages = deploy::packages_made_for(server, &function).await?;

    let mut deleted = Vec::new();
    for key in doomed {
        if server.api.delete(&key).await? {
            deleted.push(key);
        }
    }
    deleted.extend(deploy::remove_unused(server, packages).await?);
    if deleted.is_empty() {
        return Err(function::not_found(server, &function).await);
    }
    deleted.iter().for_each(|key| progress.note(&format!("{key} deleted")));
    Ok(())
}
