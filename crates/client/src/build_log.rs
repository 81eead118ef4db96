//! Reads what a build has printed.

use std::time::Duration;

use hearth_dialects::fission::{PACKAGES, package_status};
use hearth_dialects::kubeless::BUILDS;
use hearth_dialects::status::{Status, Truth};
use hearth_model::ObjectRef;
use http::StatusCode;

use crate::object::{FUNCTION, Key, PACKAGE};
use crate::{Error, LogQuery, LogStream, Result, Server, named, verdict};

const STATUS_POLLS: u32 = 20;
const POLL: Duration = Duration::from_millis(100);

pub enum BuildLog {
    /// With `follow`, it lasts until the build ends.
    Running(Box<LogStream>),
    /// The end of it, as the status keeps it.
    Stored(Vec<String>),
}

/// `name` is a Function's or else a Package's. With `follow`, it waits for a build that is yet to start.
pub async fn build_log(
    server: &Server,
    namespace: &str,
    name: &str,
    follow: bool,
    tail: Option<usize>,
) -> Result<BuildLog> {
    let key = built_for(server, namespace, name).await?;
    let owner = if key.kind == PACKAGE { PACKAGES } else { BUILDS };
    let query = LogQuery { follow, tail, ..LogQuery::default() };
    loop {
        match server.internal.logs(&ObjectRef::new(owner, &key.namespace, &key.name), &query).await {
            Err(error) if error.has_status(StatusCode::NOT_FOUND) => {}
            body => {
                return Ok(BuildLog::Running(Box::new(LogStream::new(server, body?, Default::default()))));
            }
        }
        let package = server.api.get(&key).await?.ok_or_else(|| {
            let message =
                format!("there is no function or package {:?} in namespace {}", key.name, key.namespace);
            Error::input(message, "`hearth list -A` shows all functions")
        })?;
        let status = Status::of(&package);
        let verdict = verdict::unchecked(&package);
        let is_decided = verdict.status != Truth::Unknown;
        let reason = match package["status"][package_status::BUILD_STATUS].as_str().unwrap_or_default() {
            "none" => Some("its code was given ready to run"),
            "" if key.is_of_kubeless() && verdict.status == Truth::True => {
                Some("it has nothing to install or compile")
            }
            "" if key.is_of_kubeless() && is_decided => Some(verdict.message.as_str()),
            _ => None,
        };
        if let Some(reason) = reason {
            let message = format!("{key} has no build: {reason}");
            return Err(Error::input(message, "leave out --build to see what a function has printed"));
        }
        if !follow || is_decided {
            let lines: Vec<_> = package_status::log(&status).lines().map(str::to_owned).collect();
            return Ok(BuildLog::Stored(
                lines[lines.len().saturating_sub(tail.unwrap_or(usize::MAX))..].into(),
            ));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A followed log also ends when the server stops, and that must not pass for the end of the build.
pub async fn confirm_build_end(server: &Server, namespace: &str, name: &str) -> Result<()> {
    let key = built_for(server, namespace, name).await?;
    for _ in 0..STATUS_POLLS {
        if server
            .api
            .get(&key)
            .await?
            .is_none_or(|package| verdict::unchecked(&package).status != Truth::Unknown)
        {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// The object whose status speaks of the build: a Package, or a Kubeless Function itself.
async fn built_for(server: &Server, namespace: &str, name: &str) -> Result<Key> {
    let key = named::identify_function(server, namespace, name).await?;
    Ok(match server.api.get(&key).await? {
        _ if key.kind != FUNCTION => key,
        Some(function) => Key::referenced(PACKAGE, &function, "/spec/package/packageref"),
        None => Key { kind: PACKAGE, ..key },
    })
}
