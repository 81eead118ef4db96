//! Gets an object's archive into the store and unpacks it, so that a bad one shows at once.

use std::sync::Arc;
use std::time::Duration;

use hearth_artifacts::{Error, FetchError, Store};
use hearth_dialects::status::Verdict;
use hearth_dialects::{Archive, verdicts};
use hearth_model::{Digest, ObjectRef};
use kube::Client;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::Control;
use crate::api::{self, Call};
use crate::builds::on_disk;
use crate::jobs::{Jobs, Lane, Pace};

/// Wide, since a check waits for its turn at the disk or the network by itself.
const CHECKS: Pace =
    Pace { parallel: 4096, first_delay: Duration::from_millis(500), longest_delay: Duration::from_secs(30) };
const PARALLEL_UNPACKS: usize = 8;
const PARALLEL_FETCHES: usize = 8;

/// The code with this digest that an object carries in itself.
type LiteralOf = fn(&Value, Digest) -> Option<Vec<u8>>;

pub struct Archives {
    /// A check ends with a digest or a refusal, or fails for a cause that may pass.
    checks: Lane<Check, Result<Digest, Verdict>, Setback>,
    means: Arc<Means>,
}

struct Means {
    client: Client,
    store: Store,
    literal_of: LiteralOf,
    /// Apart, so that slow servers hold up no archive that is already here.
    disk: Semaphore,
    network: Semaphore,
}

#[derive(Clone, PartialEq)]
struct Check {
    archive: Archive,
    unpack: bool,
}

#[derive(Clone)]
struct Setback {
    verdict: Verdict,
    is_missing: bool,
}

#[derive(Clone)]
struct Job {
    check: Check,
    known: Option<Digest>,
    owner: ObjectRef,
    means: Arc<Means>,
}

impl Archives {
    pub fn new(control: &Control, literal_of: LiteralOf) -> Self {
        let means = Means {
            client: control.client.clone(),
            store: control.artifacts.clone(),
            literal_of,
            disk: Semaphore::new(PARALLEL_UNPACKS),
            network: Semaphore::new(PARALLEL_FETCHES),
        };
        Self { checks: Lane::new(CHECKS), means: Arc::new(means) }
    }

    /// The archive's digest, once it is ready for use. With `known`, the store is asked before the network.
    pub fn obtain(
        &mut self,
        jobs: &mut Jobs,
        owner: &ObjectRef,
        archive: &Archive,
        known: Option<Digest>,
        unpack: bool,
    ) -> Result<Digest, Verdict> {
        let check = Check { archive: archive.clone(), unpack };
        let job = Job { check: check.clone(), known, owner: owner.clone(), means: self.means.clone() };
        self.checks.ensure(jobs, owner, check, move || job.clone().run());
        match self.checks.outcome(owner) {
            Some((_, outcome)) => outcome.unwrap_or_else(|setback| Err(setback.verdict)),
            None if matches!(archive, Archive::Remote { .. }) => Err(verdicts::fetching()),
            None => Err(verdicts::archive(None)),
        }
    }

    pub fn cancel(&mut self, owner: &ObjectRef) {
        self.checks.cancel(owner);
    }

    pub fn has_failed(&self, owner: &ObjectRef) -> bool {
        self.checks.outcome(owner).is_some_and(|(_, outcome)| !matches!(outcome, Ok(Ok(_))))
    }

    /// Whether the last check found that the store lacks this archive.
    pub fn is_missing(&self, owner: &ObjectRef, archive: &Archive) -> bool {
        let outcome = self.checks.outcome(owner).filter(|(check, _)| check.archive == *archive);
        outcome.is_some_and(|(_, outcome)| outcome.is_err_and(|setback| setback.is_missing))
    }
}

impl Job {
    async fn run(self) -> Result<Result<Digest, Verdict>, Setback> {
        let mut outcome = match self.known {
            Some(digest) => Some(self.unpack(digest).await?),
            None => None,
        };
        if matches!(outcome, None | Some(Err(Error::Missing(_)))) {
            match &self.check.archive {
                Archive::Stored(_) => {}
                Archive::Literal(digest) => outcome = Some(self.store_literal(*digest).await?),
                Archive::Remote { url, sum } => match self.fetch(&url.0, *sum).await {
                    Ok(digest) => outcome = Some(self.unpack(digest).await?),
                    Err(FetchError::Refused(cause)) => return Ok(Err(unusable(&cause))),
                    Err(FetchError::Unavailable(cause)) => {
                        return Err(Setback { verdict: verdicts::unfetched(&cause), is_missing: false });
                    }
                },
            }
        }
        match outcome.ok_or_else(|| "the archive has no digest".to_owned())? {
            Ok(digest) => Ok(Ok(digest)),
            Err(refusal @ Error::Refused(_)) => Ok(Err(unusable(&refusal.to_string()))),
            Err(error) => {
                Err(Setback { is_missing: matches!(error, Error::Missing(_)), ..error.to_string().into() })
            }
        }
    }

    async fn fetch(&self, url: &str, sum: Option<Digest>) -> Result<Digest, FetchError> {
        let _turn = self.means.network.acquire().await;
        self.means.store.fetch(url, sum).await
    }

    /// Literals are not kept in memory, so one that the store lacks is read again.
    async fn store_literal(&self, digest: Digest) -> Result<Result<Digest, Error>, String> {
        let stored = {
            let _turn = self.means.disk.acquire().await;
            let object = api::call(self.means.client.clone(), self.owner.clone(), Call::Get).await;
            let object = object.map_err(|cause| format!("cannot read the literal: {cause}"))?;
            let literal_of = self.means.literal_of;
            on_disk(&self.means.store, move |store| literal_of(&object, digest).map(|it| store.put(&it)))
                .await?
        };
        match stored {
            Some(Err(error)) => Ok(Err(error)),
            _ => self.unpack(digest).await,
        }
    }

    async fn unpack(&self, digest: Digest) -> Result<Result<Digest, Error>, String> {
        let (_turn, unpack) = (self.means.disk.acquire().await, self.check.unpack);
        on_disk(&self.means.store, move |store| {
            // A collection that is under way may not know of this object.
            if !store.renew(digest) {
                return Err(Error::Missing(digest));
            }
            store.materialize(digest, unpack).map(|_| digest)
        })
        .await
    }
}

impl From<String> for Setback {
    fn from(cause: String) -> Self {
        Self { verdict: unusable(&cause), is_missing: false }
    }
}

fn unusable(cause: &str) -> Verdict {
    verdicts::archive(Some(Err(cause)))
}
