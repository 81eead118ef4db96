//! The connections that tokens may hold, each and together.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, TryAcquireError};

use crate::limits::{CONNECTIONS_OF_ALL_TOKENS, CONNECTIONS_OF_TOKEN};
use crate::status::ApiError;
use crate::tokens::Grant;
use crate::web::response;

pub struct Places(Arc<Semaphore>);

/// Among its own token's connections, and among those of all.
pub type Place = [OwnedSemaphorePermit; 2];

impl Default for Places {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(CONNECTIONS_OF_ALL_TOKENS)))
    }
}

impl Places {
    pub fn take(&self, grant: &Grant) -> Result<Place, Box<Response>> {
        let too_many = |who: &str, limit| {
            let message = format!("{who} {limit} connections open, which is the limit; close some");
            response::refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message)
        };
        let own = grant.connections.clone().try_acquire_owned().map_err(|error| match error {
            TryAcquireError::Closed => ApiError::unauthorized().into_response(),
            TryAcquireError::NoPermits => {
                too_many(&format!("token {} has", grant.token.name), CONNECTIONS_OF_TOKEN)
            }
        })?;
        let shared = self.0.clone().try_acquire_owned();
        Ok([own, shared.map_err(|_| too_many("all tokens together have", CONNECTIONS_OF_ALL_TOKENS))?])
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::limits::CONNECTIONS;
    use crate::tokens::{Ledger, Token};

    #[test]
    fn tokens_together_leave_connections_to_the_owner() {
        let (folder, places, created) = (tempfile::tempdir().unwrap(), Places::default(), Timestamp::now());
        let ledger = Ledger::open(folder.path()).unwrap();
        let grants = ["a", "b", "c", "d"].map(|name| {
            let token = Token { name: name.into(), namespace: None, created, expires: None };
            ledger.find(&ledger.issue(token).unwrap(), created).unwrap()
        });
        let mut held =
            grants.each_ref().map(|it| Vec::from_iter(std::iter::from_fn(|| places.take(it).ok())));
        assert_eq!(held.each_ref().map(Vec::len), [128, 128, 128, 64]);
        assert_eq!(CONNECTIONS - held.iter().flatten().count(), 64);
        assert_eq!(places.take(&grants[3]).unwrap_err().status(), 429);
        held[0].pop();
        assert!(places.take(&grants[3]).is_ok());
    }
}
