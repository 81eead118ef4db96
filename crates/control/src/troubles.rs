//! Follows what stands in the way of each object's pods.

use std::collections::HashMap;

use hearth_dispatch::Engine;
use hearth_model::{Failure, ObjectRef};
use tokio::sync::watch;

pub struct Troubles {
    news: Option<watch::Receiver<HashMap<ObjectRef, Failure>>>,
    known: HashMap<ObjectRef, Failure>,
}

impl Troubles {
    pub fn new(engine: &dyn Engine) -> Self {
        let mut news = engine.troubles();
        let known = news.as_mut().map(|news| news.borrow_and_update().clone()).unwrap_or_default();
        Self { news, known }
    }

    pub fn of(&self, name: &ObjectRef) -> Option<&Failure> {
        self.known.get(name)
    }

    /// Waits for a change, and says whose trouble has come, changed or gone. Nothing is lost if this is dropped.
    pub async fn next(&mut self) -> Vec<ObjectRef> {
        let Some(news) = &mut self.news else { return std::future::pending().await };
        if news.changed().await.is_err() {
            return std::future::pending().await;
        }
        let before = std::mem::replace(&mut self.known, news.borrow_and_update().clone());
        let names = before.keys().chain(self.known.keys());
        names.filter(|name| before.get(name) != self.known.get(name)).cloned().collect()
    }
}
