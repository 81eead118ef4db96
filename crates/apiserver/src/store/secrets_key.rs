//! The key that Secrets are stored under, and the form that they have on disk.
//!
//! A Secret's whole body is encrypted, since its annotations may repeat its values. The row holds, in
//! base64, a random nonce and then AES-256-GCM's output, which is bound to the namespace and the name.

use std::borrow::Cow;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hkdf, rand};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

use crate::object::Key;
use crate::status::{ApiError, Result};

pub const SECRETS: &str = "secrets";

#[derive(Clone)]
pub struct SecretsKey(Arc<LessSafeKey>);

impl SecretsKey {
    /// An editor or a shell may add or drop the end of the line, so that does not count.
    pub(super) fn derive(mut material: &[u8]) -> Result<Self, Unspecified> {
        while let [rest @ .., b'\n' | b'\r'] = material {
            material = rest;
        }
        let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, b"hearth").extract(material);
        let purpose: [&[u8]; 1] = [b"secrets at rest"];
        let key = UnboundKey::from(extracted.expand(&purpose, &AES_256_GCM)?);
        Ok(Self(Arc::new(LessSafeKey::new(key))))
    }

    /// What the row of any object holds.
    pub(super) fn encode<'a>(&self, key: &Key, body: &'a [u8]) -> Result<Cow<'a, str>> {
        if key.resource != SECRETS {
            return str::from_utf8(body).map(Cow::from).map_err(ApiError::internal);
        }
        let stored = self.encrypt(key, body).map_err(|_| ApiError::internal("cannot encrypt the Secret"))?;
        Ok(stored.into())
    }

    pub(super) fn decode(&self, key: &Key, stored: String) -> Result<Bytes> {
        if key.resource != SECRETS {
            return Ok(stored.into());
        }
        self.decrypt(key, &stored).ok_or_else(|| {
            let Key { namespace, name, .. } = key;
            ApiError::internal(format_args!("Secret {namespace}/{name} is damaged on disk; restore a backup"))
        })
    }

    fn encrypt(&self, key: &Key, body: &[u8]) -> Result<String, Unspecified> {
        let (mut nonce, mut sealed) = ([0; NONCE_LEN], body.to_vec());
        rand::fill(&mut nonce)?;
        self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), identity(key), &mut sealed)?;
        Ok(STANDARD.encode([&nonce[..], &sealed[..]].concat()))
    }

    pub(super) fn decrypt(&self, key: &Key, stored: &str) -> Option<Bytes> {
        let mut bytes = STANDARD.decode(stored).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        Some(Bytes::copy_from_slice(self.0.open_in_place(nonce, identity(key), sealed).ok()?))
    }
}

fn identity(Key { resource, namespace, name }: &Key) -> Aad<Vec<u8>> {
    Aad::from(format!("{resource}/{namespace}/{name}").into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(namespace: &str, name: &str) -> Key {
        Key { resource: SECRETS.into(), namespace: namespace.into(), name: name.into() }
    }

    #[test]
    fn a_secret_opens_only_whole_with_its_key_and_under_its_own_name() {
        let key = |material: &str| SecretsKey::derive(material.as_bytes()).unwrap();
        let own = secret("a", "db");
        let stored = key("one").encode(&own, b"value").unwrap();
        assert_ne!(stored, key("one").encode(&own, b"value").unwrap());
        assert_eq!(key("one\r\n").decrypt(&own, &stored).unwrap(), "value");

        assert_eq!(key("two").decrypt(&own, &stored), None);
        assert_eq!(key("one").decrypt(&secret("b", "db"), &stored), None);
        assert_eq!(key("one").decrypt(&secret("a", "other"), &stored), None);
        assert!((0..stored.len()).all(|end| key("one").decrypt(&own, &stored[..end]).is_none()));
    }
}
