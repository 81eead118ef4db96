//! Saves objects, and follows up on what that means for their owners, dependants and namespace.

use bytes::Bytes;

use crate::limits;
use crate::object::{Key, Object, OwnerReference};
use crate::registry::Registry;
use crate::rules::collection::{self, Dependants, Owner, Relatives};
use crate::rules::deletion;
use crate::status::Result;
use crate::store::Transaction;

/// Stores `object`, or removes it if nothing keeps it any longer. Returns its last state.
pub fn save(
    transaction: &mut Transaction,
    key: &Key,
    old: Option<&Object>,
    mut object: Object,
) -> Result<Bytes> {
    if old == Some(&object) {
        return object.to_bytes();
    }
    let old_owners = old.map_or(&[][..], |old| &old.metadata.owner_references);
    // A namespace always shows as Terminating first, and leaves in a review.
    if deletion::is_released(&object) && !key.is_namespace() {
        remove(transaction, key, &object.metadata.uid, old_owners)?;
        return object.to_bytes();
    }
    let body = transaction.put(key, &mut object)?;
    old.map(|old| transaction.extend_status_run(old, &object)).transpose()?;
    let uid = &object.metadata.uid;
    if Owner::of(&object) != old.map_or(Owner::Present, Owner::of) {
        transaction.request_review_of_dependants(uid)?;
    }
    if key.is_namespace() && object.is_terminating() && !old.is_some_and(Object::is_terminating) {
        transaction.request_review_of_contents(&key.name)?;
    }
    let owners_changed = old_owners != object.metadata.owner_references;
    if owners_changed {
        wake_owners(transaction, old_owners)?;
    }
    if owners_changed || object.is_terminating() {
        transaction.request_review(uid)?;
    }
    Ok(body)
}

/// Reviews a batch of queued objects, and says whether more may wait.
pub fn collect_garbage(transaction: &mut Transaction, registry: &Registry) -> Result<bool> {
    for _ in 0..limits::DELETIONS_PER_TRANSACTION {
        let Some(uid) = transaction.take_review()? else { return Ok(false) };
        if let Some(key) = transaction.key_of(&uid)? {
            review(transaction, registry, &key)?;
        }
        if transaction.changed_bytes() >= limits::BATCH_BYTES {
            break;
        }
    }
    Ok(true)
}

pub fn owner_states(transaction: &Transaction, registry: &Registry, object: &Object) -> Result<Vec<Owner>> {
    let state = |reference: &OwnerReference| -> Result<Owner> {
        let Some(key) = registry.owner_key(reference, &object.metadata.namespace) else {
            return Ok(Owner::Present);
        };
        let owner = transaction.get(&key)?.filter(|owner| owner.metadata.uid == reference.uid);
        Ok(owner.as_ref().map_or(Owner::Absent, Owner::of))
    };
    object.metadata.owner_references.iter().map(state).collect()
}

fn review(transaction: &mut Transaction, registry: &Registry, key: &Key) -> Result<()> {
    let Some(old) = transaction.get(key)? else { return Ok(()) };
    let uid = &old.metadata.uid;
    if key.is_namespace() && deletion::is_released(&old) && !transaction.has_contents(&key.name)? {
        return remove(transaction, key, uid, &old.metadata.owner_references);
    }
    let owners = owner_states(transaction, registry, &old)?;
    let relatives = Relatives {
        namespace_terminating: terminating_namespace(transaction, key)?.is_some(),
        dependants: Dependants {
            any: transaction.has_dependants(uid)?,
            blocking: transaction.has_blocking_dependants(uid)?,
        },
        in_cycle: owners.contains(&Owner::Waiting) && transaction.blocks_itself(uid)?,
        owners,
    };
    let reviewed = collection::review(key, old.clone(), &relatives, &super::now().to_string());
    save(transaction, key, Some(&old), reviewed).map(drop)
}

fn remove(transaction: &mut Transaction, key: &Key, uid: &str, owners: &[OwnerReference]) -> Result<()> {
    transaction.remove(key, uid)?;
    transaction.request_review_of_dependants(uid)?;
    wake_owners(transaction, owners)?;
    match terminating_namespace(transaction, key)? {
        Some(namespace) => transaction.request_review(&namespace.metadata.uid),
        None => Ok(()),
    }
}

/// An owner that is being deleted may have been waiting for this dependant.
fn wake_owners(transaction: &Transaction, owners: &[OwnerReference]) -> Result<()> {
    for reference in owners {
        if let Some(key) = transaction.key_of(&reference.uid)?
            && transaction.get(&key)?.is_some_and(|owner| owner.is_terminating())
        {
            transaction.request_review(&reference.uid)?;
        }
    }
    Ok(())
}

fn terminating_namespace(transaction: &Transaction, key: &Key) -> Result<Option<Object>> {
    Ok(transaction.get(&Key::of_namespace(&key.namespace))?.filter(Object::is_terminating))
}
