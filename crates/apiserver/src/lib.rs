//! An embedded Kubernetes API server on SQLite. Kinds and their admission hooks are registered.
//!
//! `web` reads a request and `verbs` carries it out on the `store`. What may be written is decided by
//! the pure `rules`, `patch` and `builtin`. `tls` guards the way in from the network.

mod builtin;
mod kind;
mod limits;
mod names;
mod object;
mod patch;
mod registry;
mod rules;
mod selector;
mod status;
mod store;
mod tls;
mod verbs;
mod view;
mod web;

use std::path::Path;
use std::sync::Arc;

pub use kind::{Admit, FieldIssue, Kind, Verdict};
pub use store::OpenError;
pub use tls::{Credentials, CredentialsError, ServeError};

use registry::Registry;
use store::Store;

/// A handle on the server. The database closes with the last clone, router and watch.
#[derive(Clone)]
pub struct ApiServer {
    registry: Arc<Registry>,
    store: Store,
}

impl ApiServer {
    /// Opens or creates the database, to serve `kinds` beside the built-in ones. Blocks on the disk.
    pub fn open(database: &Path, kinds: Vec<Kind>) -> Result<Self, OpenError> {
        let registry = Arc::new(Registry::new(kinds)?);
        let store = Store::open(database, verbs::ensure_default_namespace, {
            let registry = registry.clone();
            move |transaction| verbs::collect_garbage(transaction, &registry)
        })?;
        Ok(Self { registry, store })
    }

    /// The API **without authentication**, for `kube::Client::new` in the same process.
    pub fn router(&self) -> axum::Router {
        web::router(self.clone())
    }

    /// Serves TLS to holders of the token. Dropping the future closes every connection.
    pub async fn serve(
        &self,
        listener: tokio::net::TcpListener,
        credentials: &Credentials,
    ) -> Result<(), ServeError> {
        tls::serve(self.router(), listener, credentials).await
    }
}
