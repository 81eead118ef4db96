//! The installation's certificate authority, and the certificates under it.

use hearth_model::Sensitive;
use hearth_wire::tls::{CONTROLLER_NAME, Identity};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};

use crate::CONTROLLER;
use crate::error::{Error, Result};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const AUTHORITY_DAYS: i32 = 3650;
const LEAF_DAYS: i32 = 90;

/// A certificate, and when to replace it: with a third of its life left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issued {
    pub identity: Identity,
    pub renew_at: Timestamp,
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::new(format!("cannot make a certificate: {error}"))
    }
}

/// A renewed one has its predecessor's name and key, so pods that know only the old one go on trusting.
pub fn authority(predecessor: Option<&Issued>, now: Timestamp) -> Result<Issued> {
    let key = predecessor.map_or_else(new_key, |it| KeyPair::from_pem(&it.identity.key.0))?;
    let mut params = authority_params();
    let renew_at = set_life(&mut params, now, AUTHORITY_DAYS);
    let certificate = params.self_signed(&key)?.pem();
    let key = Sensitive(key.serialize_pem());
    Ok(Issued { identity: Identity { authority: certificate.clone(), certificate, key }, renew_at })
}

/// For the hub and the webhook.
pub fn of_controller(authority: &Issued, namespace: &str, now: Timestamp) -> Result<Issued> {
    let names = [CONTROLLER_NAME.to_owned(), format!("{CONTROLLER}.{namespace}.svc")];
    leaf(authority, &names, ExtendedKeyUsagePurpose::ServerAuth, now)
}

pub fn of_gateways(authority: &Issued, now: Timestamp) -> Result<Issued> {
    leaf(authority, &["gateway.hearth.internal".to_owned()], ExtendedKeyUsagePurpose::ClientAuth, now)
}

/// P-256, whose handshakes are several times quicker than those of rcgen's default.
fn new_key() -> std::result::Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn leaf(
    authority: &Issued,
    names: &[String],
    usage: ExtendedKeyUsagePurpose,
    now: Timestamp,
) -> Result<Issued> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, names.first().map_or("", String::as_str));
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![usage];
    params.use_authority_key_identifier_extension = true;
    let renew_at = set_life(&mut params, now, LEAF_DAYS);
    let issuer = Issuer::new(authority_params(), KeyPair::from_pem(&authority.identity.key.0)?);
    let key = new_key()?;
    let identity = Identity {
        authority: authority.identity.certificate.clone(),
        certificate: params.signed_by(&key, &issuer)?.pem(),
        key: Sensitive(key.serialize_pem()),
    };
    Ok(Issued { identity, renew_at })
}

/// The name must never change: stored authorities carry it.
fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "hearth authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// Begins a day early, for nodes whose clocks are behind. Returns when to renew.
fn set_life(params: &mut CertificateParams, now: Timestamp, days: i32) -> Timestamp {
    let midnight = |days: i32| {
        let date = (now + DAY * days).to_zoned(TimeZone::UTC).date();
        date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    };
    (params.not_before, params.not_after) = (midnight(-1), midnight(days));
    now + DAY * (days * 2 / 3)
}

#[cfg(test)]
mod tests {
    use hearth_wire::tls::{Acceptor, Connector};
    use tokio::net::TcpListener;

    use super::*;

    /// Whether the controller takes the caller for a gateway, if they get as far as that.
    async fn meet(controller: &Issued, trusted: &Issued, caller: Option<&Issued>) -> Option<bool> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let acceptor = Acceptor::of_controller(&controller.identity).unwrap();
        let connector =
            Connector::to_controller(&trusted.identity.authority, caller.map(|it| &it.identity)).unwrap();
        let accept = async { acceptor.accept(listener.accept().await.unwrap().0).await };
        let (accepted, _line) = tokio::join!(accept, connector.connect(listener.local_addr().unwrap()));
        accepted.ok().map(|(_, is_gateway)| is_gateway)
    }

    #[tokio::test]
    async fn those_who_know_the_old_authority_go_on_after_a_renewal() {
        let now = Timestamp::now();
        let old = authority(None, now - DAY * 2500).unwrap();
        assert!(old.renew_at < now);
        let new = authority(Some(&old), now).unwrap();
        let controller = of_controller(&new, "home", now).unwrap();
        assert_eq!(meet(&controller, &old, None).await, Some(false));
        assert_eq!(
            meet(&controller, &old, Some(&of_gateways(&old, now - DAY * 60).unwrap())).await,
            Some(true)
        );
    }

    #[tokio::test]
    async fn a_certificate_that_is_stale_foreign_or_the_controller_s_is_no_gateway_s() {
        let now = Timestamp::now();
        let (own, foreign) = (authority(None, now).unwrap(), authority(None, now).unwrap());
        let controller = of_controller(&own, "home", now).unwrap();
        let (stale, foreign) =
            (of_gateways(&own, now - DAY * 91).unwrap(), of_gateways(&foreign, now).unwrap());
        for caller in [&stale, &foreign, &controller] {
            assert_eq!(meet(&controller, &own, Some(caller)).await, None);
        }
    }
}
