//! The key sets that routes name by URL. Each is fetched once for all who want it, and never on a
//! request's path.

mod parse;
mod pem;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use hearth_model::ObjectRef;
use parking_lot::Mutex;
pub use parse::parse_all;
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::AbortOnDropHandle;

const REFRESH: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 256 << 10;
const MAX_PARALLEL: usize = 16;

#[derive(Clone, Default)]
pub struct KeySets(Arc<Shared>);

/// With neither, the first fetch is under way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeySetState {
    /// The last good set, as [`parse_all`] writes it.
    pub keys: Option<String>,
    /// Why the last fetch failed.
    pub trouble: Option<String>,
}

struct Shared {
    books: Mutex<Books>,
    news: Notify,
    turns: Arc<Semaphore>,
}

#[derive(Default)]
struct Books {
    urls: HashMap<ObjectRef, String>,
    followed: HashMap<String, Followed>,
    changed: BTreeSet<ObjectRef>,
}

struct Followed {
    state: KeySetState,
    owners: BTreeSet<ObjectRef>,
    _fetching: AbortOnDropHandle<()>,
}

impl Default for Shared {
    fn default() -> Self {
        Self { books: Mutex::default(), news: Notify::new(), turns: Semaphore::new(MAX_PARALLEL).into() }
    }
}

impl KeySets {
    /// Replaces what `owner` wants. A set that nobody wants is forgotten.
    pub fn want(&self, owner: &ObjectRef, url: Option<&str>) {
        let mut books = self.0.books.lock();
        if books.urls.get(owner).map(String::as_str) == url {
            return;
        }
        if let Some(former) = books.urls.remove(owner)
            && let Some(followed) = books.followed.get_mut(&former)
            && followed.owners.remove(owner)
            && followed.owners.is_empty()
        {
            books.followed.remove(&former);
        }
        let Some(url) = url else { return };
        books.urls.insert(owner.clone(), url.to_owned());
        let followed = books.followed.entry(url.to_owned()).or_insert_with(|| {
            let fetching = follow(Arc::downgrade(&self.0), self.0.turns.clone(), url.to_owned());
            let (state, owners) = Default::default();
            Followed { state, owners, _fetching: AbortOnDropHandle::new(tokio::spawn(fetching)) }
        });
        followed.owners.insert(owner.clone());
    }

    pub fn state(&self, url: &str) -> KeySetState {
        self.0.books.lock().followed.get(url).map(|it| it.state.clone()).unwrap_or_default()
    }

    /// The owners whose set has another state now. Nothing is lost if this is dropped.
    pub async fn changed(&self) -> Vec<ObjectRef> {
        loop {
            let changed = std::mem::take(&mut self.0.books.lock().changed);
            if !changed.is_empty() {
                return Vec::from_iter(changed);
            }
            self.0.news.notified().await;
        }
    }
}

impl Shared {
    fn record(&self, url: &str, outcome: Result<String, String>) {
        let Books { followed, changed, .. } = &mut *self.books.lock();
        let Some(Followed { state, owners, .. }) = followed.get_mut(url) else { return };
        let next = state.after(outcome);
        if next != *state {
            *state = next;
            changed.extend(owners.iter().cloned());
            self.news.notify_one();
        }
    }
}

impl KeySetState {
    fn after(&self, outcome: Result<String, String>) -> Self {
        match outcome {
            Ok(keys) => Self { keys: Some(keys), trouble: None },
            Err(trouble) => Self { keys: self.keys.clone(), trouble: Some(trouble) },
        }
    }
}

async fn follow(shared: Weak<Shared>, turns: Arc<Semaphore>, url: String) {
    let mut retry = Duration::ZERO;
    loop {
        let turn = turns.acquire().await;
        let outcome = hearth_artifacts::fetch_document(&url, MAX_BYTES).await.and_then(|document| {
            parse::parse_published(&document).map_err(|why| format!("the key set at the URL {why}"))
        });
        drop(turn);
        retry = if outcome.is_ok() { Duration::ZERO } else { (retry * 2).clamp(FIRST_RETRY, LONGEST_RETRY) };
        match shared.upgrade() {
            Some(shared) => shared.record(&url, outcome),
            None => return,
        }
        tokio::time::sleep(if retry.is_zero() { REFRESH } else { retry }).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_fetch_keeps_the_last_good_set_and_a_good_one_replaces_it() {
        let failing = KeySetState::default().after(Ok("old".into())).after(Err("down".into()));
        assert_eq!(failing, KeySetState { keys: Some("old".into()), trouble: Some("down".into()) });
        assert_eq!(failing.after(Ok("new".into())), KeySetState { keys: Some("new".into()), trouble: None });
    }

    #[tokio::test]
    async fn all_who_want_a_set_hear_of_it_and_it_goes_with_the_last() {
        let (sets, url) = (KeySets::default(), "not a URL");
        let owners = ["a", "b"].map(|name| ObjectRef::new("routes", "default", name));
        owners.iter().for_each(|owner| sets.want(owner, Some(url)));
        assert_eq!(sets.changed().await, owners);
        sets.want(&owners[0], None);
        assert!(sets.state(url).trouble.is_some());
        sets.want(&owners[1], None);
        assert_eq!(sets.state(url), KeySetState::default());
    }
}
