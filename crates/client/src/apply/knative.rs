//! What applying Knative's objects takes beyond any other.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::manifest::Manifest;
use crate::object::{CONFIGURATION, Key, REVISION, SERVICE, text};
use crate::{Error, Progress, Result, Server, service};

const POLL: Duration = Duration::from_millis(20);

/// A template that is replaced before the server has seen it makes no Revision. `earlier` has been written.
pub async fn await_revision(server: &Server, earlier: &Manifest, timeout: Duration) -> Result<()> {
    let name = text(&earlier.object, "/spec/template/metadata/name");
    if name.is_empty() || ![SERVICE, CONFIGURATION].contains(&earlier.key.kind) {
        return Ok(());
    }
    let (revision, started) = (Key::new(REVISION, &earlier.key.namespace, name), Instant::now());
    while server.api.get(&revision).await?.is_none() {
        if started.elapsed() >= timeout {
            return Err(Error::Timeout { timeout, pending: vec![format!("{revision} has not been made")] });
        }
        sleep(POLL).await;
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
