//! Lets the embedding program keep its settings in ConfigMaps.

use std::sync::Arc;

use serde_json::Value;

use crate::kind::Verdict;
use crate::object::{Key, read_stored};
use crate::registry::Resource;
use crate::status::Result;
use crate::store::{Change, Transaction};
use crate::{builtin, verbs};

/// Its methods run on the store's only writer, so they must not wait for anything.
pub trait Configured: Send + Sync {
    fn namespace(&self) -> &str;

    fn config_maps(&self) -> Vec<&str>;

    /// Whether those that are absent when the server opens are made, empty, so that they can be patched.
    fn starts_empty(&self) -> bool {
        true
    }

    /// Has a say in every ConfigMap that is well-formed.
    fn judge(&self, config_map: &Value) -> Verdict;

    /// Tells of one in the namespace: at the start, and then before each write or deletion is acknowledged.
    fn take(&self, name: &str, config_map: Option<Value>);
}

/// `resource` with the program's judgement after its own, if it is the ConfigMaps.
pub(crate) fn judging(mut resource: Resource, program: &Arc<dyn Configured>) -> Resource {
    if let Some(own) = resource.kind.admit.clone().filter(|_| resource.kind.plural == builtin::CONFIG_MAPS) {
        let program = program.clone();
        resource.kind.admit = Some(Arc::new(move |object, old| {
            let mut verdict = own(object, old);
            if verdict.errors.is_empty() {
                verdict.absorb(program.judge(object));
            }
            verdict
        }));
    }
    resource
}

pub(crate) fn seed(transaction: &mut Transaction, program: &dyn Configured) -> Result<()> {
    let makes_absent = program.starts_empty()
        && !verbs::ensure(transaction, &builtin::namespaces(), "", program.namespace())?.is_terminating();
    let config_maps = builtin::config_maps();
    for name in program.config_maps() {
        let stored = if makes_absent {
            Some(verbs::ensure(transaction, &config_maps, program.namespace(), name)?)
        } else {
            transaction.get(&config_maps.key(program.namespace(), name))?
        };
        program.take(name, stored.map(|object| object.to_value()).transpose()?);
    }
    Ok(())
}

pub(crate) fn tell(program: &dyn Configured, change: &Change) {
    let Key { resource, namespace, name } = &change.key;
    if resource == builtin::CONFIG_MAPS && namespace == program.namespace() {
        program.take(name, change.after.as_ref().and_then(|body| read_stored(body).ok()));
    }
}
