//! JSON Web Tokens. A signature takes far longer to check than a request takes, so one that was right
//! is remembered.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hearth_model::Jwt;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// For clocks that differ.
const LEEWAY_SECONDS: u64 = 30;
const MAX_TOKEN_BYTES: usize = 16 << 10;
const MAX_SUBJECT_BYTES: usize = 256;
const SHARDS: usize = 16;
const MAX_REMEMBERED_IN_SHARD: usize = 1024;

/// Which tokens admit.
pub struct TokenRules {
    /// No other rules have it, so nothing that is remembered outlives a change.
    serial: u64,
    keys: Vec<Key>,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
    /// Names the key's one algorithm, so that a token has no say in it.
    validation: Validation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified {
    pub subject: Option<Arc<str>>,
    /// In seconds since 1970.
    expires: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// No key has signed it, so its bearer is told no more.
    Unknown,
    Claims(&'static str),
}

impl TokenRules {
    pub fn of(jwt: &Jwt) -> Self {
        let set = jwt.key_set.as_ref().and_then(|text| serde_json::from_str::<Value>(&text.0).ok());
        let listed = set.iter().filter_map(|set| set["keys"].as_array()).flatten();
        Self::new(Vec::from_iter(listed.filter_map(|jwk| {
            let (key, mut validation) = (decoding_key(jwk)?, validation(jwk["alg"].as_str()?.parse().ok()?));
            if let Some(issuer) = &jwt.issuer {
                validation.set_issuer(&[issuer]);
                validation.required_spec_claims.insert("iss".to_owned());
            }
            if !jwt.audiences.is_empty() {
                validation.set_audience(&jwt.audiences);
                validation.required_spec_claims.insert("aud".to_owned());
            }
            Some(Key { id: jwk["kid"].as_str().map(str::to_owned), key, validation })
        })))
    }

    pub fn signed_with(secret: &[u8]) -> Self {
        let key = |key| Key { id: None, key, validation: validation(Algorithm::HS256) };
        Self::new(Vec::from_iter(DecodingKey::from_secret(secret).map(key)))
    }

    fn new(keys: Vec<Key>) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self { serial: SERIALS.fetch_add(1, Relaxed), keys }
    }

    pub fn verify(&self, token: &str) -> Result<Verified, Flaw> {
        let header = (token.len() <= MAX_TOKEN_BYTES).then(|| jsonwebtoken::decode_header(token).ok());
        let named = header.flatten().ok_or(Flaw::Unknown)?.kid;
        let meant = self.keys.iter().filter(|key| named.is_none() || key.id.is_none() || key.id == named);
        meant.map(|key| key.verify(token)).find(|it| *it != Err(Flaw::Unknown)).unwrap_or(Err(Flaw::Unknown))
    }
}

impl Key {
    fn verify(&self, token: &str) -> Result<Verified, Flaw> {
        let decoded = jsonwebtoken::decode::<Value>(token, &self.key, &self.validation);
        let claims = decoded.map_err(|error| flaw(error.kind()))?.claims;
        let subject = claims["sub"].as_str().filter(|it| !it.is_empty());
        if subject.is_some_and(|it| it.len() > MAX_SUBJECT_BYTES) {
            return Err(Flaw::Claims("the token's sub is too long"));
        }
        Ok(Verified {
            subject: subject.map(Arc::from),
            expires: claims["exp"].as_f64().unwrap_or(0.0) as u64,
        })
    }
}

fn flaw(error: &ErrorKind) -> Flaw {
    Flaw::Claims(match error {
        ErrorKind::ExpiredSignature => "the token has expired",
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidIssuer => "the token is from another issuer",
        ErrorKind::InvalidAudience => "the token is for another audience",
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) => {
            "the token lacks a valid exp, nbf, iss or aud"
        }
        _ => return Flaw::Unknown,
    })
}

fn validation(algorithm: Algorithm) -> Validation {
    Validation { leeway: LEEWAY_SECONDS, validate_nbf: true, ..Validation::new(algorithm) }
}

/// `None` unless its `alg` is one for its kind.
fn decoding_key(jwk: &Value) -> Option<DecodingKey> {
    let part = |name: &str| jwk[name].as_str();
    let key = match part("kty")? {
        "RSA" => DecodingKey::from_rsa_components(part("n")?, part("e")?),
        "EC" => DecodingKey::from_ec_components(part("x")?, part("y")?),
        "OKP" => DecodingKey::from_ed_components(part("x")?),
        "oct" => DecodingKey::from_secret(&URL_SAFE_NO_PAD.decode(part("k")?).ok()?),
        _ => return None,
    };
    let algorithm = part("alg")?.parse().ok()?;
    key.ok().filter(|key| key.family().algorithms().contains(&algorithm))
}

