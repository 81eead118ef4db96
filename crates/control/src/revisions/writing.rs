//! Stores one revision, with the spec that a rollback would write. That is read only now, so that no idle
//! function's is held in memory.

use hearth_artifacts::Store;
use hearth_dialects::declared::{self, Declared};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::{Digest, ObjectRef};
use kube::Client;
use serde_json::{Value, json};

use crate::api::{self, Call, CallError};
use crate::builds::on_disk;

#[derive(Clone)]
pub struct Writing {
    pub client: Client,
    pub store: Store,
    pub name: ObjectRef,
    pub object: Value,
    /// At the generation whose spec asks for this revision, if any still does.
    pub owner: Option<Metadata>,
}

impl Writing {
    pub async fn run(mut self) -> Result<(), CallError> {
        if let Some(owner) = &self.owner {
            let function = match api::call(self.client.clone(), owner.name.clone(), Call::Get).await {
                Err(CallError::NotFound) => return Ok(()),
                found => found?,
            };
            // News of that change is on its way, and brings another attempt.
            if Metadata::of(&owner.name.resource, &function).generation > owner.generation {
                return Ok(());
            }
            let (declared, code) = Declared::of(&function);
            if let Some(code) = code {
                keep(&self.store, code).await.map_err(CallError::Other)?;
            }
            self.object["data"][declared::FIELD] = json!(declared);
        }
        match api::call(self.client, self.name, Call::Create(self.object)).await {
            // The name is a hash of the version, so an earlier attempt got through.
            Ok(_) | Err(CallError::Conflict) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

async fn keep(store: &Store, code: Vec<u8>) -> Result<(), String> {
    let put = move |store: &Store| match store.renew(Digest::of(&code)) {
        true => Ok(()),
        false => store.put(&code).map(drop),
    };
    on_disk(store, put).await?.map_err(|error| format!("cannot store its code: {error}"))
}
