//! Where a kind's objects are read from.

use std::sync::Arc;

use bytes::Bytes;

use super::{History, Mirror, Page, Position, Store};
use crate::object::Key;
use crate::selector::Selector;
use crate::status::Result;

pub enum Source {
    Stored(Store),
    Live(Arc<Mirror>),
}

impl Source {
    pub fn history(&self) -> &History {
        match self {
            Self::Stored(store) => store.history(),
            Self::Live(mirror) => mirror.history(),
        }
    }

    pub async fn revision(&self) -> Result<u64> {
        match self {
            Self::Stored(store) => store.revision().await,
            Self::Live(mirror) => mirror.revision().await,
        }
    }

    pub async fn get(&self, key: Key) -> Result<Option<Bytes>> {
        match self {
            Self::Stored(store) => store.get(key).await,
            Self::Live(mirror) => mirror.get(key).await,
        }
    }

    pub async fn list(
        &self,
        selector: &Arc<Selector>,
        from: Option<Position>,
        limit: Option<usize>,
    ) -> Result<Page> {
        match self {
            Self::Stored(store) => store.list(selector, from, limit).await,
            Self::Live(mirror) => mirror.list(selector.clone(), from).await,
        }
    }

    /// Waits until the history holds `revision`.
    pub async fn reach(&self, revision: u64) {
        match self {
            Self::Stored(store) => store.history().reach(revision).await,
            Self::Live(mirror) => mirror.reach(revision).await,
        }
    }
}