/// By a hash of the rules and the token.
#[derive(Default)]
pub struct Remembered([Mutex<HashMap<[u8; 32], Verified>>; SHARDS]);

impl Remembered {
    /// `now` is in seconds since 1970.
    pub fn get(&self, rules: &TokenRules, token: &str, now: u64) -> Option<Verified> {
        let name = name(rules, token);
        self.0[usize::from(name[0]) % SHARDS].lock().get(&name).filter(|it| now < it.expires).cloned()
    }

    pub fn insert(&self, rules: &TokenRules, token: &str, verified: Verified) {
        let name = name(rules, token);
        let mut shard = self.0[usize::from(name[0]) % SHARDS].lock();
        if shard.len() >= MAX_REMEMBERED_IN_SHARD {
            shard.clear();
        }
        shard.insert(name, verified);
    }
}

fn name(rules: &TokenRules, token: &str) -> [u8; 32] {
    Sha256::new().chain_update(rules.serial.to_le_bytes()).chain_update(token).finalize().into()
}

#[cfg(test)]
mod tests {
    use hearth_model::Sensitive;
    use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
    use serde_json::json;

    use super::*;

    const SECRET: [u8; 32] = [7; 32];

    fn rules(jwk: Value) -> TokenRules {
        let key_set = Some(Sensitive(json!({"keys": [jwk]}).to_string()));
        TokenRules::of(&Jwt { key_set, issuer: Some("us".into()), audiences: vec!["shop".into()] })
    }

    fn shared() -> TokenRules {
        rules(json!({"kty": "oct", "alg": "HS256", "k": URL_SAFE_NO_PAD.encode(SECRET)}))
    }

    fn token(algorithm: Algorithm, changes: &Value) -> String {
        let mut claims =
            json!({"iss": "us", "aud": "shop", "sub": "ada", "exp": get_current_timestamp() + 600});
        changes.as_object().unwrap().iter().for_each(|(name, value)| claims[name] = value.clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&Header::new(algorithm), &claims, &EncodingKey::from_secret(&SECRET).unwrap())
            .unwrap()
    }

    #[test]
    fn each_claim_is_checked_with_a_little_leeway() {
        let now = get_current_timestamp();
        for (changes, admits) in [
            (json!({}), true),
            (json!({"aud": ["other", "shop"], "nbf": now + 20, "sub": null}), true),
            (json!({"sub": "a".repeat(MAX_SUBJECT_BYTES)}), true),
            (json!({"sub": "a".repeat(MAX_SUBJECT_BYTES + 1)}), false),
            (json!({"exp": now - 31}), false),
            (json!({"exp": null}), false),
            (json!({"exp": "never"}), false),
            (json!({"nbf": now + 600}), false),
            (json!({"iss": "them"}), false),
            (json!({"iss": null}), false),
            (json!({"aud": "other"}), false),
            (json!({"aud": []}), false),
            (json!({"aud": null}), false),
            (json!({"padding": "a".repeat(MAX_TOKEN_BYTES * 3 / 4 - 200)}), true),
            (json!({"padding": "a".repeat(MAX_TOKEN_BYTES * 3 / 4)}), false),
        ] {
            assert_eq!(shared().verify(&token(Algorithm::HS256, &changes)).is_ok(), admits, "{changes}");
        }
    }

    #[test]
    fn the_key_fixes_the_algorithm() {
        assert_eq!(shared().verify(&token(Algorithm::HS512, &json!({}))), Err(Flaw::Unknown));
        for alg in ["EdDSA", "HS256"] {
            let public = rules(json!({"kty": "OKP", "alg": alg, "x": URL_SAFE_NO_PAD.encode(SECRET)}));
            assert_eq!(public.verify(&token(Algorithm::HS256, &json!({}))), Err(Flaw::Unknown));
        }
    }

    #[test]
    fn a_token_is_remembered_within_a_bound_and_never_past_its_end_or_its_rules() {
        let (remembered, rules) = (Remembered::default(), shared());
        let verified = Verified { subject: None, expires: 10 };
        remembered.insert(&rules, "t", verified.clone());
        assert_eq!(remembered.get(&rules, "t", 9).as_ref(), Some(&verified));
        assert_eq!([remembered.get(&rules, "t", 10), remembered.get(&shared(), "t", 9)], [None, None]);
        (0..20_000).for_each(|index| remembered.insert(&rules, &index.to_string(), verified.clone()));
        assert!(remembered.0.iter().all(|shard| shard.lock().len() <= MAX_REMEMBERED_IN_SHARD));
    }
}
