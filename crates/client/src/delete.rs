//! Removes a function or a Service, and what exists only for its sake.

use crate::object::{DOMAIN_MAPPING, FUNCTION, HTTP_TRIGGER, KUBELESS_HTTP_TRIGGER, Key, SERVICE};
use crate::releases::Work;
use crate::releases::canary::{self, Trial};
use crate::server::CALL_TIMEOUT;
use crate::{
    Error, Progress, Result, Server, TriggerSummary, deploy, event_triggers, named, routes, service,
};

/// If it is interrupted, running it again finishes the job.
pub async fn delete(server: &Server, namespace: &str, name: &str, progress: &dyn Progress) -> Result<()> {
    let key = named::identify(server, namespace, name).await?;
    let (mut doomed, packages) = if key.kind == SERVICE {
        let mappings = service::mappings(server, &key).await?;
        (mappings.iter().map(|mapping| Key::of(DOMAIN_MAPPING, mapping)).collect(), Vec::new())
    } else if key.is_of_kubeless() {
        (triggers(server, &key, progress).await?, Vec::new())
    } else {
        (triggers(server, &key, progress).await?, deploy::packages_made_for(server, &key).await?)
    };
    let mut deleted = Vec::new();
    if let Some(trial) = Trial::find(server, &key).await? {
        trial.withdraw(server).await?;
        doomed.push(trial.key);
    } else if let Some(trial) = trial_in(server, &key).await? {
        // Its function's route would answer nothing with a part missing.
        trial.end(Work { server, timeout: CALL_TIMEOUT, progress }).await?;
        deleted.push(trial.key);
    }
    doomed.push(key.clone());

    for key in doomed {
        if server.api.delete(&key).await? {
            deleted.push(key);
        }
    }
    deleted.extend(deploy::remove_unused(server, packages).await?);
    if deleted.is_empty() {
        return Err(named::not_found(server, &key).await);
    }
    deleted.iter().for_each(|key| progress.note(&format!("{key} deleted")));
    Ok(())
}

/// If `key` is a canary.
async fn trial_in(server: &Server, key: &Key) -> Result<Option<Trial>> {
    let object = if key.kind == FUNCTION { server.api.get(key).await? } else { None };
    match object.and_then(|object| canary::owner_of(key, &object)) {
        Some(owner) => Trial::find(server, &owner).await,
        None => Ok(None),
    }
}

/// Those that lead to nothing else, apart from its canary.
async fn triggers(server: &Server, function: &Key, progress: &dyn Progress) -> Result<Vec<Key>> {
    let (Key { namespace, name, .. }, mut doomed) = (function, Vec::new());
    let kind = if function.is_of_kubeless() { KUBELESS_HTTP_TRIGGER } else { HTTP_TRIGGER };
    let canary = Trial::find(server, function).await?.map(|trial| trial.key);
    let is_canary = trial_in(server, function).await?.is_some();
    for trigger in server.api.list(kind, Some(namespace)).await? {
        let (key, functions) = (Key::of(kind, &trigger), routes::functions(&trigger));
        let is_own = |other: &Key| other == function || Some(other) == canary.as_ref();
        if functions.iter().all(is_own) && !functions.is_empty() {
            doomed.push(key);
        } else if functions.contains(function) && !is_canary {
            progress
                .warn(&format!("{key} stays, since it also leads to other functions; take {name} out of it"));
        }
    }
    for (key, trigger) in event_triggers::leading_to(server, function).await? {
        let (count, trigger) = (TriggerSummary::of(&key, &trigger).recorded_failures, &key.name);
        if count > 0 {
            return Err(Error::input(
                format!("{key} has the only copy of {count} failed messages, so nothing was deleted"),
                format!("run `hearth trigger replay {trigger}` or `hearth trigger discard {trigger}` first"),
            ));
        }
        doomed.push(key);
    }
    Ok(doomed)
}
