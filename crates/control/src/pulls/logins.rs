//! The Secrets that hold logins for registries, and the ServiceAccounts that name them.

use std::collections::HashMap;

use hearth_artifacts::images::Keychain;
use hearth_dialects::kubernetes::{Metadata, SECRETS, SERVICE_ACCOUNTS};
use hearth_model::ObjectRef;
use serde_json::{Value, json};

use super::Order;

/// A Secret's name and, if it exists, its resource version.
pub type Version = (ObjectRef, Option<String>);

#[derive(Default)]
pub struct Logins {
    /// Each with no key but those that a login can be in.
    secrets: HashMap<ObjectRef, Value>,
    accounts: HashMap<ObjectRef, Vec<ObjectRef>>,
}

/// The logins that could be read, and what is wrong with the rest.
pub struct Usable {
    pub keychain: Keychain,
    pub faults: Vec<String>,
}

impl Logins {
    /// Returns whether it is of a kind that is kept here.
    pub fn insert(&mut self, Metadata { name, resource_version, .. }: &Metadata, object: &Value) -> bool {
        match &*name.resource {
            SECRETS => {
                let data = &object["data"];
                let secret = json!({
                    "metadata": {"namespace": name.namespace, "name": name.name, "resourceVersion": resource_version},
                    "data": {".dockerconfigjson": data[".dockerconfigjson"], ".dockercfg": data[".dockercfg"]},
                });
                self.secrets.insert(name.clone(), secret);
            }
            SERVICE_ACCOUNTS => {
                let listed = object["imagePullSecrets"].as_array().into_iter().flatten();
                let secrets = listed
                    .filter_map(|it| Some(ObjectRef::new(SECRETS, &name.namespace, it["name"].as_str()?)));
                self.accounts.insert(name.clone(), secrets.collect());
            }
            _ => return false,
        }
        true
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.secrets.remove(name);
        self.accounts.remove(name);
    }

    pub fn secrets_of(&self, order: &Order) -> Vec<ObjectRef> {
        let of_account = order.service_account.as_ref().and_then(|account| self.accounts.get(account));
        order.secrets.iter().chain(of_account.into_iter().flatten()).cloned().collect()
    }

    pub fn versions(&self, secrets: &[ObjectRef]) -> Vec<Version> {
        let version = |name| Some(self.secrets.get(name)?["metadata"]["resourceVersion"].to_string());
        secrets.iter().map(|name| (name.clone(), version(name))).collect()
    }

    /// As with the kubelet, a Secret that is of no use does not stop a pull that can do without it.
    pub fn keychain(&self, secrets: &[ObjectRef]) -> Usable {
        let mut keychain = Keychain::default();
        let add = |name| match self.secrets.get(name) {
            Some(secret) => keychain.add_secret(secret).err().map(|error| error.to_string()),
            None => Some(format!("Secret {name} does not exist")),
        };
        let faults = secrets.iter().filter_map(add).collect();
        Usable { keychain, faults }
    }
}
