//! Leader election.
//!
//! A holder that cannot reach the API server goes on serving, and gives up only on seeing another holder.
//! Each write names the version that it replaces, and no two machines' clocks are compared.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{MANAGER, own_labels};
use crate::CONTROLLER;
use crate::api::{Api, LEASE, Name, POD, text};
use crate::error::Result;

const DURATION: Duration = Duration::from_secs(15);
const RENEWAL_PERIOD: Duration = Duration::from_secs(3);
const WAITING_PERIOD: Duration = Duration::from_millis(500);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
const HOLDER: &str = "/spec/holderIdentity";

pub struct Lease {
    api: Api,
    namespace: String,
    /// The pod's name, so that a restarted container holds the lease already.
    identity: String,
}

/// How long a lease has stayed the same, by this machine's clock.
#[derive(Default)]
struct Sighting(Option<(Value, Instant)>);

impl Sighting {
    fn is_expired(&mut self, lease: &Value, now: Instant) -> bool {
        self.0.take_if(|(spec, _)| *spec != lease["spec"]);
        let (_, since) = self.0.get_or_insert_with(|| (lease["spec"].clone(), now));
        now - *since > lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs)
    }
}

impl Lease {
    pub fn new(client: kube::Client, namespace: &str, pod: &str) -> Self {
        Self { api: Api::new(client, MANAGER), namespace: namespace.to_owned(), identity: pod.to_owned() }
    }

    pub async fn acquire(&self) {
        let mut sighting = Sighting::default();
        loop {
            match self.try_acquire(&mut sighting).await {
                Ok(true) => return tracing::info!("this controller holds the lease"),
                Ok(false) => sleep(WAITING_PERIOD).await,
                Err(error) => {
                    tracing::warn!("{error}");
                    sleep(RENEWAL_PERIOD).await;
                }
            }
        }
    }

    async fn try_acquire(&self, sighting: &mut Sighting) -> Result<bool> {
        let lease = self.api.get(self.name()).await?;
        if let Some(lease) = &lease
            && let Some(holder) = self.other_holder(lease)
        {
            if sighting.0.is_none() {
                tracing::info!("waiting for the lease, which {holder} holds");
            }
            // A pod that was deleted by force has released nothing.
            let is_alive = self.api.get(POD.named(&self.namespace, holder)).await?.is_some();
            if is_alive && !sighting.is_expired(lease, Instant::now()) {
                return Ok(false);
            }
        }
        self.write(lease.as_ref()).await.map(|()| true)
    }

    /// Renews the lease until another holds it, and returns that one's name.
    pub async fn hold(&self) -> String {
        loop {
            sleep(RENEWAL_PERIOD).await;
            let renewal = async {
                let lease = self.api.get(self.name()).await?;
                match lease.as_ref().and_then(|lease| self.other_holder(lease)) {
                    Some(holder) => Ok(Some(holder.to_owned())),
                    None => self.write(lease.as_ref()).await.map(|()| None),
                }
            };
            match renewal.await {
                Ok(Some(holder)) => return holder,
                Ok(None) => {}
                Err(error) => tracing::warn!("serving on without renewing the lease: {error}"),
            }
        }
    }

    /// Lets the next controller start at once.
    pub async fn release(&self) {
        let release = async {
            let lease = self.api.get(self.name()).await?;
            let Some(lease) = lease.filter(|it| text(it, HOLDER) == self.identity) else { return Ok(()) };
            let version = &lease["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"holderIdentity": null}});
            self.api.merge(self.name(), &patch).await.map(drop)
        };
        if !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the lease, so it will run out");
        }
    }

    async fn write(&self, present: Option<&Value>) -> Result<()> {
        let now = format!("{:.6}", Timestamp::now());
        let mut lease = json!({
            "apiVersion": LEASE.0,
            "kind": LEASE.1,
            "metadata": {"namespace": self.namespace, "name": CONTROLLER, "labels": own_labels()},
            "spec": {"holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now},
        });
        if present.is_none_or(|it| text(it, HOLDER) != self.identity) {
            lease["spec"]["acquireTime"] = now.into();
        }
        let Some(present) = present else { return self.api.create(&lease).await.map(drop) };
        lease["metadata"]["resourceVersion"] = present["metadata"]["resourceVersion"].clone();
        self.api.merge(self.name(), &lease).await.map(drop)
    }

    fn other_holder<'a>(&self, lease: &'a Value) -> Option<&'a str> {
        Some(text(lease, HOLDER)).filter(|holder| !holder.is_empty() && *holder != self.identity)
    }

    fn name(&self) -> Name<'_> {
        LEASE.named(&self.namespace, CONTROLLER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_runs_out_by_standing_still_whatever_time_it_shows() {
        let lease = |renewed: &str| json!({"spec": {"renewTime": renewed, "leaseDurationSeconds": 15}});
        let (mut sighting, start) = (Sighting::default(), Instant::now());
        let mut is_expired =
            |renewed, seconds| sighting.is_expired(&lease(renewed), start + Duration::from_secs(seconds));
        assert!(!is_expired("1970-01-01T00:00:00Z", 0));
        assert!(!is_expired("1970-01-01T00:00:03Z", 16));
        assert!(!is_expired("1970-01-01T00:00:03Z", 30));
        assert!(is_expired("1970-01-01T00:00:03Z", 32));
    }
}
