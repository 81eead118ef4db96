//! Waits for the certificate of a route that is ready, where one will come.

use std::time::Duration;

use hearth_dialects::status::Truth;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::CLUSTER_POLL;
use crate::object::{Key, text};
use crate::routes::{self, ORDER_FAILED};
use crate::{Error, Progress, Result, Server, verdict};

/// Returns the object as it is then. `is_asked` says that the user has just named its host.
pub async fn until_certified(
    server: &Server,
    key: &Key,
    is_asked: bool,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Value> {
    let (started, mut has_said) = (Instant::now(), false);
    loop {
        let Some(object) = server.api.get(key).await? else {
            return Err(Error::input(format!("{key} was deleted in the meantime"), "deploy it again"));
        };
        let Some(condition) = routes::certificate(&object) else { return Ok(object) };
        let (reason, message) = (text(condition, "/reason"), text(condition, "/message"));
        match routes::truth(condition) {
            Truth::False if reason == ORDER_FAILED => {
                return Err(Error::NotReady {
                    causes: vec![format!("{key} is deployed, but has no certificate: {message}")],
                    hint: Some("once that is mended it gets one by itself, with no new deploy".to_owned()),
                });
            }
            Truth::Unknown if started.elapsed() >= timeout => {
                return Err(Error::Timeout { timeout, pending: vec![format!("{key}: {message}")] });
            }
            Truth::Unknown if !std::mem::replace(&mut has_said, true) => {
                progress.step(&format!("waiting for the certificate of {key}"));
            }
            Truth::Unknown => {}
            Truth::False if is_asked => {
                // The wait for Ready has warned of what that condition repeats.
                let is_said = verdict::unchecked(&object).message.contains(message);
                let why = if is_said { String::new() } else { format!(": {message}") };
                progress.note(&format!("{key} is served over plain HTTP{why}"));
                return Ok(object);
            }
            Truth::True | Truth::False => return Ok(object),
        }
        sleep(CLUSTER_POLL).await;
    }
}
