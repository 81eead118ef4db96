//! What a Route or a DomainMapping asks of the gateway, and the conditions that say what came of it.

use super::Object;
use crate::access::{
    ACCESS_ENFORCED, CERTIFICATE_PROVISIONED, CertificateSource, Exposure, Rules, Standing, Tls,
};
use crate::knative::Settings;
use crate::knative::names::{HTTP_PROTOCOL, NO_CERTIFICATE};
use crate::knative::status::{Report, State};
use crate::status::{Reason, Truth, Verdict};

/// Upstream's reason for a certificate that is the user's affair.
const PROVIDED: &str = "CertificateExternallyProvided";
const NOT_ENABLED: &str = "TLSNotEnabled";

/// `secret` has the certificate, and `referent` is the Route whose traffic a mapping takes.
pub(super) fn of(
    object: &Object,
    secret: Option<String>,
    referent: Option<&Object>,
    settings: &Settings,
) -> Exposure {
    let rules = rules_of(object);
    let said = |keys: [&str; 2], value: &str| {
        keys.iter().any(|key| object.annotation(key).eq_ignore_ascii_case(value))
    };
    let is_required = secret.is_some();
    let source = match secret {
        Some(name) => CertificateSource::Secret(name),
        None if rules.wants_acme => CertificateSource::Acme(None),
        None if said(NO_CERTIFICATE, "true") => CertificateSource::Declined,
        None if settings.external_domain_tls => CertificateSource::Acme(None),
        None => CertificateSource::Unnamed,
    };
    let ends_in_front = settings.default_external_scheme == "https"
        && (settings.place.is_cluster() || settings.https_port.is_none());
    let redirects = if said(HTTP_PROTOCOL, "enabled") {
        Some(false)
    } else if said(HTTP_PROTOCOL, "redirected") || settings.redirects_http {
        Some(true)
    } else {
        // Upstream's own setting leaves plain HTTP as it is.
        (!rules.wants_acme && settings.own_domain.is_none()).then_some(false)
    };
    Exposure {
        rules,
        referent: referent.map(|route| (route.metadata.name.clone(), rules_of(route))),
        tls: Tls { source, redirects, ends_in_front, is_required, host: None },
    }
}

/// Admission refuses `hearth/visibility: private` here, but an object may have been stored unjudged.
fn rules_of(object: &Object) -> Rules {
    let rules = Rules::of(&object.head());
    let unhidden =
        || "hearth/visibility hides nothing here; remove it, and use the label cluster-local".to_owned();
    Rules { fault: rules.fault.clone().or_else(|| rules.is_private.then(unhidden)), ..rules }
}

pub(super) fn url(host: &str, standing: &Standing, settings: &Settings) -> String {
    let is_in_front = settings.default_external_scheme == "https" && settings.place.is_cluster();
    standing.https_url(host).filter(|_| !is_in_front).unwrap_or_else(|| settings.public_url(host))
}

pub(super) fn state(verdict: &Verdict) -> State {
    State::new(verdict.status, format!("{:?}", verdict.reason), &verdict.message)
}

/// A certificate that hearth orders has no say in `Ready`, since its host is served meanwhile.
pub(super) fn add_conditions(report: &mut Report, tls: &Tls, standing: &Standing) {
    let certificate = match (&standing.certificate, tls.is_required) {
        (_, true) if tls.ends_in_front => {
            State::new(Truth::True, PROVIDED, "TLS ends in front of the gateway.")
        }
        (Some(it), true) if it.status == Truth::True => State::new(Truth::True, PROVIDED, &it.message),
        (Some(it), true) if it.reason == Reason::NoHttps => State::failed(
            "TLSNotAvailable",
            format!(
                "The host is not served, since {}. If TLS ends in front of the gateway, set \
                 default-external-scheme to https in config-network.",
                it.message
            ),
        ),
        (Some(it), _) => state(it),
        (None, true) => State::unknown("CertificateNotReady", "The mapping does not hold its host."),
        (None, false) => State::new(Truth::True, NOT_ENABLED, "No certificate is named or ordered."),
    };
    let has_a_say = tls.is_required || certificate.is_true();
    let conditions = if has_a_say { &mut report.dependents } else { &mut report.informational };
    conditions.push((CERTIFICATE_PROVISIONED, certificate));
    report.informational.extend(standing.enforced().map(|it| (ACCESS_ENFORCED, state(&it))));
}

/// Those of its Route that a Service repeats.
pub(super) fn repeated(route: &Object) -> Vec<(&'static str, State)> {
    let telling =
        |kind| Some((kind, route.status.condition(kind).filter(|it| it.reason != NOT_ENABLED)?.clone()));
    [ACCESS_ENFORCED, CERTIFICATE_PROVISIONED].into_iter().filter_map(telling).collect()
}
