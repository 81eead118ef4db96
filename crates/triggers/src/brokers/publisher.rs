//! Lends a connection to the engine for publishing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::BoxFuture;

use crate::message::{Message, PublishError, Publisher};

/// Longer than one call, so that a broker's module can still find out why that call failed.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(15);

pub trait Outlet: Send + Sync + 'static {
    fn send(&self, message: &Message) -> impl Future<Output = Result<(), PublishError>> + Send;
}

/// The engine may keep the result for as long as it likes: that does not keep the connection open.
pub fn lend(outlet: &Arc<impl Outlet>) -> Arc<dyn Publisher> {
    Arc::new(Lent(Arc::downgrade(outlet)))
}

struct Lent<O>(Weak<O>);

impl<O: Outlet> Publisher for Lent<O> {
    fn publish<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), PublishError>> {
        Box::pin(async move {
            let unconfirmed = |why: &str| PublishError::Unconfirmed(why.into());
            let outlet = self.0.upgrade().ok_or_else(|| unconfirmed("the connection has ended"))?;
            let sent = tokio::time::timeout(PUBLISH_TIMEOUT, outlet.send(message)).await;
            sent.map_err(|_| unconfirmed("the broker did not confirm the message in time"))?
        })
    }
}
