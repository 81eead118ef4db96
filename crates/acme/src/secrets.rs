//! Accounts and certificates as Secrets. Only one that is as hearth left it is ever replaced or removed.

use std::collections::BTreeMap;

use hearth_model::{Digest, Sensitive};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Client, ResourceExt};

use crate::failure::Failure;
use crate::leaf::Leaf;
use crate::names::{NAMESPACE, Wanted};
use crate::schedule::Holding;

/// Its value says what the Secret holds.
const LABEL: &str = "hearth/acme";
const DIRECTORY_ANNOTATION: &str = "hearth/acme-directory";
/// Of the chain. `kubectl apply` keeps labels, so they alone would not show that a user has taken over.
const DIGEST_ANNOTATION: &str = "hearth/acme-digest";
const CHAIN: &str = "tls.crt";
const KEY: &str = "tls.key";

#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub chain: String,
    pub key: Sensitive<String>,
}

impl Pair {
    pub fn of(secret: &Secret) -> Option<Self> {
        Some(Self { chain: text(secret, CHAIN)?.to_owned(), key: Sensitive(text(secret, KEY)?.to_owned()) })
    }

    pub fn secret(&self, wanted: &Wanted, directory: &str) -> Secret {
        let entries = [(CHAIN, self.chain.as_str()), (KEY, &self.key.0)];
        let mut secret = blank(&wanted.namespace, &wanted.secret, "certificate", directory, &entries);
        let digest = Digest::of(self.chain.as_bytes()).to_string();
        secret.annotations_mut().insert(DIGEST_ANNOTATION.to_owned(), digest);
        Secret { type_: Some("kubernetes.io/tls".to_owned()), ..secret }
    }
}

pub fn holding(secret: Option<&Secret>) -> Holding {
    let Some(secret) = secret else { return Holding::Nothing };
    let (chain, annotations) = (text(secret, CHAIN).unwrap_or_default(), secret.annotations());
    let is_own = annotations.get(DIGEST_ANNOTATION) == Some(&Digest::of(chain.as_bytes()).to_string());
    match (Leaf::of(chain), annotations.get(DIRECTORY_ANNOTATION)) {
        (Some(leaf), Some(directory)) if is_own => Holding::Own { leaf, directory: directory.clone() },
        (leaf, _) => Holding::Foreign(leaf),
    }
}

pub fn text<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

pub fn is_labelled(secret: &Secret) -> bool {
    secret.labels().contains_key(LABEL)
}

pub fn blank(namespace: &str, name: &str, what: &str, directory: &str, entries: &[(&str, &str)]) -> Secret {
    let one = |key: &str, value: &str| Some(BTreeMap::from([(key.to_owned(), value.to_owned())]));
    let metadata = ObjectMeta {
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        labels: one(LABEL, what),
        annotations: one(DIRECTORY_ANNOTATION, directory),
        ..ObjectMeta::default()
    };
    let data = entries.iter().map(|(key, value)| ((*key).to_owned(), ByteString(value.as_bytes().to_vec())));
    Secret { metadata, data: Some(data.collect()), ..Secret::default() }
}

#[derive(Clone)]
pub struct Secrets(Client);

impl Secrets {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    pub async fn get(&self, namespace: &str, name: &str) -> Result<Option<Secret>, Failure> {
        self.api(namespace).get_opt(name).await.map_err(failed("read", namespace, name))
    }

    /// Fails unless the stored Secret is still `live`, whose other labels and annotations stay.
    pub async fn put(&self, secret: Secret, live: Option<&Secret>) -> Result<(), Failure> {
        let (namespace, name) = (secret.namespace().unwrap_or_default(), secret.name_any());
        let (api, params) = (self.api(&namespace), PostParams::default());
        let written = match live.cloned() {
            Some(mut live) => {
                live.labels_mut().extend(secret.labels().clone());
                live.annotations_mut().extend(secret.annotations().clone());
                api.replace(&name, &params, &Secret { data: secret.data, ..live }).await
            }
            None => {
                if namespace == NAMESPACE {
                    let metadata = ObjectMeta { name: Some(namespace.clone()), ..ObjectMeta::default() };
                    // Usually it exists. Any other failure shows in the next call.
                    _ = Api::all(self.0.clone())
                        .create(&params, &Namespace { metadata, ..Namespace::default() })
                        .await;
                }
                api.create(&params, &secret).await
            }
        };
        written.map(drop).map_err(failed("written", &namespace, &name))
    }

    pub async fn certificates(&self) -> kube::Result<Vec<Secret>> {
        let params = ListParams::default().labels(&format!("{LABEL}=certificate"));
        Ok(Api::all(self.0.clone()).list(&params).await?.items)
    }

    /// Fails if it has changed since it was read.
    pub async fn delete(&self, live: &Secret) -> kube::Result<()> {
        let unchanged = Preconditions { resource_version: live.resource_version(), uid: live.uid() };
        let api = self.api(&live.namespace().unwrap_or_default());
        api.delete(&live.name_any(), &DeleteParams::default().preconditions(unchanged)).await.map(drop)
    }

    fn api(&self, namespace: &str) -> Api<Secret> {
        Api::namespaced(self.0.clone(), namespace)
    }
}

fn failed(verb: &str, namespace: &str, name: &str) -> impl FnOnce(kube::Error) -> Failure + use<> {
    let what = format!("Secret {namespace}/{name} cannot be {verb}");
    move |error| match error {
        kube::Error::Api(status) => Failure::Storage(format!("{what}: {}", status.message)),
        other => Failure::Storage(format!("{what}: {other}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> Pair {
        let made = rcgen::generate_simple_self_signed(["a.example".into()]).unwrap();
        Pair { chain: made.cert.pem(), key: Sensitive(made.signing_key.serialize_pem()) }
    }

    #[test]
    fn a_secret_is_ours_only_while_it_holds_what_we_put_there() {
        let wanted = Wanted::new("a", "a.example");
        let own = pair().secret(&wanted, "ca");
        assert!(matches!(holding(Some(&own)), Holding::Own { directory, .. } if directory == "ca"));
        let taken_over = Secret { data: pair().secret(&wanted, "ca").data, ..own };
        assert!(matches!(holding(Some(&taken_over)), Holding::Foreign(Some(_))));
        assert_eq!(holding(Some(&Secret::default())), Holding::Foreign(None));
        assert_eq!(holding(None), Holding::Nothing);
    }
}
