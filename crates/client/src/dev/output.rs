//! Follows what a session's functions and Services print, from before they exist and across outages.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;

use super::echoes::Echoes;
use crate::object::Key;
use crate::{LogQuery, Result, Server, Since, logs};

const RETRY: Duration = Duration::from_millis(100);
const RETRY_ON_CLUSTER: Duration = Duration::from_secs(1);

struct Follower<'a> {
    server: &'a Server,
    echoes: &'a Echoes<'a>,
    began: Timestamp,
    /// The time of each one's latest line.
    shown: RefCell<HashMap<Key, Timestamp>>,
}

pub async fn follow(server: &Server, mut followed: watch::Receiver<Vec<Key>>, echoes: &Echoes<'_>) {
    let follower = Follower { server, echoes, began: Timestamp::now(), shown: RefCell::default() };
    loop {
        let keys = followed.borrow_and_update().clone();
        let all = join_all(keys.iter().map(|key| follower.keep_following(key, keys.len() > 1)));
        tokio::select! {
            changed = followed.changed() => if changed.is_err() { return },
            _ = all, if !keys.is_empty() => {}
        }
    }
}

impl Follower<'_> {
    async fn keep_following(&self, key: &Key, is_named: bool) {
        let pause = if self.server.on_cluster.is_some() { RETRY_ON_CLUSTER } else { RETRY };
        loop {
            match self.follow_once(key, is_named).await {
                Err(error) if error.has_status(http::StatusCode::FORBIDDEN) => {
                    self.echoes.observer.warn(&format!("the output of {key} is not shown: {error}"));
                    std::future::pending().await
                }
                // It is yet to be made, or the session reports the same cause.
                _ => tokio::time::sleep(pause).await,
            }
        }
    }

    async fn follow_once(&self, key: &Key, is_named: bool) -> Result<()> {
        let after = self.shown.borrow().get(key).copied().unwrap_or(self.began);
        let query = LogQuery { follow: true, since: Some(Since::At(after)), ..LogQuery::default() };
        let name = format!("{}/{}", key.dialect(), key.name);
        let mut log = logs(self.server, &key.namespace, &name, &query).await?;
        while let Some(mut lines) = log.next().await? {
            lines.retain(|line| line.time > after);
            if let Some(latest) = lines.iter().map(|line| line.time).max() {
                self.shown.borrow_mut().insert(key.clone(), latest);
                self.echoes.show(is_named.then_some(&key.name), lines);
            }
        }
        Ok(())
    }
}
