//! Makes a Function and the objects that it uses change as one.
//!
//! Objects are written one at a time, and the server acts on each at once. Left alone, it would load a
//! new Package with the Function's old settings. The write of the Function itself ends the pause.

use hearth_dialects::fission::PAUSE_ANNOTATION;
use serde_json::{Value, json};

use crate::object::{FUNCTION, Key, patched, rank};
use crate::server::{Change, Mode};
use crate::{Result, Server};

/// `expected` is what each write is going to do.
pub async fn pause(server: &Server, expected: &[(Key, Change)]) -> Result<()> {
    let is_input = |key: &Key| rank(key.kind) < rank(FUNCTION);
    if !expected.iter().any(|(key, change)| is_input(key) && *change == Change::Configured) {
        return Ok(());
    }
    let annotation = json!({"metadata": {"annotations": {PAUSE_ANNOTATION: "true"}}});
    for (key, _) in
        expected.iter().filter(|(key, change)| key.kind == FUNCTION && *change == Change::Configured)
    {
        let paused =
            |live: Option<&Value>| patched(live.cloned().unwrap_or_else(|| key.blank()), &annotation);
        server.api.put(key, Mode::Store, paused).await?;
    }
    Ok(())
}
