//! The garbage collector's decision about one object, given the state of its relatives.

use super::deletion::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER, Propagation};
use crate::object::{DEFAULT_NAMESPACE, Key, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It exists, or is of a kind that is not served, about which nothing can be known.
    Present,
    Absent,
    /// It is being deleted, and its dependants are to stay.
    Orphaning,
    /// It is being deleted, after its dependants.
    Waiting,
}

impl Owner {
    pub fn of(owner: &Object) -> Self {
        if owner.is_terminating() && owner.has_finalizer(ORPHAN_FINALIZER) {
            Self::Orphaning
        } else if owner.is_terminating() && owner.has_finalizer(FOREGROUND_FINALIZER) {
            Self::Waiting
        } else {
            Self::Present
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dependants {
    pub any: bool,
    /// Some have `blockOwnerDeletion`.
    pub blocking: bool,
}

#[derive(Debug, Default)]
pub struct Relatives {
    pub namespace_terminating: bool,
    /// One for each of the object's `ownerReferences`.
    pub owners: Vec<Owner>,
    pub dependants: Dependants,
    /// An owner that waits for the object is also among its dependants, directly or not.
    pub in_cycle: bool,
}

/// The object as it should be now: marked for deletion, or rid of references and finalizers.
pub fn review(key: &Key, mut object: Object, relatives: &Relatives, now: &str) -> Object {
    let has = |state| relatives.owners.contains(&state);
    let kept = has(Owner::Present) || has(Owner::Orphaning) || *key == Key::of_namespace(DEFAULT_NAMESPACE);
    if kept {
        let mut states = relatives.owners.iter();
        object.metadata.owner_references.retain(|_| states.next() == Some(&Owner::Present));
    }
    if relatives.namespace_terminating {
        object = deletion::mark(key, object, Some(Propagation::Background), now);
    } else if !kept && !relatives.owners.is_empty() && !object.is_terminating() {
        let wait = has(Owner::Waiting) && relatives.dependants.any && !relatives.in_cycle;
        // Its dependants have to see it wait, so its finalizers are left for the next review.
        return deletion::mark(key, object, wait.then_some(Propagation::Foreground), now);
    }
    if object.is_terminating() && !relatives.dependants.any {
        deletion::set_finalizer(&mut object, ORPHAN_FINALIZER, false);
    }
    if object.is_terminating() && !relatives.dependants.blocking {
        deletion::set_finalizer(&mut object, FOREGROUND_FINALIZER, false);
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::OwnerReference;

    fn reviewed(key: &Key, owners: &[Owner]) -> (bool, Vec<String>) {
        let mut object = Object::default();
        object.metadata.owner_references = owners
            .iter()
            .map(|state| OwnerReference { name: format!("{state:?}"), ..Default::default() })
            .collect();
        let object = review(key, object, &Relatives { owners: owners.to_vec(), ..Default::default() }, "now");
        (object.is_terminating(), object.metadata.owner_references.into_iter().map(|it| it.name).collect())
    }

    #[test]
    fn an_object_goes_with_its_last_owner() {
        let key = Key::of_namespace("any");
        assert_eq!(reviewed(&key, &[]), (false, vec![]));
        assert_eq!(reviewed(&key, &[Owner::Absent, Owner::Present]), (false, vec!["Present".into()]));
        assert_eq!(reviewed(&key, &[Owner::Orphaning]), (false, vec![]));
        assert!(reviewed(&key, &[Owner::Absent, Owner::Waiting]).0);
    }

    #[test]
    fn the_default_namespace_outlives_any_owner() {
        assert_eq!(reviewed(&Key::of_namespace("default"), &[Owner::Absent]), (false, vec![]));
    }
}
