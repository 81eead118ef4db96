//! A certificate and its key, as a Secret holds them.

use hearth_dialects::kubernetes::Config;
use jiff::Timestamp;
use rustls::client::verify_server_name;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;

const CHAIN: &str = "tls.crt";
const KEY: &str = "tls.key";
/// Clients refuse a handshake that is much larger.
const MAX_CHAIN_BYTES: usize = 64 << 10;

pub struct Pair {
    pub chain: String,
    pub key: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// The leaf's DNS names.
    pub names: Vec<String>,
    leaf: CertificateDer<'static>,
}

impl Pair {
    /// The error follows the Secret's name in a sentence, and quotes nothing of it.
    pub fn of(secret: &Config) -> Result<Self, String> {
        let text = |name: &str| {
            let value = secret.value(name).map(String::from_utf8_lossy).ok_or_else(|| {
                format!("has no {name}; make it with `kubectl create secret tls NAME --cert FILE --key FILE`")
            });
            value.map(String::from)
        };
        Self::parse(text(CHAIN)?, text(KEY)?)
    }

    pub fn parse(chain: String, key: String) -> Result<Self, String> {
        if chain.len() > MAX_CHAIN_BYTES {
            return Err(format!("has over {} KiB in {CHAIN}; leave out the roots", MAX_CHAIN_BYTES >> 10));
        }
        let no_chain = || format!("has no X.509 v3 certificate in PEM in {CHAIN}");
        let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
        let all = all.map_err(|_| no_chain())?;
        let leaf = all.first().ok_or_else(no_chain)?.clone();
        ParsedCertificate::try_from(&leaf).map_err(|_| no_chain())?;
        let private = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| format!("has no private key in PEM, without a passphrase, in {KEY}"))?;
        CertifiedKey::from_der(all, private, &default_provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                format!("has a key that does not match the first certificate in {CHAIN}")
            }
            _ => format!("has in {KEY} no RSA key of 2048 bits or more, nor an ECDSA or Ed25519 key"),
        })?;
        let (_, fields) = x509_parser::parse_x509_certificate(&leaf).map_err(|_| no_chain())?;
        let [not_before, not_after] = [fields.validity().not_before, fields.validity().not_after]
            .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
        let alternatives = fields.subject_alternative_name().ok().flatten();
        let names =
            alternatives.iter().flat_map(|it| &it.value.general_names).filter_map(|name| match name {
                GeneralName::DNSName(name) => Some((*name).to_owned()),
                _ => None,
            });
        Ok(Self { names: names.collect(), chain, key, not_before, not_after, leaf })
    }

    /// By a client's rules, in which a wildcard stands for one label.
    pub fn covers(&self, host: &str) -> bool {
        let both = ParsedCertificate::try_from(&self.leaf).ok().zip(ServerName::try_from(host).ok());
        both.is_some_and(|(leaf, name)| verify_server_name(&leaf, &name).is_ok())
    }
}
