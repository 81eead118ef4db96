//! Fires a trigger by hand, and works off its record of failures.

use http::{Method, StatusCode};
use http_body_util::{BodyExt, Full};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{TriggerSummary, named};
use crate::object::{Key, resource};
use crate::server::{CALL_TIMEOUT, within};
use crate::{Error, Progress, Result, Server, url};

pub struct Trigger<'a> {
    server: &'a Server,
    key: Key,
    pub summary: TriggerSummary,
}

/// What one function made of an event.
#[derive(Debug, Deserialize, Serialize)]
pub struct Firing {
    pub function: String,
    pub succeeded: bool,
    /// Its status, or why it gave none.
    pub result: String,
    pub body: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct RecordedFailure {
    pub id: u64,
    pub time: String,
    pub function: String,
    pub topic: String,
    pub error: String,
    pub bytes: u64,
    pub excerpt: String,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub succeeded: u64,
    pub failed: u64,
    pub last_error: Option<String>,
}

impl<'a> Trigger<'a> {
    pub async fn find(server: &'a Server, namespace: &str, name: &str) -> Result<Self> {
        let (key, object) = named::find(server, namespace, name).await?;
        Ok(Self { server, summary: TriggerSummary::of(&key, &object), key })
    }

    /// The functions' own timeouts bound the wait, here and in a replay.
    pub async fn fire(&self, data: Option<String>) -> Result<Vec<Firing>> {
        self.call(Method::POST, "fire", data).await
    }

    /// Oldest first.
    pub async fn failures(&self) -> Result<Vec<RecordedFailure>> {
        let mut all = Vec::<RecordedFailure>::new();
        loop {
            let action = format!("failures?after={}", all.last().map_or(0, |it| it.id));
            let page: Vec<_> = self.call_briefly(Method::GET, &action).await?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
    }

    /// One attempt each. Those that fail again stay in the record.
    pub async fn replay(&self, progress: &dyn Progress) -> Result<Replayed> {
        #[derive(Deserialize)]
        struct Batch {
            #[serde(flatten)]
            replayed: Replayed,
            next: Option<u64>,
        }
        let (mut total, mut after) = (Replayed::default(), 0);
        loop {
            let Batch { replayed, next } =
                self.call(Method::POST, &format!("replay?after={after}"), None).await?;
            total.succeeded += replayed.succeeded;
            total.failed += replayed.failed;
            total.last_error = replayed.last_error.or(total.last_error);
            let Some(next) = next else { return Ok(total) };
            after = next;
            progress.step(&format!(
                "replaying: {} succeeded and {} failed so far",
                total.succeeded, total.failed
            ));
        }
    }

    /// Empties the record, and returns how many messages it held.
    pub async fn discard(&self) -> Result<u64> {
        #[derive(Deserialize)]
        struct Emptied {
            discarded: u64,
        }
        Ok(self.call_briefly::<Emptied>(Method::DELETE, "failures").await?.discarded)
    }

    async fn call_briefly<T: DeserializeOwned>(&self, method: Method, action: &str) -> Result<T> {
        within(CALL_TIMEOUT, &self.server.internal.url, self.call(method, action, None)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        action: &str,
        body: Option<String>,
    ) -> Result<T> {
        let (Key { kind, namespace, name }, internal) = (&self.key, &self.server.internal);
        let path = [&resource(*kind), namespace, name].map(|part| url::segment(part)).join("/");
        let request = internal.request(method, &format!("/hearth/v1/triggers/{path}/{action}"));
        match internal.json(request, Full::from(body.unwrap_or_default()).boxed()).await {
            Err(error) if error.has_status(StatusCode::NOT_FOUND) && !self.summary.ready => {
                Err(Error::input(
                    format!("{self} is not running: {}", self.summary.message),
                    "run this again once `hearth trigger list` shows it as ready",
                ))
            }
            result => result,
        }
    }
}

impl std::fmt::Display for Trigger<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.key.fmt(f)
    }
}
