//! Sets, lists and deletes Secrets. No value is ever returned, or put into a message.

mod name;
mod users;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use name::{DEFAULT_KEY, SecretName};
use serde::Serialize;
use serde_json::{Value, json};
use users::Users;

use crate::apply::ensure_namespace;
use crate::leaving::Leaving;
use crate::object::{FUNCTIONS, Key, SECRET, SERVICE, patched, text};
use crate::server::{Change, Mode};
use crate::{Error, Progress, Result, Server, deploy, wait};

/// Kubernetes's limit, for all of a Secret's keys together.
pub const MAX_SECRET_BYTES: usize = 1 << 20;

/// Scripts read this as the JSON of `hearth secret list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretSummary {
    pub name: String,
    pub namespace: String,
    pub keys: Vec<String>,
    pub used_by: Vec<String>,
    pub created: String,
}

/// Leaves the Secret's other keys alone, and returns once the functions that use it run with the value.
pub async fn set_secret(
    server: &Server,
    namespace: &str,
    name: &SecretName,
    value: &[u8],
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<()> {
    let secret = Key::new(SECRET, namespace, &name.name);
    let live = server.api.get(&secret).await?;
    Leaving::refuse(&secret, live.as_ref())?;
    let key = key_to_set(&secret, name, &live.as_ref().map(keys).unwrap_or_default())?;
    ensure_namespace(server, namespace, progress).await?;
    let users = Users::read(server, namespace).await?.of(&secret, None);

    let data = json!({"data": {&key: BASE64_STANDARD.encode(value)}});
    let with_value = |live: Option<&Value>| patched(live.cloned().unwrap_or_else(|| secret.blank()), &data);
    let written = server.api.put(&secret, Mode::Store, with_value).await?;
    progress.note(&format!("{secret} {} (key {key})", written.change));
    deploy::warn(&secret, &written, progress);
    if users.is_empty() && written.change == Change::Created {
        let name = &secret.name;
        progress.note(&format!(
            "use it with `hearth deploy --secret {name}`, or `--secret VARIABLE={name}/{key}`"
        ));
    }
    if written.change == Change::Unchanged {
        return Ok(());
    }
    for (service, _) in users.iter().filter(|(user, _)| user.kind == SERVICE) {
        let name = service.arguments();
        progress.note(&format!(
            "{service} reads it; if it cannot start now, `hearth describe {name}` will say so"
        ));
    }
    let mut failures = Vec::new();
    for (function, was_ready) in users.into_iter().filter(|(user, _)| FUNCTIONS.contains(&user.kind)) {
        match wait::until_ready(server, vec![function.clone()], timeout, progress).await {
            Ok(()) => progress.note(&format!("{function} runs with the new value")),
            Err(Error::NotReady { causes, .. }) if was_ready => {
                failures.extend(causes.iter().map(|cause| without(value, cause)));
            }
            Err(error @ Error::NotReady { .. }) => progress.warn(&without(value, &error.to_string())),
            Err(error) => return Err(error),
        }
    }
    let hint = "the value is stored, and what does not load with it keeps the old one only until hearth \
                restarts; set one that works";
    if failures.is_empty() {
        Ok(())
    } else {
        Err(Error::NotReady { causes: failures, hint: Some(hint.into()) })
    }
}

/// A function's own exception may quote the value. A very short one would match by chance.
fn without(value: &[u8], message: &str) -> String {
    const MIN_TELLING_BYTES: usize = 4;
    let value = str::from_utf8(value).ok().filter(|it| it.len() >= MIN_TELLING_BYTES);
    value.map_or_else(|| message.to_owned(), |value| message.replace(value, "***"))
}

/// A new key beside the one that was meant would change nothing, and nobody would notice.
fn key_to_set(secret: &Key, name: &SecretName, known: &[String]) -> Result<String> {
    match (&name.key, known) {
        (Some(key), _) | (None, [key]) => Ok(key.clone()),
        (None, keys) if keys.is_empty() || keys.iter().any(|key| key == DEFAULT_KEY) => {
            Ok(DEFAULT_KEY.into())
        }
        (None, keys) => Err(Error::input(
            format!("{secret} has the keys {}", keys.join(", ")),
            format!("name one, as in {}/KEY", secret.name),
        )),
    }
}

pub async fn list_secrets(server: &Server, namespace: &str) -> Result<Vec<SecretSummary>> {
    let users = Users::read(server, namespace).await?;
    let summary = |secret: &Value| {
        let key = Key::of(SECRET, secret);
        SecretSummary {
            keys: keys(secret),
            used_by: users
                .of(&key, None)
                .iter()
                .map(|(user, _)| format!("{} {}", user.kind.kind, user.name))
                .collect(),
            created: text(secret, "/metadata/creationTimestamp").to_owned(),
            name: key.name,
            namespace: key.namespace,
        }
    };
    Ok(server.api.list(SECRET, Some(namespace)).await?.iter().map(summary).collect())
}

/// The whole Secret, or one key. What is in use goes only with `force`: its users would work on until the next
/// restart, and fail only then.
pub async fn delete_secret(
    server: &Server,
    namespace: &str,
    name: &SecretName,
    force: bool,
    progress: &dyn Progress,
) -> Result<()> {
    let secret = Key::new(SECRET, namespace, &name.name);
    let what = name.key.as_ref().map_or_else(|| secret.to_string(), |key| format!("key {key} of {secret}"));
    let has_it = |live: &Value| name.key.as_ref().is_none_or(|key| keys(live).contains(key));
    let Some(live) = server.api.get(&secret).await?.filter(has_it) else {
        return Err(Error::input(format!("there is no {what}"), "`hearth secret list` shows them all"));
    };
    let users = Users::read(server, namespace).await?.of(&secret, name.key.as_deref());
    if !users.is_empty() {
        let users = Vec::from_iter(users.iter().map(|(user, _)| user.to_string())).join(", ");
        if !force {
            let hint = "deploy those without it first, or pass --force";
            return Err(Error::input(format!("{what} is used by {users}"), hint));
        }
        progress.warn(&format!("{what} is still used by {users}, which may not start again"));
    }
    match &name.key {
        Some(key) => {
            let remove =
                |now: Option<&Value>| patched(now.unwrap_or(&live).clone(), &json!({"data": {key: null}}));
            server.api.put(&secret, Mode::Store, remove).await?;
        }
        None => _ = server.api.delete(&secret).await?,
    }
    progress.note(&format!("{what} deleted"));
    Ok(())
}

pub(crate) fn keys(secret: &Value) -> Vec<String> {
    secret["data"].as_object().into_iter().flat_map(|data| data.keys().cloned()).collect()
}
