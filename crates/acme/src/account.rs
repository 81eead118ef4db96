//! The one account that hearth has with a CA.

use hearth_model::Digest;
use instant_acme::{Account, AccountCredentials, NewAccount};
use rustls::RootCertStore;
use tokio::sync::Mutex;

use crate::Settings;
use crate::failure::Failure;
use crate::names::NAMESPACE;
use crate::secrets::{self, Secrets};
use crate::transport::Transport;

const CREDENTIALS: &str = "account.json";
const CONTACT: &str = "contact";

pub struct Ca {
    settings: Settings,
    roots: Option<RootCertStore>,
    secrets: Secrets,
    /// Orders that start together must not each make an account.
    turn: Mutex<()>,
}

impl Ca {
    pub fn new(settings: Settings, roots: Option<RootCertStore>, secrets: Secrets) -> Self {
        Self { settings, roots, secrets, turn: Mutex::default() }
    }

    pub fn directory(&self) -> &str {
        &self.settings.directory
    }

    pub fn transport(&self) -> Result<Transport, Failure> {
        Transport::new(self.roots.as_ref())
    }

    /// The stored account, unless there is none or it is `lost`: the id of one that the CA no longer knows.
    pub async fn account(&self, transport: &Transport, lost: Option<&str>) -> Result<Account, Failure> {
        let _turn = self.turn.lock().await;
        let name = format!("acme-account-{}", Digest::of(self.directory().as_bytes()).short());
        let live = self.secrets.get(NAMESPACE, &name).await?;
        if live.as_ref().is_some_and(|it| !secrets::is_labelled(it)) {
            return Err(Failure::Storage(format!("Secret {NAMESPACE}/{name} is not hearth's; delete it")));
        }
        let stored = |key| live.as_ref().and_then(|it| secrets::text(it, key)).unwrap_or_default();
        let contact = self.settings.email.as_ref().map(|it| format!("mailto:{it}"));
        let contacts = Vec::from_iter(contact.as_deref());
        let store = |credentials: &str| {
            let entries = [(CREDENTIALS, credentials), (CONTACT, contact.as_deref().unwrap_or_default())];
            self.secrets
                .put(secrets::blank(NAMESPACE, &name, "account", self.directory(), &entries), live.as_ref())
        };
        let builder = || Account::builder_with_http(Box::new(transport.clone()));

        if let Ok(credentials) = serde_json::from_str::<AccountCredentials>(stored(CREDENTIALS)) {
            let account = builder().from_credentials(credentials).await?;
            if lost != Some(account.id()) {
                if contact.as_deref().unwrap_or_default() != stored(CONTACT) {
                    match account.update_contacts(&contacts).await {
                        Ok(()) => store(stored(CREDENTIALS)).await?,
                        // No reason to let a certificate expire.
                        Err(error) => tracing::warn!("the CA did not take the new --acme-email: {error}"),
                    }
                }
                return Ok(account);
            }
        }
        let new =
            NewAccount { contact: &contacts, terms_of_service_agreed: true, only_return_existing: false };
        let (account, credentials) = builder().create(&new, self.directory().to_owned(), None).await?;
        store(&serde_json::to_string(&credentials).map_err(|it| Failure::Storage(it.to_string()))?).await?;
        tracing::info!("made an account with {}, and so accepted its terms of service", self.directory());
        Ok(account)
    }
}
