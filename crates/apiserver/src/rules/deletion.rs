//! What deleting an object does to it.

use crate::builtin::namespace;
use crate::object::{Key, Object};

pub const ORPHAN_FINALIZER: &str = "orphan";
pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";

/// What becomes of an object's dependants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// The object marked for deletion. Without a policy, its own finalizers decide.
pub fn mark(key: &Key, mut object: Object, policy: Option<Propagation>, now: &str) -> Object {
    if let Some(policy) = policy {
        set_finalizer(&mut object, ORPHAN_FINALIZER, policy == Propagation::Orphan);
        set_finalizer(&mut object, FOREGROUND_FINALIZER, policy == Propagation::Foreground);
    }
    if !object.is_terminating() {
        let metadata = &mut object.metadata;
        metadata.deletion_timestamp = Some(now.into());
        metadata.deletion_grace_period_seconds = (!key.is_namespace()).then_some(0);
        metadata.generation = metadata.generation.map(|generation| generation + 1);
    }
    if key.is_namespace() {
        namespace::set_phase(&mut object);
    }
    object
}

/// Whether only its contents, if it is a namespace, can still keep the object.
pub fn is_released(object: &Object) -> bool {
    object.is_terminating() && object.metadata.finalizers.is_empty()
}

pub fn set_finalizer(object: &mut Object, name: &str, wanted: bool) {
    if !wanted {
        object.metadata.finalizers.retain(|finalizer| finalizer != name);
    } else if !object.has_finalizer(name) {
        object.metadata.finalizers.push(name.into());
    }
}
