//! Gets a Package's archive into the store and unpacks it, so that a bad one shows at once.

use std::sync::Arc;
use std::time::Duration;

use hearth_artifacts::{Error, FetchError, Store};
use hearth_dialects::fission::{self, Archive, package_status, status};
use hearth_dialects::status::Verdict;
use hearth_model::{Digest, ObjectRef};
use kube::Client;
use tokio::sync::Semaphore;

use crate::api::{self, Call};
use crate::builds::on_disk;
use crate::fission::Controller;
use crate::jobs::{Lane, Pace};

/// Wide, since a check waits for its turn at the disk or the network by itself.
const CHECKS: Pace =
    Pace { parallel: 4096, first_delay: Duration::from_millis(500), longest_delay: Duration::from_secs(30) };
const PARALLEL_UNPACKS: usize = 8;
const PARALLEL_FETCHES: usize = 8;

pub struct State {
    /// A check ends with a digest or a refusal, or fails for a cause that may pass.
    checks: Lane<Check, Result<Digest, Verdict>, Setback>,
    turns: Arc<Turns>,
}

/// Apart, so that slow servers hold up no archive that is already here.
struct Turns {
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
    package: ObjectRef,
    client: Client,
    store: Store,
    turns: Arc<Turns>,
}

impl State {
    pub fn new() -> Self {
        let turns =
            Turns { disk: Semaphore::new(PARALLEL_UNPACKS), network: Semaphore::new(PARALLEL_FETCHES) };
        Self { checks: Lane::new(CHECKS), turns: Arc::new(turns) }
    }

    pub fn cancel(&mut self, package: &ObjectRef) {
        self.checks.cancel(package);
    }

    /// Whether the last check found that the store lacks this archive.
    pub fn is_missing(&self, package: &ObjectRef, archive: &Archive) -> bool {
        let outcome = self.checks.outcome(package).filter(|(check, _)| check.archive == *archive);
        outcome.is_some_and(|(_, outcome)| outcome.is_err_and(|setback| setback.is_missing))
    }
}

impl Controller {
    /// The archive's digest, if that is known without fetching it.
    pub(super) fn digest_of(&mut self, package: &ObjectRef, archive: &Archive) -> Option<Digest> {
        let fetched = self.packages.notes(package).fetched.filter(|(from, _)| *from == archive.identity());
        archive.digest().or(fetched.map(|(_, digest)| digest))
    }

    /// The archive's digest as far as it is known, and the same once the archive is ready for use.
    pub(super) fn obtain(
        &mut self,
        package: &ObjectRef,
        archive: &Archive,
        unpack: bool,
    ) -> (Option<Digest>, Result<Digest, Verdict>) {
        let (check, known) = (Check { archive: archive.clone(), unpack }, self.digest_of(package, archive));
        let State { checks, turns } = &mut self.packages.archives;
        let (client, store) = (self.control.client.clone(), self.control.artifacts.clone());
        let job = Job {
            check: check.clone(),
            known,
            package: package.clone(),
            client,
            store,
            turns: turns.clone(),
        };
        checks.ensure(&mut self.jobs, package, check, move || job.clone().run());
        let obtained = match checks.outcome(package) {
            Some((_, outcome)) => outcome.unwrap_or_else(|setback| Err(setback.verdict)),
            None if matches!(archive, Archive::Remote { .. }) => Err(package_status::fetching()),
            None => Err(status::archive(None)),
        };
        let Ok(digest) = obtained else { return (known, obtained) };
        if archive.digest().is_none() {
            self.packages.notes(package).fetched = Some((archive.identity(), digest));
        }
        (Some(digest), obtained)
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
                        return Err(Setback {
                            verdict: package_status::unfetched(&cause),
                            is_missing: false,
                        });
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
        let _turn = self.turns.network.acquire().await;
        self.store.fetch(url, sum).await
    }

    /// Literals are not kept in memory, so one that the store lacks is read again.
    async fn store_literal(&self, digest: Digest) -> Result<Result<Digest, Error>, String> {
        let stored = {
            let _turn = self.turns.disk.acquire().await;
            let object = api::call(self.client.clone(), self.package.clone(), Call::Get).await;
            let object = object.map_err(|cause| format!("cannot read the literal: {cause}"))?;
            on_disk(&self.store, move |store| fission::literal_of(&object, digest).map(|it| store.put(&it)))
                .await?
        };
        match stored {
            Some(Err(error)) => Ok(Err(error)),
            _ => self.unpack(digest).await,
        }
    }

    async fn unpack(&self, digest: Digest) -> Result<Result<Digest, Error>, String> {
        let (_turn, unpack) = (self.turns.disk.acquire().await, self.check.unpack);
        on_disk(&self.store, move |store| {
            // A collection that is under way may not know of this Package.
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
    status::archive(Some(Err(cause)))
}
