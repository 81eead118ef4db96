//! A private certificate authority, and the server's certificate under it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SanType,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use serde::{Deserialize, Serialize};

/// Both fields are PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub certificate: String,
    key: String,
}

pub struct ServerIdentity {
    pub certificate: CertificateDer<'static>,
    pub key: PrivatePkcs8KeyDer<'static>,
}

impl Authority {
    pub fn generate() -> Result<Self, rcgen::Error> {
        let key = new_key()?;
        Ok(Self { certificate: authority_params().self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn issue(&self, extra_addresses: &[IpAddr]) -> Result<ServerIdentity, rcgen::Error> {
        let mut params = CertificateParams::new(["localhost".to_owned()])?;
        let loopback = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
        params
            .subject_alt_names
            .extend(loopback.iter().chain(extra_addresses).copied().map(SanType::IpAddress));
        params.distinguished_name.push(DnType::CommonName, "hearth API server");
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let issuer = Issuer::new(authority_params(), KeyPair::from_pem(&self.key)?);
        let certificate = params.signed_by(&key, &issuer)?.der().clone();
        Ok(ServerIdentity { certificate, key: key.serialize_der().into() })
    }
}

/// P-256, whose handshakes are several times quicker than those of rcgen's default.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// The name must never change: stored authorities carry it. rcgen's default validity does not run out.
fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "hearth API authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}
