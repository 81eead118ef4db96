//! A list in pages. Later pages are rewound through the history, so all show the same moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::history::Change;
use crate::object::Key;
use crate::selector::Selector;
use crate::status::{ApiError, Result};

/// A place in the list as it was at one revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub revision: u64,
    pub after: Option<Key>,
}

impl Position {
    pub fn to_token(&self) -> Result<String> {
        Ok(URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).map_err(ApiError::internal)?))
    }

    pub fn from_token(token: &str) -> Result<Self> {
        let position = URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice(&json).ok());
        position
            .ok_or_else(|| ApiError::bad_request("the continue token is not valid; list again without it"))
    }
}

pub struct Page {
    pub revision: u64,
    /// In the order of their keys.
    pub items: Vec<(Key, Bytes)>,
    /// Where the page ends, unless the list ends with it.
    pub(super) last: Option<Key>,
}

impl Page {
    pub fn next(&self) -> Option<Position> {
        self.last.clone().map(|last| Position { revision: self.revision, after: Some(last) })
    }

    pub(super) fn end_here(&mut self) {
        self.last = self.items.last().map(|(key, _)| key.clone());
    }

    /// Undoes `changes`, which are all those since `from`, oldest first.
    pub(super) fn rewind(
        self,
        from: &Position,
        changes: &[Arc<Change>],
        selector: &Selector,
        limit: Option<usize>,
    ) -> Result<Self> {
        let on_page = |key: &Key| {
            from.after.as_ref().is_none_or(|after| key > after)
                && self.last.as_ref().is_none_or(|last| key <= last)
        };
        let mut items: BTreeMap<Key, Bytes> = self.items.into_iter().collect();
        for change in changes.iter().rev().filter(|change| on_page(&change.key)) {
            match &change.before {
                Some(body) if selector.matches(&change.key, body)? => {
                    items.insert(change.key.clone(), body.clone())
                }
                _ => items.remove(&change.key),
            };
        }
        let mut page = Self { revision: from.revision, items: items.into_iter().collect(), last: self.last };
        if let Some(limit) = limit.filter(|limit| page.items.len() > *limit) {
            page.items.truncate(limit);
            page.end_here();
        }
        Ok(page)
    }
}
