//! With `enable-build-step`, a Function's finished code also goes to a registry. Nothing waits for that.

use std::sync::Arc;
use std::time::Duration;

use hearth_artifacts::Store;
use hearth_artifacts::images::{Addition, Push};
use hearth_dialects::kubeless::export::{self, OWNER, Pushed};
use hearth_dialects::kubeless::{CODE_FOLDER, Export};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::{Status, Verdict};
use hearth_model::{Digest, ObjectRef};
use serde_json::Value;

use crate::jobs::{Jobs, Lane, Pace};
use crate::pulls::logins::{Logins, Usable, Version};

const PACE: Pace =
    Pace { parallel: 4, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(300) };

pub struct Pushes {
    store: Store,
    logins: Logins,
    /// By all that could make another try end differently.
    sendings: Lane<(Push, Vec<Version>), Pushed, Verdict>,
}

struct Sending {
    push: Push,
    key: Digest,
    store: Store,
    to_push: Usable,
    to_pull: Usable,
}

impl Pushes {
    pub fn new(store: Store) -> Self {
        Self { store, logins: Logins::default(), sendings: Lane::new(PACE) }
    }

    pub fn applied(&mut self, metadata: &Metadata, object: &Value) {
        self.logins.insert(metadata, object);
    }

    pub fn deleted(&mut self, name: &ObjectRef) {
        self.logins.remove(name);
        self.sendings.cancel(name);
    }

    /// `None` if no image is wanted. What `stored` says has been pushed is not pushed again.
    pub fn keep(
        &mut self,
        jobs: &mut Jobs,
        function: &ObjectRef,
        wanted: Option<(&Export, &Result<Digest, Verdict>)>,
        stored: &Status,
    ) -> Option<Result<Pushed, Verdict>> {
        let planned = wanted.map(|(export, code)| self.plan(function, export, code));
        let done = Pushed::of(stored);
        match planned {
            Some(Ok((sending, logins))) if done.as_ref().is_none_or(|it| it.key != sending.key) => {
                let (pushing, key) = (export::pushing(&sending.push.name), (sending.push.clone(), logins));
                let sending = Arc::new(sending);
                self.sendings.ensure(jobs, function, key, move || sending.clone().run());
                Some(self.sendings.outcome(function).map_or(Err(pushing), |(_, outcome)| outcome))
            }
            planned => {
                self.sendings.cancel(function);
                planned?.map(|_| done).transpose()
            }
        }
    }

    fn plan(
        &self,
        function: &ObjectRef,
        export: &Export,
        code: &Result<Digest, Verdict>,
    ) -> Result<(Sending, Vec<Version>), Verdict> {
        let base = export.base.as_ref().map_err(Clone::clone)?;
        let to_push = self.logins.keychain(&[export::credentials(function)]);
        if let Some(fault) = to_push.faults.first() {
            return Err(export::failed(fault));
        }
        let name = export.name(function, &Vec::from_iter(to_push.keychain.homes()))?;
        let artifact = *code.as_ref().map_err(export::unbuilt)?;
        let key = base.key(&name, artifact);
        let addition =
            Addition { artifact, folder: CODE_FOLDER.to_owned(), owner: OWNER, env: base.env.clone() };
        let push = Push { name, base: base.image.clone(), addition, is_insecure: !export.verifies_tls };
        let logins = export.logins(function);
        let to_pull = self.logins.keychain(&logins);
        Ok((
            Sending { push, key, store: self.store.clone(), to_push, to_pull },
            self.logins.versions(&logins),
        ))
    }
}

impl Sending {
    async fn run(self: Arc<Self>) -> Result<Pushed, Verdict> {
        let Self { push, key, store, to_push, to_pull } = &*self;
        match push.send(store, &to_push.keychain, &to_pull.keychain).await {
            Ok(digest) => Ok(Pushed { image: format!("{}@sha256:{digest}", push.name), key: *key }),
            Err(error) => {
                let also = |all, fault| format!("{all}. Also: {fault}");
                Err(export::failed(to_pull.faults.iter().fold(error.to_string(), also)))
            }
        }
    }
}
