//! Public keys and certificates in PEM, as JSON Web Keys.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use x509_parser::oid_registry::{OID_EC_P256, OID_NIST_EC_P384, OID_SIG_ED25519};
use x509_parser::pem::Pem;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};
use x509_parser::public_key::PublicKey;

const UNCOMPRESSED: u8 = 4;

pub fn keys_in(document: &[u8]) -> Result<Vec<Value>, String> {
    let key_of = |block: Pem| match block.label.as_str() {
        "PUBLIC KEY" => as_jwk(&SubjectPublicKeyInfo::from_der(&block.contents).ok()?.1),
        "CERTIFICATE" => as_jwk(block.parse_x509().ok()?.public_key()),
        _ => None,
    };
    let keys: Option<_> = Pem::iter_from_buffer(document).map(|block| key_of(block.ok()?)).collect();
    let wanted = "has PEM that is not an RSA, P-256, P-384 or Ed25519 PUBLIC KEY";
    keys.ok_or_else(|| format!("{wanted}; make one with `openssl pkey -pubout`"))
}

fn as_jwk(info: &SubjectPublicKeyInfo) -> Option<Value> {
    let text = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
    if info.algorithm.algorithm == OID_SIG_ED25519 {
        return Some(json!({"kty": "OKP", "crv": "Ed25519", "x": text(&info.subject_public_key.data)}));
    }
    match info.parsed().ok()? {
        PublicKey::RSA(key) => Some(json!({"kty": "RSA", "n": text(key.modulus), "e": text(key.exponent)})),
        PublicKey::EC(point) => {
            let named = info.algorithm.parameters.as_ref()?.as_oid().ok()?;
            let curves = [(OID_EC_P256, "P-256"), (OID_NIST_EC_P384, "P-384")];
            let (_, curve) = curves.into_iter().find(|(oid, _)| *oid == named)?;
            let both = point.data().strip_prefix(&[UNCOMPRESSED])?;
            let (x, y) = both.split_at(both.len() / 2);
            Some(json!({"kty": "EC", "crv": curve, "x": text(x), "y": text(y)}))
        }
        _ => None,
    }
}
