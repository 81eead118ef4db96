use std::io;
use std::sync::Arc;
use std::time::Instant;

use hearth_artifacts::Store;
use hearth_model::{BuilderPool, ObjectRef};
use hearth_telemetry::Logs;
use hearth_wire::Signer;
use hearth_wire::tls::Identity;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};

use crate::builds::Builders;
use crate::state::State;
use crate::{DeploymentName, Settings, api, hub};

/// Runs targets, pools and builds as pods, and keeps the gateways informed.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub client: kube::Client,
    pub settings: Arc<Settings>,
    /// The hub's. It changes when its certificate is renewed.
    pub identity: watch::Receiver<Identity>,
    pub artifacts: Store,
    pub logs: Logs,
    pub builders: Arc<Builders>,
    pub followed: api::Followed,
    /// When the hub began to serve.
    pub opened: watch::Sender<Option<Instant>>,
    /// A write may be due, or the next alarm has changed.
    pub has_work: Notify,
    state: Mutex<State>,
}

impl Cluster {
    pub fn new(
        client: kube::Client,
        settings: Settings,
        signer: Signer,
        identity: watch::Receiver<Identity>,
        artifacts: Store,
        logs: Logs,
    ) -> Self {
        let (settings, builders) = (Arc::new(settings), Arc::<Builders>::default());
        let authority = identity.borrow().authority.clone();
        let state =
            Mutex::new(State::new(settings.clone(), signer, authority, logs.clone(), builders.clone()));
        let (followed, opened, has_work) = Default::default();
        let shared = Shared {
            client,
            settings,
            identity,
            artifacts,
            logs,
            builders,
            followed,
            opened,
            has_work,
            state,
        };
        Self(Arc::new(shared))
    }

    /// Ends only if the hub cannot serve. Until `restored` has ended nothing is written or deleted, and
    /// nobody is answered, so that no gateway is given half of what there is.
    pub async fn run(&self, listener: TcpListener, restored: impl Future<Output = ()> + Send) -> io::Error {
        let (listed, is_listed) = tokio::sync::oneshot::channel();
        let serve = async {
            _ = tokio::join!(is_listed, restored);
            self.update(State::open);
            self.0.opened.send_replace(Some(Instant::now()));
            tokio::select! {
                error = hub::serve(self, listener) => error,
                never = api::keep_writing(self) => match never {},
            }
        };
        tokio::select! {
            error = serve => error,
            never = api::keep_watching(self, listed) => match never {},
        }
    }

    /// Ends once the hub serves.
    pub async fn opened(&self) {
        _ = self.0.opened.subscribe().wait_for(Option::is_some).await;
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.state.lock();
        let (alarm, _) = state.outlook();
        let result = state.update(Instant::now(), change);
        if state.outlook() != (alarm, false) {
            self.0.has_work.notify_one();
        }
        result
    }

    /// For the one that `update` would wake.
    pub(crate) fn update_quietly<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.0.state.lock().update(Instant::now(), change)
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.0.state.lock())
    }

    pub(crate) fn want_builder(&self, pool: BuilderPool) -> DeploymentName {
        self.update(|state| state.want_builder(pool))
    }

    pub(crate) fn drop_builder(&self, name: &ObjectRef) {
        self.update(|state| state.drop_builder(name));
    }

    pub(crate) fn artifacts(&self) -> &Store {
        &self.0.artifacts
    }

    pub(crate) fn builders(&self) -> &Builders {
        &self.0.builders
    }
}
