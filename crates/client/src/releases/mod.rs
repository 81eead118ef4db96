//! The versions of a function or a Service, and which of them get its requests.

pub(crate) mod canary;
mod changes;
mod function;
mod history;
pub(crate) mod service;
mod shares;

use std::time::Duration;

pub use canary::Canary;
use function::Function;
pub(crate) use function::RESTORED_ANNOTATION;
pub use history::{CanaryReport, CanaryState, History, Tag, Version};
use service::Service;

use crate::leaving::Leaving;
use crate::object::SERVICE;
use crate::{Progress, Result, Server, named};

/// What the steps of one command share.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub server: &'a Server,
    pub timeout: Duration,
    pub progress: &'a dyn Progress,
}

pub async fn history(server: &Server, namespace: &str, name: &str) -> Result<History> {
    let (key, object) = named::find(server, namespace, name).await?;
    Ok(match key.kind {
        SERVICE => Service::read(server, key, object).await?.history(),
        _ => Function::read(server, key, object).await?.history(),
    })
}

/// Sends all requests to the version `to`. Without one it undoes the last step: a canary, a change that does
/// not load, or else the current version.
pub async fn rollback(
    server: &Server,
    namespace: &str,
    name: &str,
    to: Option<&str>,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<History> {
    let work = Work { server, timeout, progress };
    let (key, object) = named::find(server, namespace, name).await?;
    Leaving::refuse(&key, Some(&object))?;
    match key.kind {
        SERVICE => Service::read(server, key, object).await?.roll_back(work, to).await?,
        _ => Function::settled(server, key, object).await?.roll_back(work, to).await?,
    }
    history(server, namespace, name).await
}

/// `shares` are percentages, by anything that names a version. What they leave of 100 goes to the others that
/// have requests now.
pub async fn traffic(
    server: &Server,
    namespace: &str,
    name: &str,
    shares: &[(String, u32)],
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<History> {
    if !shares.is_empty() {
        let work = Work { server, timeout, progress };
        let (key, object) = named::find(server, namespace, name).await?;
        Leaving::refuse(&key, Some(&object))?;
        match key.kind {
            SERVICE => Service::read(server, key, object).await?.split(work, shares).await?,
            _ => Function::settled(server, key, object).await?.split(work, shares).await?,
        }
    }
    history(server, namespace, name).await
}

/// Waits until a canary that moves by itself has been promoted, and fails if it ends in any other way.
pub async fn follow_canary(
    server: &Server,
    namespace: &str,
    name: &str,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<History> {
    let (key, _) = named::find(server, namespace, name).await?;
    canary::follow(Work { server, timeout, progress }, &key).await?;
    let history = history(server, namespace, name).await?;
    history.canary.iter().try_for_each(|canary| canary.require_motion(&key))?;
    Ok(history)
}
