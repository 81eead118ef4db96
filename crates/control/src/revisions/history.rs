use std::collections::HashMap;

use hearth_dialects::declared;
use hearth_dialects::kubernetes::Metadata;
use hearth_model::{Digest, ObjectRef};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::Kind;

const KEPT_REVISIONS: usize = 5;

/// The revisions that are known to be stored.
pub struct History<T> {
    owners: HashMap<ObjectRef, ObjectRef>,
    /// By the owner's name, newest first.
    records: HashMap<ObjectRef, Vec<Record<T>>>,
    /// The last number handed out, which may not have been stored yet.
    allocated: HashMap<ObjectRef, i64>,
}

struct Record<T> {
    name: ObjectRef,
    owner_uid: String,
    number: i64,
    /// The same for revisions that differ only in the values of Secrets and ConfigMaps.
    version: Digest,
    /// Whether it shows an unsealed hash that covers Secrets, as earlier releases stored one.
    is_telling: bool,
    /// Held only for the owner's newest revision that can be read.
    data: Option<Box<T>>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { owners: HashMap::new(), records: HashMap::new(), allocated: HashMap::new() }
    }
}

impl<T: DeserializeOwned> History<T> {
    /// Returns the revision's owner.
    pub fn insert(&mut self, name: &ObjectRef, revision: &Value) -> Option<ObjectRef> {
        self.remove(name);
        let reference = &revision["metadata"]["ownerReferences"][0];
        let owner = Kind::owner(reference, &name.namespace)?;
        let (uid, number) = (reference["uid"].as_str()?, revision["revision"].as_i64()?);
        let data = T::deserialize(&revision["data"])
            .inspect_err(|error| tracing::warn!("ControllerRevision {name} cannot be read: {error}"));

        let records = self.records.entry(owner.clone()).or_default();
        records.push(Record {
            name: name.clone(),
            owner_uid: uid.to_owned(),
            number,
            version: version_of(&revision["data"]),
            is_telling: revision["data"]["workload"].is_string(),
            data: data.ok().map(Box::new),
        });
        records.sort_by_key(|record| std::cmp::Reverse(record.number));
        let readable = records.iter_mut().filter(|record| record.owner_uid == uid && record.data.is_some());
        readable.skip(1).for_each(|older| older.data = None);
        self.owners.insert(name.clone(), owner.clone());
        Some(owner)
    }

    /// Returns the revision's owner.
    pub fn remove(&mut self, name: &ObjectRef) -> Option<ObjectRef> {
        let owner = self.owners.remove(name)?;
        let records = self.records.get_mut(&owner)?;
        records.retain(|record| record.name != *name);
        if records.is_empty() {
            self.records.remove(&owner);
        }
        Some(owner)
    }

    pub fn latest(&self, owner: &Metadata) -> Option<&T> {
        self.own(owner).find_map(|record| record.data.as_deref())
    }

    /// A number above any that this owner has had.
    pub(super) fn allocate(&mut self, owner: &Metadata) -> i64 {
        let stored = self.own(owner).next().map_or(0, |record| record.number);
        let allocated = self.allocated.entry(owner.name.clone()).or_default();
        *allocated = stored.max(*allocated).saturating_add(1);
        *allocated
    }

    pub(super) fn reset_numbers(&mut self, owner: &ObjectRef) {
        self.allocated.remove(owner);
    }

    /// A revision that is too old, is better gone, or was left by an earlier object of this name.
    pub(super) fn surplus(&self, owner: &ObjectRef, uid: Option<&str>) -> Option<&ObjectRef> {
        let records = self.records.get(owner)?;
        let orphan = records.iter().find(|record| Some(record.owner_uid.as_str()) != uid);
        let telling = records.iter().skip(1).find(|record| record.is_telling);
        // A Secret that changes daily would otherwise push out all that there is to go back to.
        let is_repeated =
            |index: &usize| records[..*index].iter().any(|it| it.version == records[*index].version);
        let spare = || &records[(0..records.len()).rev().find(is_repeated).unwrap_or(KEPT_REVISIONS)];
        orphan.or(telling).or((records.len() > KEPT_REVISIONS).then(spare)).map(|record| &record.name)
    }

    fn own(&self, owner: &Metadata) -> impl Iterator<Item = &Record<T>> {
        self.records.get(&owner.name).into_iter().flatten().filter(|record| record.owner_uid == owner.uid)
    }
}

fn version_of(data: &Value) -> Digest {
    let is_of_version =
        |(name, _): &(&String, _)| !["sealedWorkload", declared::FIELD].contains(&name.as_str());
    let fields = data.as_object().map(|fields| json!(Vec::from_iter(fields.iter().filter(is_of_version))));
    Digest::of(fields.as_ref().unwrap_or(data).to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use hearth_dialects::fission::FUNCTIONS;

    use super::*;
    use crate::revisions::manifest;

    fn owner(uid: &str) -> Metadata {
        Metadata::of(FUNCTIONS, &json!({"metadata": {"namespace": "default", "name": "hello", "uid": uid}}))
    }

    fn store(history: &mut History<i64>, owner: &Metadata, number: i64, data: Value) -> ObjectRef {
        let (name, object) = manifest(owner, number, &data);
        assert_eq!(history.insert(&name, &object).as_ref(), Some(&owner.name));
        name
    }

    #[test]
    fn the_latest_is_the_highest_that_can_be_read_and_the_oldest_is_surplus() {
        let (mut history, owner) = (History::default(), owner("1"));
        let names = [3, 1, 5, 2, 4].map(|number| store(&mut history, &owner, number, json!(number * 10)));
        assert_eq!(history.surplus(&owner.name, Some("1")), None);
        store(&mut history, &owner, 6, json!("unreadable"));
        assert_eq!(history.latest(&owner), Some(&50));
        assert_eq!(history.surplus(&owner.name, Some("1")), Some(&names[1]));
        assert_eq!([history.allocate(&owner), history.allocate(&owner)], [7, 8]);
    }

    #[test]
    fn a_revision_with_a_bare_hash_goes_once_there_is_a_newer_one() {
        let (mut history, owner) = (History::default(), owner("1"));
        let bare = store(&mut history, &owner, 1, json!({"workload": "abc"}));
        assert_eq!(history.surplus(&owner.name, Some("1")), None);
        store(&mut history, &owner, 2, json!(2));
        assert_eq!(history.surplus(&owner.name, Some("1")), Some(&bare));
    }

    #[test]
    fn a_new_object_of_the_same_name_inherits_nothing() {
        let mut history = History::default();
        let left = store(&mut history, &owner("old"), 4, json!(1));
        let new = owner("new");
        assert_eq!(history.latest(&new), None);
        assert_eq!(history.allocate(&new), 1);
        assert_eq!(history.surplus(&new.name, Some("new")), Some(&left));
        assert_eq!(history.remove(&left), Some(new.name));
        assert!(history.records.is_empty() && history.owners.is_empty());
    }
}
