//! Deleting one object, or all that a selector matches.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::collector;
use crate::limits;
use crate::object::{DEFAULT_NAMESPACE, Key, Object};
use crate::registry::Resource;
use crate::rules::deletion::{self, Propagation};
use crate::rules::write::check_preconditions;
use crate::selector::Selector;
use crate::status::{self, ApiError, Result};
use crate::store::{Position, Store, Transaction, blocking};
use crate::view::View;

#[derive(Clone)]
pub struct Delete {
    pub resource: Arc<Resource>,
    pub policy: Option<Propagation>,
    /// Preconditions; empty for none.
    pub uid: String,
    pub resource_version: String,
    pub dry_run: bool,
}

impl Delete {
    /// Answers with a `Status` if the object is gone, and with the object while something keeps it.
    pub fn one(&self, transaction: &mut Transaction, key: &Key, view: View) -> Result<Bytes> {
        let kind = &self.resource.kind;
        if *key == Key::of_namespace(DEFAULT_NAMESPACE) {
            return Err(ApiError::forbidden(kind, &key.name, "this namespace may not be deleted"));
        }
        let old = transaction.get(key)?.ok_or_else(|| ApiError::not_found(kind, &key.name))?;
        match self.delete(transaction, key, &old)? {
            Some(kept) => view.object(kept),
            None => Ok(status::deleted(kind, &key.name, &old.metadata.uid).to_string().into()),
        }
    }

    /// Answers with the objects as they were. Other writes get their turn between pages.
    pub async fn collection(self, store: &Store, selector: Arc<Selector>, view: View) -> Result<Bytes> {
        let mut deleted = Vec::new();
        let mut page = store.list(&selector, None, Some(limits::DELETIONS_PER_TRANSACTION)).await?;
        loop {
            let (this, next) = (self.clone(), page.next());
            let selected = selector.clone();
            let keys: Vec<Key> = page.items.into_iter().map(|(key, _)| key).collect();
            deleted
                .extend(store.write(move |transaction| this.matching(transaction, &keys, &selected)).await?);
            let Some(next) = next else { break };
            // From the present: these very deletions may push the first page's moment out of the history.
            let from = Position { revision: store.revision().await?, ..next };
            page = store.list(&selector, Some(from), Some(limits::DELETIONS_PER_TRANSACTION)).await?;
        }
        let metadata = json!({"resourceVersion": page.revision.to_string()});
        blocking(move || view.list(&self.resource.kind, metadata, deleted.into_iter())).await
    }

    /// Looks again, since an object may have changed after it was listed.
    fn matching(
        &self,
        transaction: &mut Transaction,
        keys: &[Key],
        selector: &Selector,
    ) -> Result<Vec<Bytes>> {
        let mut deleted = Vec::new();
        for key in keys {
            let Some(old) = transaction.get(key)? else { continue };
            let body = old.to_bytes()?;
            if selector.matches(key, &body)? {
                self.delete(transaction, key, &old)?;
                deleted.push(body);
            }
        }
        Ok(deleted)
    }

    /// Returns the object if it stays for now.
    fn delete(&self, transaction: &mut Transaction, key: &Key, old: &Object) -> Result<Option<Bytes>> {
        check_preconditions(&self.resource.kind, old, &self.uid, &self.resource_version)?;
        let marked = deletion::mark(key, old.clone(), self.policy, &super::now().to_string());
        let stays = key.is_namespace() || !deletion::is_released(&marked);
        let body = if self.dry_run {
            marked.to_bytes()?
        } else {
            collector::save(transaction, key, Some(old), marked)?
        };
        Ok(stays.then_some(body))
    }
}
