//! Brings the images that objects ask for, and keeps them from a prune for as long as they are asked for.

mod fetch;
pub mod logins;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use hearth_artifacts::images::{Image, Images};
use hearth_dialects::kubernetes::{Metadata, PinnedImages, Supply, WantedImage};
use hearth_model::ObjectRef;
use hearth_telemetry::Logs;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Interval, MissedTickBehavior};

use crate::jobs::{Jobs, Lane, Pace};
use fetch::{Fetch, Underway, Unfetched};
use logins::{Logins, Version};

const PACE: Pace =
    Pace { parallel: 32, first_delay: Duration::from_millis(500), longest_delay: Duration::from_secs(30) };
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// By the name of the container.
type Held = BTreeMap<String, Arc<Image>>;

/// What one object asks for.
#[derive(Clone, PartialEq)]
pub struct Order {
    pub images: Vec<WantedImage>,
    pub secrets: Vec<ObjectRef>,
    /// Its `imagePullSecrets` count too, if it exists.
    pub service_account: Option<ObjectRef>,
    /// For a registry to say what a tag stands for.
    pub lookup_timeout: Duration,
    /// Whether a failure is tried again after a while, and not only when an image or a login arrives.
    pub is_repeated: bool,
}

/// Its owner passes on every change of an object, awaits [`Pulls::next`], and calls [`Pulls::ensure`] anew
/// for each object that either of them names.
pub struct Pulls {
    images: Images,
    logs: Logs,
    logins: Logins,
    held: HashMap<ObjectRef, (Vec<WantedImage>, Held)>,
    waiting: HashMap<ObjectRef, Underway>,
    jobs: Jobs,
    fetches: Lane<(Order, Vec<Version>), Result<Held, Unfetched>, Unfetched>,
    arrivals: watch::Receiver<()>,
    download_began: Arc<Notify>,
    ticks: Interval,
}

impl Pulls {
    pub fn new(images: Images, logs: Logs) -> Self {
        let mut ticks = tokio::time::interval(PROGRESS_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (logins, held, waiting, jobs, download_began) = Default::default();
        let (arrivals, fetches) = (images.arrivals(), Lane::new(PACE));
        Self { images, logs, logins, held, waiting, jobs, fetches, arrivals, download_began, ticks }
    }

    /// Returns the owners that a login may have arrived for.
    pub fn applied(&mut self, metadata: &Metadata, object: &Value) -> Vec<ObjectRef> {
        let is_login = self.logins.insert(metadata, object);
        let neighbours = self.waiting.keys().filter(|owner| owner.namespace == metadata.name.namespace);
        if is_login { neighbours.cloned().collect() } else { Vec::new() }
    }

    /// Forgets a login, or lets go of all that an owner asked for.
    pub fn deleted(&mut self, name: &ObjectRef) {
        self.logins.remove(name);
        self.held.remove(name);
        self.waiting.remove(name);
        self.fetches.cancel(name);
    }

    /// Waits for news, and returns the owners that it is for. Nothing is lost if this is dropped.
    pub async fn next(&mut self) -> Vec<ObjectRef> {
        tokio::select! {
            owner = self.jobs.next() => return vec![owner],
            Ok(()) = self.arrivals.changed() => return self.waiting.keys().cloned().collect(),
            () = self.download_began.notified() => {}
            _ = self.ticks.tick(), if self.waiting.values().any(Underway::is_downloading) => {}
        }
        self.waiting.iter().filter(|(_, it)| it.is_downloading()).map(|(owner, _)| owner.clone()).collect()
    }

    /// Once an owner has its images they stay the same, wherever their tags move, until it asks for others.
    /// Images that need no registry are there at the first call.
    pub fn ensure(&mut self, owner: &ObjectRef, order: Order) -> Supply {
        if let Some((_, held)) = self.held.get(owner).filter(|(wanted, _)| *wanted == order.images) {
            return Supply::Ready(pinned(held));
        }
        let stored = order.images.iter().map(|wanted| fetch::stored(&self.images, wanted));
        let wanted = order.images.clone();
        let held = match stored.collect::<Option<Held>>().map_or_else(|| self.fetch(owner, order), Ok) {
            Ok(held) => held,
            Err(supply) => return supply,
        };
        self.waiting.remove(owner);
        self.fetches.cancel(owner);
        let images = pinned(&held);
        self.held.insert(owner.clone(), (wanted, held));
        Supply::Ready(images)
    }

    fn fetch(&mut self, owner: &ObjectRef, order: Order) -> Result<Held, Supply> {
        let secrets = self.logins.secrets_of(&order);
        let (is_repeated, key) = (order.is_repeated, (order, self.logins.versions(&secrets)));
        let underway = self.waiting.entry(owner.clone()).or_default();
        if !self.fetches.has(owner, &key) {
            *underway = Underway::default();
            let fetch = Arc::new(Fetch {
                images: self.images.clone(),
                order: key.0.clone(),
                logins: self.logins.keychain(&secrets),
                underway: underway.clone(),
                download_began: self.download_began.clone(),
                log: self.logs.open(owner),
            });
            self.fetches.ensure(&mut self.jobs, owner, key, move || {
                let fetch = fetch.clone();
                async move {
                    let outcome = fetch.all().await;
                    if is_repeated { outcome.map(Ok) } else { Ok(outcome) }
                }
            });
        }
        match self.fetches.outcome(owner).map(|(_, outcome)| outcome.flatten()) {
            Some(Ok(held)) => Ok(held),
            // A download that fails each time would otherwise have the status swing with each attempt.
            Some(Err(Unfetched { image, why, in_download })) if in_download || !underway.is_downloading() => {
                Err(Supply::Failed { image, why })
            }
            _ => Err(underway.supply()),
        }
    }
}

fn pinned(held: &Held) -> PinnedImages {
    let pin = |image: &Image| image.summary.name.pinned(image.summary.digest);
    held.iter().map(|(container, image)| (container.clone(), pin(image))).collect()
}
