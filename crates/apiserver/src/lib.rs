//! An embedded Kubernetes API server on SQLite. Kinds and their admission hooks are registered.
//!
//! `web` reads a request and `verbs` carries it out on the `store`. What may be written is decided by
//! the pure `rules`, `ownership`, `patch` and `builtin`. `tls` guards the way in from the network.
//! The `live` kinds are read like the rest, but from the embedding program.

mod builtin;
mod configured;
mod kind;
mod limits;
mod live;
mod names;
mod object;
mod offline;
mod ownership;
mod patch;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod registry;
mod rules;
mod ruling;
mod selector;
mod status;
mod store;
mod table;
mod tls;
mod tokens;
mod verbs;
mod view;
mod web;
pub mod yaml;

use std::path::Path;
use std::sync::Arc;

pub use configured::Configured;
pub use kind::{Admit, FieldIssue, Kind, Merging, Verdict};
pub use live::{LiveKind, LiveState, PodLog, PodLogLine};
pub use offline::judge_offline;
pub use ruling::{Ruling, rule};
pub use store::{FORMAT as STORE_FORMAT, KeyError, KeyFile, OpenError, Reserve, SecretsKey, untouched};
pub use table::Column;
pub use tls::{ABOUT_PATH, About, Credentials, CredentialsError, Front, ServeError};
pub use tokens::{
    FILE_NAME as TOKENS_FILE, FORMAT as TOKENS_FORMAT, IssuedToken, Reserved, TOKENS_PATH, Token,
    TokenRequest,
};
pub use web::{INVOKE_PATH, stand_ins};

use registry::{Registry, Resource};
use store::{Change, Mirror, Source, Store, Transaction};

/// A handle on the server. The database closes with the last clone, router and watch.
#[derive(Clone)]
pub struct ApiServer {
    registry: Arc<Registry>,
    store: Store,
    live: Arc<dyn LiveState>,
    mirrors: Arc<[Arc<Mirror>]>,
}

impl ApiServer {
    /// Opens or creates the database, to serve `kinds` beside the built-in ones. Blocks on the disk.
    pub fn open(
        database: &Path,
        secrets_key: SecretsKey,
        kinds: Vec<Kind>,
        programs: impl IntoIterator<Item = Arc<dyn Configured>>,
    ) -> Result<Self, OpenError> {
        let programs = Vec::from_iter(programs);
        let registry = Arc::new(Registry::new(kinds, &programs)?);
        let seed = |transaction: &mut Transaction| {
            verbs::ensure(transaction, &builtin::namespaces(), "", object::DEFAULT_NAMESPACE)?;
            programs.iter().try_for_each(|program| configured::seed(transaction, &**program))
        };
        let listeners = programs.clone();
        let observe = move |change: &Change| listeners.iter().for_each(|it| configured::tell(&**it, change));
        let store = Store::open(database, secrets_key, seed, Box::new(observe), {
            let registry = registry.clone();
            move |transaction| verbs::collect_garbage(transaction, &registry)
        })?;
        let nothing = Arc::new(live::Nothing);
        Ok(Self { registry, store, live: nothing.clone(), mirrors: Arc::default() }.showing(nothing))
    }

    /// The same server, with `live` behind its Pods, Deployments, Services and Events.
    pub fn showing(self, live: Arc<dyn LiveState>) -> Self {
        let mirror =
            |it: &Arc<Resource>| Some(Arc::new(Mirror::new(it.clone(), it.live_kind()?, live.clone())));
        Self { mirrors: self.registry.all().filter_map(mirror).collect(), live, ..self }
    }

    /// The API **without authentication**, for `kube::Client::new` in the same process. On a full disk its
    /// writes may draw on the reserve.
    pub fn router(&self) -> axum::Router {
        web::router(Self { store: self.store.for_controllers(), ..self.clone() })
    }

    /// Serves TLS to holders of a token. Dropping the future closes every connection.
    pub async fn serve(
        &self,
        listener: tokio::net::TcpListener,
        credentials: &Credentials,
        front: Front,
    ) -> Result<(), ServeError> {
        tls::serve(self, listener, credentials, front).await
    }

    fn source(&self, resource: &Resource) -> Source {
        match self.mirrors.iter().find(|mirror| Some(mirror.kind) == resource.live_kind()) {
            Some(mirror) => Source::Live(mirror.clone()),
            None => Source::Stored(self.store.clone()),
        }
    }
}
