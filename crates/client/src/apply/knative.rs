//! What applying Knative's objects takes beyond any other.

use serde_json::Value;

use crate::manifest::references;
use crate::object::{CONFIG_MAP, Key, SECRET, SERVICE};
use crate::server::Change;
use crate::{Progress, Result, Server, service};

/// A Revision at zero tries new values only when it next starts, so no wait can vouch for them.
pub async fn note_new_values(
    server: &Server,
    changes: &[(Key, Change)],
    progress: &dyn Progress,
) -> Result<()> {
    let is_changed = |key: &Key| changes.contains(&(key.clone(), Change::Configured));
    if !changes.iter().any(|(key, _)| [SECRET, CONFIG_MAP].contains(&key.kind) && is_changed(key)) {
        return Ok(());
    }
    let changed_input = |service: &Value| {
        let mut inputs = references(SERVICE, service).into_iter().map(|it| it.to);
        inputs.find(|key| [SECRET, CONFIG_MAP].contains(&key.kind) && is_changed(key))
    };
    for service in server.api.list(SERVICE, None).await? {
        let (key, Some(input)) = (Key::of(SERVICE, &service), changed_input(&service)) else { continue };
        progress.note(&format!(
            "{key} reads {input}; if it cannot start with the new values, `hearth describe {}` will say so",
            key.arguments()
        ));
    }
    Ok(())
}

/// Of those among `keys` that have any.
pub async fn urls(server: &Server, keys: &[Key], progress: &dyn Progress) -> Result<Vec<String>> {
    let mut urls = Vec::new();
    for key in keys.iter().filter(|key| key.is_knatives()) {
        let object = server.api.get(key).await?.unwrap_or_default();
        let fresh: Vec<_> = service::urls(&object).filter(|url| !urls.contains(url)).collect();
        if !fresh.is_empty() {
            service::notes(key, &object).iter().for_each(|note| progress.note(note));
        }
        urls.extend(fresh);
    }
    Ok(urls)
}
