//! A task for each wanted certificate, which keeps its Secret filled.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Certificate, ObjectRef, RouteSink};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::{Instant, interval_at, timeout};

use crate::account::Ca;
use crate::failure::Failure;
use crate::issuer::{Issuer, State};
use crate::leaf::Leaf;
use crate::names::Wanted;
use crate::order::order;
use crate::schedule::{self, Holding, LONGEST_SLEEP, Step};
use crate::secrets::{self, Pair, Secrets};

const PARALLEL_ORDERS: usize = 4;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// For a Secret that could not be read or written, which costs the CA nothing.
const STORAGE_PAUSE: Duration = Duration::from_secs(10);

struct Shared {
    issuer: Issuer,
    ca: Ca,
    secrets: Secrets,
    sink: Arc<dyn RouteSink>,
    orders: Semaphore,
}

pub async fn start(issuer: Issuer, ca: Ca, secrets: Secrets, sink: Arc<dyn RouteSink>) {
    let shared = Arc::new(Shared { issuer, ca, secrets, sink, orders: Semaphore::new(PARALLEL_ORDERS) });
    let mut tasks = HashMap::new();
    if let Some(own) = shared.issuer.own() {
        let mut keeper = Keeper::new(shared.clone(), own.clone());
        if keeper
            .read()
            .await
            .is_ok_and(|it| secrets::holding(it.as_ref()).serves(&own.host, Timestamp::now()))
        {
            shared.issuer.report(own, State::Issued);
        }
        tasks.insert(own.clone(), keeper.spawn());
    }
    tokio::spawn(async move {
        let mut sweeps = interval_at(Instant::now() + SWEEP_INTERVAL, SWEEP_INTERVAL);
        loop {
            let touched = tokio::select! {
                touched = shared.issuer.touched() => touched,
                _ = sweeps.tick() => {
                    sweep(&shared).await.unwrap_or_else(|error| tracing::warn!("expired certificates stay: {error}"));
                    continue;
                }
            };
            for (wanted, is_wanted) in touched {
                match tasks.get(&wanted) {
                    Some((_, nudge)) if is_wanted => nudge.notify_one(),
                    Some(_) => tasks.remove(&wanted).into_iter().for_each(|(task, _)| task.abort()),
                    None if is_wanted => {
                        tasks.insert(wanted.clone(), Keeper::new(shared.clone(), wanted).spawn());
                    }
                    None => {}
                }
            }
        }
    });
}

/// A certificate that nobody wants stays until it expires, so that deleting and deploying again orders nothing.
async fn sweep(shared: &Shared) -> kube::Result<()> {
    for secret in shared.secrets.certificates().await? {
        let hosts = shared.issuer.hosts_of(&secret.namespace().unwrap_or_default(), &secret.name_any());
        let holding = secrets::holding(Some(&secret));
        if hosts.is_empty()
            && matches!(holding, Holding::Own { leaf, .. } if leaf.not_after < Timestamp::now())
        {
            shared.secrets.delete(&secret).await?;
        }
    }
    Ok(())
}

struct Keeper {
    shared: Arc<Shared>,
    wanted: Wanted,
    failures: u32,
    /// The last failure's explanation, and when to try again. No setting of the clock moves that.
    setback: Option<(String, Instant)>,
    /// Issued but not yet stored, as on a full disk. It must not be ordered twice.
    in_hand: Option<Pair>,
    published: Option<Pair>,
}

impl Keeper {
    fn new(shared: Arc<Shared>, wanted: Wanted) -> Self {
        Self { shared, wanted, failures: 0, setback: None, in_hand: None, published: None }
    }

    fn spawn(mut self) -> (JoinHandle<()>, Arc<Notify>) {
        let nudge = Arc::new(Notify::new());
        let nudged = nudge.clone();
        let task = tokio::spawn(async move {
            loop {
                let rest = self.look().await;
                _ = timeout(rest.min(LONGEST_SLEEP), nudged.notified()).await;
            }
        });
        (task, nudge)
    }

