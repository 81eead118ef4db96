//! A Package: its archive is put into the store and unpacked, so that a bad one shows at once.

use std::time::Duration;

use hearth_artifacts::{Error, Store};
use hearth_dialects::fission::{self, Package, status};
use hearth_dialects::status::{Truth, Verdict};
use hearth_model::{Digest, ObjectRef};
use kube::Client;

use super::Controller;
use crate::api::{self, Call};
use crate::jobs::{Lane, Pace};

const CHECKS: Pace =
    Pace { parallel: 8, first_delay: Duration::from_millis(500), longest_delay: Duration::from_secs(30) };

pub struct State {
    /// A check ends with a verdict, or with a cause that may pass.
    checks: Lane<Check, Verdict, String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Check {
    artifact: Digest,
    is_literal: bool,
    unpack: bool,
}

impl State {
    pub fn new() -> Self {
        Self { checks: Lane::new(CHECKS) }
    }
}

impl Controller {
    pub(super) fn reconcile_package(&mut self, name: &ObjectRef) {
        let Some(package) = self.objects.packages.get(name) else { return };
        let (ready, environment) = match package.spec.clone() {
            Ok(package) => {
                let environment =
                    Some(package.environment(name)).filter(|it| self.objects.may_refer(name, it));
                (self.check_archive(name, &package, environment.as_ref()), Vec::from_iter(environment))
            }
            Err(cause) => {
                self.remove_package(name);
                (cause, Vec::new())
            }
        };
        // The Environment decides only whether the archive must be a sound zip.
        let inputs =
            if ready.status == Truth::False { self.objects.inputs(environment.clone()) } else { Vec::new() };
        self.dependencies.set(name, environment);
        self.statuses.report(&mut self.jobs, name, status::package_report(ready.clone(), inputs));
        self.offer(name, ready.into());
    }

    pub(super) fn remove_package(&mut self, name: &ObjectRef) {
        self.packages.checks.cancel(name);
    }

    fn check_archive(
        &mut self,
        name: &ObjectRef,
        package: &Package,
        environment: Option<&ObjectRef>,
    ) -> Verdict {
        let environment = environment.and_then(|it| self.objects.environments.get(it)?.spec.as_ref().ok());
        let unpack = environment.is_none_or(|environment| environment.unpacks_archives());
        let check = Check { artifact: package.artifact, is_literal: package.is_literal, unpack };
        let (client, store, package) =
            (self.control.client.clone(), self.control.artifacts.clone(), name.clone());
        let attempt = move || check.run(client.clone(), store.clone(), package.clone());
        self.packages.checks.ensure(&mut self.jobs, name, check, attempt);
        match self.packages.checks.outcome(name) {
            Some((_, Ok(verdict))) => verdict,
            Some((_, Err(cause))) => status::archive(Some(Err(&cause))),
            // Otherwise every restart would write the status of each Package and Function twice.
            None if self.statuses.says_ready(name) => status::archive(Some(Ok(()))),
            None => status::archive(None),
        }
    }
}

impl Check {
    async fn run(self, client: Client, store: Store, package: ObjectRef) -> Result<Verdict, String> {
        let mut outcome = self.materialize(store.clone(), None).await?;
        // Literals are not kept in memory, so one that the store lacks is read again.
        if self.is_literal && matches!(outcome, Err(Error::Missing(_))) {
            let object = api::call(client, package, Call::Get).await;
            let object = object.map_err(|cause| format!("cannot read the literal: {cause}"))?;
            outcome = self.materialize(store, fission::literal_of(&object)).await?;
        }
        match outcome {
            Ok(()) => Ok(status::archive(Some(Ok(())))),
            Err(refusal @ Error::Refused(_)) => Ok(status::archive(Some(Err(&refusal.to_string())))),
            Err(error) => Err(error.to_string()),
        }
    }

    async fn materialize(self, store: Store, content: Option<Vec<u8>>) -> Result<Result<(), Error>, String> {
        let work = tokio::task::spawn_blocking(move || {
            content.map(|content| store.put(&content)).transpose()?;
            store.materialize(self.artifact, self.unpack).map(drop)
        });
        work.await.map_err(|panic| format!("cannot unpack the archive: {panic}"))
    }
}
