//! Writes keys as a gateway takes them: a JSON Web Key Set in which each key names its one algorithm.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value, json};

use super::pem;

/// A token that names no key is tried with each.
const MAX_KEYS: usize = 64;
const RSA: &[&str] = &["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
const HMAC: &[&str] = &["HS256", "HS384", "HS512"];

/// Each is a key set, one JSON Web Key, or public keys in PEM. An error follows the name of where they are.
pub fn parse_all<'a>(documents: impl IntoIterator<Item = &'a [u8]>) -> Result<String, String> {
    let keys: Vec<_> = documents.into_iter().map(keys_in).collect::<Result<_, _>>()?;
    write(&keys.concat())
}

/// Whoever can read a shared secret can sign with it, so one that is published counts for nothing.
pub fn parse_published(document: &[u8]) -> Result<String, String> {
    let mut keys = keys_in(document)?;
    keys.retain(|key| key["kty"] != "oct");
    write(&keys)
}

fn keys_in(document: &[u8]) -> Result<Vec<Value>, String> {
    if document.trim_ascii_start().starts_with(b"-----BEGIN") {
        return pem::keys_in(document);
    }
    let written = serde_json::from_slice::<Value>(document).unwrap_or_default();
    let alone = || written["kty"].is_string().then(|| vec![written.clone()]);
    let keys = written["keys"].as_array().cloned().or_else(alone);
    keys.ok_or_else(|| {
        r#"is neither a JSON Web Key Set ({"keys": [...]}) nor a public key in PEM"#.to_owned()
    })
}

/// A provider's set may hold keys for other purposes, which are left out.
fn write(keys: &[Value]) -> Result<String, String> {
    let (usable, others): (Vec<_>, Vec<_>) = keys.iter().map(usable).partition(Result::is_ok);
    match (usable.len(), others.first()) {
        (0, Some(Err(why))) => Err(format!("has no usable key: the first {why}")),
        (0, _) => Err("has no usable key".to_owned()),
        (..=MAX_KEYS, _) => Ok(json!({"keys": Vec::from_iter(usable.into_iter().flatten())}).to_string()),
        _ => Err(format!("has more than {MAX_KEYS} keys")),
    }
}

/// Only what verifies is kept of it, so a private key's secret parts go no further.
fn usable(key: &Value) -> Result<Value, String> {
    if !key["use"].is_null() && key["use"] != "sig" {
        return Err("is not for signatures".to_owned());
    }
    // The first algorithm is the default. Sizes are in bytes.
    let (algorithms, parts): (&[&str], &[_]) = match (key["kty"].as_str(), key["crv"].as_str()) {
        (Some("RSA"), _) => (RSA, &[("n", 256..=1025), ("e", 1..=8)]),
        (Some("EC"), Some("P-256")) => (&["ES256"], &[("x", 32..=32), ("y", 32..=32)]),
        (Some("EC"), Some("P-384")) => (&["ES384"], &[("x", 48..=48), ("y", 48..=48)]),
        (Some("OKP"), Some("Ed25519")) => (&["EdDSA"], &[("x", 32..=32)]),
        (Some("oct"), _) => (HMAC, &[("k", 32..=1024)]),
        _ => return Err("is not an RSA, P-256, P-384, Ed25519 or oct key".to_owned()),
    };
    let algorithm = algorithms.iter().find(|it| key["alg"].is_null() || key["alg"] == **it);
    let algorithm = algorithm.ok_or_else(|| format!("has an alg other than {}", algorithms.join(", ")))?;
    let mut kept = Map::from_iter([("alg".to_owned(), Value::from(*algorithm))]);
    for (name, sizes) in parts {
        let bytes = key[name].as_str().and_then(|it| URL_SAFE_NO_PAD.decode(it.trim_end_matches('=')).ok());
        let bytes = bytes.ok_or_else(|| format!("has no {name:?} in base64url"))?;
        if !sizes.contains(&bytes.len()) {
            let (bits, least) = (bytes.len() * 8, sizes.start() * 8);
            return Err(format!("has {bits} bits in {name:?}, where {least} are usual"));
        }
        // Some providers write a modulus with a sign byte.
        let zeros = if *name == "n" { bytes.iter().take_while(|it| **it == 0).count() } else { 0 };
        kept.insert((*name).to_owned(), URL_SAFE_NO_PAD.encode(&bytes[zeros..]).into());
    }
    let labels = ["kty", "crv", "kid"].into_iter().filter(|name| key[name].is_string());
    kept.extend(labels.map(|name| (name.to_owned(), key[name].clone())));
    Ok(kept.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(count: usize) -> String {
        URL_SAFE_NO_PAD.encode(vec![7; count])
    }

    fn parsed(document: &Value) -> Result<Value, String> {
        parse_all([document.to_string().as_bytes()]).map(|set| serde_json::from_str(&set).unwrap())
    }

    #[test]
    fn a_key_gets_one_algorithm_and_loses_its_private_parts() {
        let private = json!({"kty": "RSA", "kid": "a", "n": bytes(256), "e": "AQAB", "d": bytes(256)});
        let for_encryption = json!({"kty": "RSA", "use": "enc", "n": bytes(256), "e": "AQAB"});
        assert_eq!(
            parsed(&json!({"keys": [for_encryption, private, 7]})),
            Ok(json!({"keys": [{"kty": "RSA", "kid": "a", "alg": "RS256", "n": bytes(256), "e": "AQAB"}]}))
        );
    }

    #[test]
    fn what_cannot_verify_safely_is_refused_with_its_cause() {
        let secret = json!({"kty": "oct", "k": bytes(32)});
        for (document, cause) in [
            (json!({"kty": "RSA", "n": bytes(128), "e": "AQAB"}), "1024 bits"),
            (json!({"kty": "RSA", "alg": "HS256", "n": bytes(256), "e": "AQAB"}), "alg other than"),
            (json!({"kty": "oct", "alg": "none", "k": bytes(32)}), "alg other than"),
            (json!({"kty": "oct", "k": bytes(31)}), "248 bits"),
            (json!({"kty": "EC", "crv": "P-521"}), "is not an RSA"),
            (json!({"keys": []}), "no usable key"),
            (json!({"keys": vec![&secret; MAX_KEYS + 1]}), "more than 64"),
            (json!("text"), "neither"),
        ] {
            assert!(parsed(&document).unwrap_err().contains(cause), "{cause}");
        }
        assert!(parsed(&json!({"keys": vec![&secret; MAX_KEYS]})).is_ok());
        assert!(parse_published(secret.to_string().as_bytes()).is_err());
    }
}
