//! The agent's side of the controller's hub: one lasting `line`, and a connection for each `transfer`.

mod line;
mod transfer;

use std::io;
use std::net::SocketAddr;

use hearth_model::Failure;
use hearth_wire::Badge;
use hearth_wire::agent::{FromAgent, State};
use hearth_wire::claim::Claim;
use hearth_wire::tls::Connector;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};

pub use line::{Heard, HubLine};

const MAX_UNSENT_NEWS: usize = 64;

pub struct Hub {
    /// A host and a port.
    name: String,
    connector: Connector,
    badge: Badge,
    /// Where the line leads, while there is one. It spares a download the look-up.
    reached: watch::Sender<Option<SocketAddr>>,
    state: Mutex<State>,
    /// One that the controller has yet to answer.
    claim: Mutex<Option<Claim>>,
    /// Never waits. What a line has missed of it is made up for by saying how things stand.
    news: mpsc::Sender<FromAgent>,
    missed_news: Notify,
    /// Waits for its turn, which comes after all news.
    output: mpsc::Sender<FromAgent>,
}

impl Hub {
    pub fn new(name: String, authority: &str, badge: Badge) -> io::Result<(Self, HubLine)> {
        let ((news, unsent_news), (output, unsent_output)) =
            (mpsc::channel(MAX_UNSENT_NEWS), mpsc::channel(1));
        let (connector, state) = (Connector::to_controller(authority, None)?, Mutex::new(State::Starting));
        let (reached, claim, missed_news) = Default::default();
        let hub = Self { name, connector, badge, reached, state, claim, news, missed_news, output };
        Ok((hub, HubLine { news: unsent_news, output: unsent_output }))
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub fn set_state(&self, state: State) {
        *self.state.lock() = state.clone();
        self.tell(FromAgent::State(state));
    }

    /// Shows the controller a claim, and again on each new line until `None` takes its place.
    pub fn present(&self, claim: Option<Claim>) {
        self.claim.lock().clone_from(&claim);
        claim.into_iter().for_each(|claim| self.tell(claimed(claim)));
    }

    pub fn waiting(&self, what: String) {
        self.tell(FromAgent::Waiting(what));
    }

    /// The other containers cannot be used, which is tried again.
    pub fn cannot_start(&self, failure: Failure) {
        tracing::warn!("{failure}");
        self.waiting(failure.detail);
    }

    pub fn setback(&self, failure: Failure) {
        tracing::warn!("{}", failure.without_output());
        self.tell(FromAgent::Setback(failure));
    }

    /// For logs and the results of builds.
    pub async fn send(&self, output: FromAgent) {
        _ = self.output.send(output).await;
    }

    fn tell(&self, news: FromAgent) {
        if self.news.try_send(news).is_err() {
            self.missed_news.notify_one();
        }
    }

    fn standing(&self) -> Vec<FromAgent> {
        let claim = self.claim.lock().clone();
        std::iter::once(FromAgent::State(self.state())).chain(claim.map(claimed)).collect()
    }
}

fn claimed(Claim { target, version, grant }: Claim) -> FromAgent {
    FromAgent::Claimed { target, version, grant }
}
