//! `metadata.managedFields`: for each manager, the fields that it owns.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Changes, FieldSet};
use crate::limits;

/// Takes over the fields of the oldest updaters when there are too many.
const ANCIENT_CHANGES: &str = "ancient-changes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operation {
    Apply,
    Update,
}

/// One name that applies and updates, or writes the object and its status, is several managers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manager {
    #[serde(rename = "manager", default)]
    pub name: String,
    pub operation: Operation,
    pub api_version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subresource: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    #[serde(flatten)]
    manager: Manager,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time: Option<jiff::Timestamp>,
    fields_type: FieldsType,
    #[serde(rename = "fieldsV1", default)]
    fields: FieldSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum FieldsType {
    FieldsV1,
}

#[derive(Debug)]
pub struct Conflict {
    pub manager: Manager,
    pub field: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Records(Vec<Record>);

impl Records {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fields_of(&self, manager: &Manager) -> FieldSet {
        self.fields_where(|record| record.manager == *manager)
    }

    pub fn fields_of_all_but(&self, manager: &Manager) -> FieldSet {
        self.fields_where(|record| record.manager != *manager)
    }

    /// The fields among `written` that are not `manager`'s alone.
    pub fn conflicts(&self, manager: &Manager, written: &FieldSet) -> Vec<Conflict> {
        let others = self.0.iter().filter(|record| record.manager != *manager);
        let conflicts = others.flat_map(|record| {
            let fields = record.fields.intersection(written).paths();
            fields.into_iter().map(|field| Conflict { manager: record.manager.clone(), field })
        });
        conflicts.collect()
    }

    /// An update takes whatever it writes.
    pub fn record_update(&mut self, manager: &Manager, changes: Changes, now: jiff::Timestamp) {
        self.release(&changes);
        if !changes.written.is_empty() {
            let mut fields = self.fields_of(manager);
            fields.add(&changes.written);
            self.put(manager, fields, Some(now));
        }
        self.tidy();
        self.merge_oldest_updaters();
    }

    /// An applier owns what it has applied, and shares those fields that already had its values.
    pub fn record_apply(
        &mut self,
        manager: &Manager,
        applied: FieldSet,
        changes: &Changes,
        now: jiff::Timestamp,
    ) {
        let changed_nothing = changes.written.is_empty() && changes.removed.is_empty();
        let earlier = self.0.iter().find(|record| record.manager == *manager).and_then(|record| record.time);
        self.release(changes);
        self.put(manager, applied, earlier.filter(|_| changed_nothing).or(Some(now)));
        self.tidy();
    }

    pub fn differ_only_in_time(&self, other: &Self) -> bool {
        let [mine, theirs] = [self, other].map(|records| {
            records.0.iter().map(|record| (&record.manager, &record.fields)).collect::<BTreeMap<_, _>>()
        });
        mine == theirs
    }

    fn fields_where(&self, wanted: impl Fn(&Record) -> bool) -> FieldSet {
        let mut fields = FieldSet::default();
        self.0.iter().filter(|record| wanted(record)).for_each(|record| fields.add(&record.fields));
        fields
    }

    fn release(&mut self, changes: &Changes) {
        for record in &mut self.0 {
            record.fields.subtract(&changes.written);
            record.fields.subtract(&changes.removed);
        }
    }

    fn put(&mut self, manager: &Manager, fields: FieldSet, time: Option<jiff::Timestamp>) {
        self.0.retain(|record| record.manager != *manager);
        self.0.push(Record { manager: manager.clone(), time, fields_type: FieldsType::FieldsV1, fields });
    }

    fn tidy(&mut self) {
        self.0.retain_mut(|record| {
            record.fields = std::mem::take(&mut record.fields).without_frame();
            !record.fields.is_empty()
        });
        self.0.sort_by(|a, b| {
            (a.manager.operation, a.time, &a.manager).cmp(&(b.manager.operation, b.time, &b.manager))
        });
    }

    /// Needs the records in order, which puts the updaters last, and the oldest of those first.
    fn merge_oldest_updaters(&mut self) {
        let first = self.0.partition_point(|record| record.manager.operation == Operation::Apply);
        if self.0.len() - first <= limits::UPDATERS {
            return;
        }
        let oldest = Self(self.0.drain(first..=self.0.len() - limits::UPDATERS).collect());
        let Some(latest) = oldest.0.last() else { return };
        let heir =
            Manager { name: ANCIENT_CHANGES.into(), subresource: String::new(), ..latest.manager.clone() };
        let mut fields = self.fields_of(&heir);
        fields.add(&oldest.fields_where(|_| true));
        self.put(&heir, fields, latest.time);
        self.tidy();
    }
}

/// As Kubernetes names it in a conflict.
impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {:?}", self.subresource)?;
        }
        match self.operation {
            Operation::Update => write!(f, " using {}", self.api_version),
            Operation::Apply => Ok(()),
        }
    }
}
