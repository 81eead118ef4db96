//! Proofs that only the controller can make, and that it can check without storing any.

use std::fmt;

use aws_lc_rs::hmac;
use hearth_model::{Digest, ObjectRef};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// A secret that is compared in constant time, and never shows in debug output.
#[derive(Clone, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Token(String);

impl Token {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn random() -> std::io::Result<Self> {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| std::io::Error::other("cannot get random bytes"))?;
        Ok(Self(Digest::from(bytes).to_string()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

#[derive(Clone)]
pub struct Signer(hmac::Key);

impl Signer {
    /// `secret` must outlive a restart, or every pod is replaced.
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// A workload's id covers the values of Secrets. Against this, nobody can test a guess.
    pub fn version(&self, workload: Digest) -> Digest {
        self.sign(&["version", &workload.to_string()])
    }

    /// Shows that an agent is in a pod of this Deployment.
    pub fn ticket(&self, namespace: &str, deployment: &str) -> Token {
        Token(self.sign(&["ticket", namespace, deployment]).to_string())
    }

    /// Lets the agent of a pool's pod fetch the code and secrets of this version, and no other.
    pub fn grant(&self, target: &ObjectRef, version: Digest) -> Token {
        let ObjectRef { resource, namespace, name } = target;
        Token(self.sign(&["grant", resource, namespace, name, &version.to_string()]).to_string())
    }

    fn sign(&self, parts: &[&str]) -> Digest {
        let mut context = hmac::Context::with_key(&self.0);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part.as_bytes());
        }
        Digest::of(context.sign().as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_good_for_one_deployment_under_one_secret() {
        let ticket = Signer::new(b"one").ticket("ab", "c");
        assert_eq!(ticket, Signer::new(b"one").ticket("ab", "c"));
        assert_ne!(ticket, Signer::new(b"one").ticket("a", "bc"));
        assert_ne!(ticket, Signer::new(b"two").ticket("ab", "c"));
    }
}
