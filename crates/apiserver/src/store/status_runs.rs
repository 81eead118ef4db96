//! For each object, its latest run of versions that differ only in their status. Kept in memory.

use rusqlite::params;

use super::Transaction;
use crate::object::{Metadata, Object};
use crate::status::Result;

/// A temporary table is undone with its transaction, which a map would not be.
pub const TABLE: &str = "
    PRAGMA temp_store = MEMORY;
    CREATE TEMP TABLE status_runs (uid TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL) STRICT;
";

impl Transaction<'_> {
    /// Any other write ends a run just by making a version that lies beyond it.
    pub fn extend_status_run(&self, old: &Object, new: &Object) -> Result<()> {
        if !differ_only_in_status(&old.metadata, &new.metadata) {
            return Ok(());
        }
        self.execute(
            "INSERT INTO status_runs VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET first = iif(last = ?2, first, ?2), last = ?3",
            params![old.metadata.uid, version(&old.metadata), version(&new.metadata)],
        )
    }

    /// Whether a client that read `sent`'s version has missed nothing of `stored` but its status.
    pub fn missed_only_status(&self, sent: &Object, stored: &Object) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM status_runs WHERE uid = ?1 AND last = ?2 AND first <= ?3 AND ?3 < last",
            params![stored.metadata.uid, version(&stored.metadata), version(&sent.metadata)],
        )
    }
}

/// The generation stands for the spec, so kinds without one have no runs.
fn differ_only_in_status(old: &Metadata, new: &Metadata) -> bool {
    old.generation.is_some()
        && old.generation == new.generation
        && (&old.labels, &old.annotations) == (&new.labels, &new.annotations)
        && (&old.finalizers, &old.owner_references) == (&new.finalizers, &new.owner_references)
        && old.deletion_timestamp == new.deletion_timestamp
}

fn version(metadata: &Metadata) -> i64 {
    metadata.resource_version.parse().unwrap_or(-1)
}