    /// Does what is due, and returns how long nothing will be.
    async fn look(&mut self) -> Duration {
        let live = match self.read().await {
            Ok(live) => live,
            Err(failure) => return self.report_storage(&failure, self.published.is_some()),
        };
        let (Wanted { namespace, secret, host }, now) = (&self.wanted, Timestamp::now());
        let holding = secrets::holding(live.as_ref());
        let serves = holding.serves(host, now);
        let hosts = self.shared.issuer.hosts_of(namespace, secret);
        // Two hosts in one Secret would replace each other's certificate without end.
        let holder =
            hosts.iter().find(|it| holding.serves(it, now)).or(hosts.first()).filter(|it| *it != host);
        let (state, rest) = match (
            schedule::next_step(&holding, host, self.shared.ca.directory(), now),
            holder,
        ) {
            (Step::Rest(rest), _) => {
                (self.failures, self.setback, self.in_hand) = (0, None, None);
                (State::Issued, rest)
            }
            (Step::Blocked, _) => {
                let why = format!(
                    "Secret {namespace}/{secret} has no valid certificate for {host}, and hearth replaces only its own; \
                     correct or delete it"
                );
                (State::Refused(why), LONGEST_SLEEP)
            }
            (Step::Order, Some(other)) => {
                let why = format!("Secret {namespace}/{secret} is for {other}; name another for {host}");
                (State::Refused(why), LONGEST_SLEEP)
            }
            (Step::Order, None) => return self.replace(live.as_ref(), serves).await,
        };
        self.shared.issuer.report(&self.wanted, state);
        rest
    }

    async fn replace(&mut self, live: Option<&Secret>, serves: bool) -> Duration {
        if let Some(pair) = &self.in_hand {
            let secret = pair.secret(&self.wanted, self.shared.ca.directory());
            if let Err(failure) = self.shared.secrets.put(secret, live).await {
                return self.report_storage(&failure, serves);
            }
            tracing::info!("stored a new certificate for {}", self.wanted.host);
            self.in_hand = None;
            return Duration::ZERO;
        }
        match &self.setback {
            Some((why, until)) => {
                self.shared.issuer.report(&self.wanted, failed(why.clone(), serves));
                if *until > Instant::now() {
                    return *until - Instant::now();
                }
            }
            None => {
                self.shared.issuer.report(&self.wanted, if serves { State::Issued } else { State::Pending })
            }
        }
        match self.order().await {
            Ok(pair) => {
                let leaf = Leaf::of(&pair.chain).filter(|it| it.covers(&self.wanted.host));
                // With a clock that is far ahead it is a good certificate, and the next would seem no better.
                self.in_hand = leaf.is_some().then_some(pair);
                if leaf.as_ref().is_none_or(|it| it.due() <= Timestamp::now()) {
                    let term = leaf.map(|it| it.due().duration_since(it.not_before).unsigned_abs());
                    self.set_back(&Failure::Useless(term.unwrap_or(Duration::MAX)), None);
                }
            }
            Err((failure, retry_after)) => self.set_back(&failure, retry_after),
        }
        Duration::ZERO
    }

    async fn order(&self) -> Result<Pair, (Failure, Option<Duration>)> {
        let Shared { ca, sink, orders, .. } = &*self.shared;
        let _turn = orders.acquire().await;
        let transport = ca.transport().map_err(|failure| (failure, None))?;
        let ordered = order(ca, &transport, &**sink, &self.wanted.host).await;
        ordered.map_err(|failure| (failure, transport.retry_after()))
    }

    fn set_back(&mut self, failure: &Failure, retry_after: Option<Duration>) {
        self.failures = self.failures.saturating_add(1);
        let pause = schedule::pause(self.failures, failure.least_pause(retry_after));
        let why = failure.explain(&self.wanted.host, pause);
        tracing::warn!("no new certificate for {}: {why}", self.wanted.host);
        self.setback = Some((why, Instant::now() + pause));
    }

    fn report_storage(&self, failure: &Failure, serves: bool) -> Duration {
        let state = failed(failure.explain(&self.wanted.host, STORAGE_PAUSE), serves);
        self.shared.issuer.report(&self.wanted, state);
        STORAGE_PAUSE
    }

    /// Also publishes the certificate of the server's own domain. The control plane publishes all others.
    async fn read(&mut self) -> Result<Option<Secret>, Failure> {
        let Wanted { namespace, secret, host } = &self.wanted;
        let live = self.shared.secrets.get(namespace, secret).await?;
        if self.shared.issuer.own() == Some(&self.wanted)
            && let Some(pair) =
                live.as_ref().and_then(Pair::of).filter(|it| self.published.as_ref() != Some(it))
            && Leaf::of(&pair.chain).is_some_and(|leaf| leaf.covers(host))
        {
            let Pair { chain, key } = pair.clone();
            let certificate = Certificate { hosts: vec![host.clone()], chain, key };
            self.shared
                .sink
                .set_certificates(&ObjectRef::new("secrets", namespace, secret), vec![certificate]);
            self.published = Some(pair);
        }
        Ok(live)
    }
}

fn failed(why: String, serves: bool) -> State {
    if serves { State::RenewalFailed(why) } else { State::Failed(why) }
}
