//! Keeps the installation's keys and certificates in Secrets, and the webhooks' trust in step with them.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_model::Sensitive;
use hearth_wire::Token;
use hearth_wire::tls::Identity;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::authority::{self, Issued};
use super::{MANAGER, own_labels};
use crate::api::{Api, Name, SECRET, WEBHOOKS, items, text};
use crate::error::{Error, Result};

const KEYS: &str = "hearth-keys";
const TOKEN: &str = "hearth-token";
const AUTHORITY: &str = "hearth-authority";
const GATEWAY_TLS: &str = "hearth-gateway-tls";
const RENEW_AT: &str = "hearth/renew-at";
const CHECK_PERIOD: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(1);

pub struct Keys {
    pub signing_key: Token,
    /// For the operator's API.
    pub token: Token,
}

impl Keys {
    /// They are apart so that a client which may read the token cannot sign as the controller. The signing
    /// key outlives an uninstall, as stored versions are named by it.
    pub async fn load_or_create(client: kube::Client, namespace: &str) -> Result<Self> {
        let (api, kept) = (Api::new(client, MANAGER), json!({"helm.sh/resource-policy": "keep"}));
        Ok(Self {
            signing_key: random_once(&api, SECRET.named(namespace, KEYS), "signing-key", kept).await?,
            token: random_once(&api, SECRET.named(namespace, TOKEN), "token", json!({})).await?,
        })
    }
}

async fn random_once(api: &Api, name: Name<'_>, key: &str, annotations: Value) -> Result<Token> {
    let stored = match api.get(name).await? {
        Some(stored) => stored,
        None => {
            let random = Token::random().map_err(|error| Error::new(error.to_string()))?;
            let mut new = secret(name, &[(key, random.reveal())]);
            new["metadata"]["annotations"] = annotations;
            api.create(&new).await?
        }
    };
    let missing = || Error::new(format!("{name} has no {key}; add one, or delete the Secret"));
    entry(&stored, key).map(Token::new).ok_or_else(missing)
}

pub struct Renewer {
    api: Api,
    namespace: String,
    authority: Issued,
    /// Its key is never stored.
    own: Issued,
    published: watch::Sender<Identity>,
}

impl Renewer {
    pub async fn start(client: kube::Client, namespace: &str) -> Result<Self> {
        let (api, name) = (Api::new(client, MANAGER), SECRET.named(namespace, AUTHORITY));
        let authority = match api.get(name).await? {
            Some(stored) => issued(&stored)
                .ok_or_else(|| Error::new(format!("{name} is damaged; restore or delete it")))?,
            None => authority::authority(None, Timestamp::now())?,
        };
        let own = authority::of_controller(&authority, namespace, Timestamp::now())?;
        let published = watch::Sender::new(own.identity.clone());
        let mut renewer = Self { api, namespace: namespace.to_owned(), authority, own, published };
        renewer.renew_secrets(Timestamp::now()).await?;
        Ok(renewer)
    }

    /// The controller's own, which changes when it is renewed.
    pub fn identity(&self) -> watch::Receiver<Identity> {
        self.published.subscribe()
    }

    /// Runs until it is dropped.
    pub async fn run(mut self) {
        loop {
            let secrets = self.renew_secrets(Timestamp::now()).await;
            let outcome = secrets.and(self.inform_webhooks().await);
            let outcome = outcome.inspect_err(|error| tracing::warn!("{error}"));
            sleep(if outcome.is_ok() { CHECK_PERIOD } else { RETRY_PERIOD }).await;
        }
    }

    async fn renew_secrets(&mut self, now: Timestamp) -> Result<()> {
        if self.authority.renew_at <= now {
            self.authority = authority::authority(Some(&self.authority), now)?;
        }
        if self.is_due(&self.own, now) {
            self.renew_own(now)?;
        }
        // One that was deleted is put back, since running pods trust no other.
        let name = SECRET.named(&self.namespace, AUTHORITY);
        if self.stored(name).await?.as_ref() != Some(&self.authority) {
            self.store(name, &self.authority).await?;
        }
        let name = SECRET.named(&self.namespace, GATEWAY_TLS);
        if self.stored(name).await?.is_none_or(|it| self.is_due(&it, now)) {
            self.store(name, &authority::of_gateways(&self.authority, now)?).await?;
            // Its own is in no Secret, so this is the only way to ask for a new one.
            self.renew_own(now)?;
        }
        Ok(())
    }

    fn renew_own(&mut self, now: Timestamp) -> Result<()> {
        self.own = authority::of_controller(&self.authority, &self.namespace, now)?;
        self.published.send_replace(self.own.identity.clone());
        Ok(())
    }

    fn is_due(&self, leaf: &Issued, now: Timestamp) -> bool {
        leaf.renew_at <= now || leaf.identity.authority != self.authority.identity.certificate
    }

    async fn stored(&self, name: Name<'_>) -> Result<Option<Issued>> {
        Ok(self.api.get(name).await?.as_ref().and_then(issued))
    }

    async fn store(&self, name: Name<'_>, Issued { identity, renew_at }: &Issued) -> Result<()> {
        let Identity { authority, certificate, key } = identity;
        let mut secret =
            secret(name, &[("ca.crt", authority), ("tls.crt", certificate), ("tls.key", &key.0)]);
        secret["metadata"]["annotations"] = json!({RENEW_AT: renew_at});
        self.api.apply(&secret).await?;
        tracing::info!("{name} has a certificate that will be renewed at {renew_at:.0}");
        Ok(())
    }

    async fn inform_webhooks(&self) -> Result<()> {
        let bundle = BASE64_STANDARD.encode(&self.authority.identity.certificate);
        for name in WEBHOOKS.map(|kind| kind.named("", "hearth")) {
            let present = self.api.get(name).await?;
            let present =
                present.ok_or_else(|| Error::new(format!("{name} does not exist; install again")))?;
            let mut webhooks = items(&present, "/webhooks").to_vec();
            webhooks.iter_mut().for_each(|it| it["clientConfig"]["caBundle"] = bundle.as_str().into());
            if webhooks != items(&present, "/webhooks") {
                let version = &present["metadata"]["resourceVersion"];
                self.api
                    .merge(name, &json!({"metadata": {"resourceVersion": version}, "webhooks": webhooks}))
                    .await?;
            }
        }
        Ok(())
    }
}

fn secret(Name { namespace, name, .. }: Name<'_>, entries: &[(&str, &str)]) -> Value {
    json!({
        "apiVersion": SECRET.0,
        "kind": SECRET.1,
        "metadata": {"namespace": namespace, "name": name, "labels": own_labels()},
        "data": Value::from_iter(entries.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value)))),
    })
}

fn entry(secret: &Value, key: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(text(&secret["data"][key], "")).ok()?;
    String::from_utf8(bytes).ok().filter(|text| !text.is_empty())
}

/// One that does not say when to renew it is due.
fn issued(secret: &Value) -> Option<Issued> {
    let identity = Identity {
        authority: entry(secret, "ca.crt")?,
        certificate: entry(secret, "tls.crt")?,
        key: Sensitive(entry(secret, "tls.key")?),
    };
    Some(Issued {
        identity,
        renew_at: text(&secret["metadata"]["annotations"][RENEW_AT], "").parse().unwrap_or_default(),
    })
}
