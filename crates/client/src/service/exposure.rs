//! `--host` and `--private` for a Service: a DomainMapping, and Knative's own label.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{has_private_url, label, mapped, mappings};
use crate::deploy::exposure::{
    Exposure, HostChoice, TLS_ANNOTATION, access_rules, annotated, is_local, still_public,
};
use crate::object::{DOMAIN_MAPPING, Key, SERVICE, api_version, patched, text};
use crate::releases::Work;
use crate::routes::{self, VISIBILITY_ANNOTATION};
use crate::server::{Change, Mode};
use crate::{Error, Result, Server, deploy, wait};

/// On a DomainMapping that `deploy` made, the name of its Service.
const SERVICE_LABEL: &str = "hearth/deployed-service";
const VISIBILITY_LABEL: &str = "networking.knative.dev/visibility";
const OLD_VISIBILITY_LABEL: &str = "serving.knative.dev/visibility";
pub const VISIBILITY_LABELS: [&str; 2] = [VISIBILITY_LABEL, OLD_VISIBILITY_LABEL];
const CLUSTER_LOCAL: &str = "cluster-local";
const POLL: Duration = Duration::from_millis(25);
/// `config-domain` may leave a Service private whatever its labels say.
const TIME_TO_OPEN: Duration = Duration::from_secs(5);

pub struct Reach {
    service: Key,
    exposure: Exposure,
    was_private: bool,
    /// The DomainMappings of earlier deploys.
    made: Vec<Value>,
}

impl Reach {
    /// Refuses before anything is written.
    pub async fn plan(
        server: &Server,
        service: &Key,
        live: Option<&Value>,
        exposure: Exposure,
    ) -> Result<Self> {
        let all = match mappings(server, service).await {
            // One who uses no host need not be allowed to look for them.
            Err(Error::Refused(_)) if exposure == Exposure::default() => Vec::new(),
            all => all?,
        };
        let (made, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| label(it, SERVICE_LABEL) == service.name);
        if let Some(other) = others.iter().find(|it| exposure.is_private() && !routes::is_private(it)) {
            return Err(still_public(service, &Key::of(DOMAIN_MAPPING, other)));
        }
        let was_private = live.is_some_and(is_private);
        if let HostChoice::Take(host) = exposure.host() {
            let key = Key::new(DOMAIN_MAPPING, &service.namespace, host);
            server.api.require(DOMAIN_MAPPING, &key.namespace)?;
            match server.api.get(&key).await? {
                Some(mapping) if mapped(&mapping).as_ref() != Some(service) => {
                    let other = text(&mapping, "/spec/ref/name");
                    let message = format!("{key} exists already, and leads to {other}");
                    return Err(Error::input(message, "delete it, or choose another --host"));
                }
                None if was_private => exposure.require_public(service)?,
                _ => {}
            }
        }
        Ok(Self { service: service.clone(), exposure, was_private, made })
    }

    pub fn onto(&self, service: Value) -> Value {
        match (self.exposure.visibility, self.exposure.is_private()) {
            (_, true) => {
                patched(service, &json!({"metadata": {"labels": {VISIBILITY_LABEL: CLUSTER_LOCAL}}}))
            }
            (Some(_), false) if is_private(&service) => {
                let labels = json!({VISIBILITY_LABEL: null, OLD_VISIBILITY_LABEL: null});
                annotated(
                    patched(service, &json!({"metadata": {"labels": labels}})),
                    VISIBILITY_ANNOTATION,
                    None,
                )
            }
            _ => service,
        }
    }

    /// Comes before the Service is written, so that what is to be private is never served at a host.
    pub async fn close(&mut self, work: Work<'_>) -> Result<()> {
        if self.exposure.is_private() { self.remove_made(work, "").await } else { Ok(()) }
    }

    /// For a Service that is ready. Returns its URL, once that works.
    pub async fn open(mut self, work: Work<'_>) -> Result<String> {
        let Work { server, timeout, progress } = work;
        self.until_followed(work).await?;
        let host = self.exposure.host().clone();
        let front = match &host {
            HostChoice::Keep => {
                self.made.first().map_or_else(|| self.service.clone(), |it| Key::of(DOMAIN_MAPPING, it))
            }
            HostChoice::Drop => self.service.clone(),
            HostChoice::Take(host) => self.map(work, host).await?,
        };
        let is_asked = matches!(host, HostChoice::Take(_));
        if host != HostChoice::Keep {
            self.remove_made(work, if is_asked { &front.name } else { "" }).await?;
        }
        let front = wait::until_certified(server, &front, is_asked, timeout, progress).await?;
        Ok(text(&front, "/status/url").to_owned())
    }

    /// A label makes no new generation, so Ready does not show that it has been seen.
    async fn until_followed(&self, work: Work<'_>) -> Result<()> {
        let (key, is_private, started) = (&self.service, self.exposure.is_private(), Instant::now());
        if self.exposure.visibility.is_none() || !is_private && !self.was_private {
            return Ok(());
        }
        while work.server.api.get(key).await?.is_some_and(|it| has_private_url(&it) != is_private) {
            if is_private && started.elapsed() >= work.timeout {
                let pending = vec![format!("{key} still has its public host")];
                return Err(Error::Timeout { timeout: work.timeout, pending });
            } else if !is_private && started.elapsed() >= TIME_TO_OPEN {
                break;
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn map(&self, work: Work<'_>, host: &str) -> Result<Key> {
        let Work { server, timeout, progress } = work;
        let key = Key::new(DOMAIN_MAPPING, &self.service.namespace, host);
        let mapping = |live: Option<&Value>| self.mapping(&key, live, server.on_cluster.is_none());
        let written = server.api.put(&key, Mode::Store, mapping).await?;
        progress.note(&format!("{key} {}", written.change));
        deploy::warn(&key, &written, progress);
        let ready = wait::until_ready(server, vec![key.clone()], timeout, progress).await;
        // As when another namespace holds the host. The earlier one goes on serving.
        if matches!(ready, Err(Error::NotReady { .. })) && written.change == Change::Created {
            server.api.delete(&key).await?;
            progress.note(&format!("{key} deleted"));
        }
        ready.map(|()| key)
    }

    /// A new host is guarded as the one that it replaces was.
    fn mapping(&self, key: &Key, live: Option<&Value>, has_acme: bool) -> Value {
        let successor = || {
            let rules = self.made.iter().flat_map(access_rules);
            rules.fold(key.blank(), |blank, (name, value)| annotated(blank, &name, Some(&value)))
        };
        let name = &self.service.name;
        let reference = json!({"apiVersion": api_version(SERVICE), "kind": SERVICE.kind, "name": name});
        let own = json!({"metadata": {"labels": {SERVICE_LABEL: name}}, "spec": {"ref": reference}});
        let mapping = self.exposure.onto_visibility(patched(live.cloned().unwrap_or_else(successor), &own));
        let orders = has_acme && mapping["spec"]["tls"].is_null() && !is_local(&key.name);
        annotated(mapping, TLS_ANNOTATION, orders.then_some("acme"))
    }

    async fn remove_made(&mut self, work: Work<'_>, but: &str) -> Result<()> {
        for key in self.made.drain(..).map(|it| Key::of(DOMAIN_MAPPING, &it)).filter(|it| it.name != but) {
            if work.server.api.delete(&key).await? {
                work.progress.note(&format!("{key} deleted"));
            }
        }
        Ok(())
    }
}

fn is_private(service: &Value) -> bool {
    routes::is_private(service) || VISIBILITY_LABELS.iter().any(|name| label(service, name) == CLUSTER_LOCAL)
}
