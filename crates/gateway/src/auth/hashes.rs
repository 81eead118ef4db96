//! Checks a password against a hash. Each comparison takes constant time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hearth_model::{HashScheme, PasswordHash};
use sha_crypt::{PasswordVerifier, ShaCrypt};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use super::md5_crypt;

pub fn verify(hash: &PasswordHash, password: &[u8]) -> bool {
    let text = hash.text.0.as_str();
    let is_stored = |computed: String| bool::from(computed.as_bytes().ct_eq(text.as_bytes()));
    match hash.scheme {
        HashScheme::Bcrypt => bcrypt::verify(password, text).unwrap_or(false),
        HashScheme::ShaCrypt => ShaCrypt::default().verify_password(password, text).is_ok(),
        HashScheme::Md5Crypt => md5_crypt::hash_like(text, password).is_some_and(is_stored),
        HashScheme::Sha1 => is_stored(format!("{{SHA}}{}", STANDARD.encode(Sha1::digest(password)))),
    }
}
