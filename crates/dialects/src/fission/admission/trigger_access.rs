//! Who may call an HTTPTrigger, and its certificate.

use serde_json::{Value, json};

use crate::access::{self, CertificateSource, Exposure, Tls};
use crate::fission::kinds::trigger::TriggerSpec;
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

const SECRET: &str = "spec.ingressconfig.tls";

pub(super) fn check_access(
    object: &Value,
    spec: &TriggerSpec,
    has_host: bool,
    review: &mut Review,
) -> Exposure {
    let (rules, ingress) = (access::check(object, &[], review), &spec.ingressconfig);
    for (field, given) in [("ingressconfig", ingress), ("routeConfig", &spec.route_config)] {
        let path = format!("spec.{field}.annotations");
        access::refuse_misplaced(&json!(given.annotations), &path, "in metadata.annotations", review);
    }
    let public = [
        ("spec.host", has_host),
        ("spec.createingress", spec.createingress),
        (SECRET, ingress.secret().is_some()),
    ];
    rules.check_private_trigger(&public, review);
    let source = match ingress.secret() {
        Some(secret) => {
            if !is_dns_subdomain(secret) {
                review.refuse(SECRET, "must be the name of a Secret");
            }
            rules.refuse_acme_beside(SECRET, review);
            CertificateSource::Secret(secret.to_owned())
        }
        None if rules.wants_acme => CertificateSource::Acme(None),
        None => CertificateSource::Unnamed,
    };
    let is_cluster = review.place.is_cluster();
    let redirects =
        ingress.annotations.iter().filter_map(|(key, value)| access::ssl_redirect(key, value)).max();
    // `fission route create --ingressrule HOST=PATH` names the host only there.
    let host = Some(ingress.host.to_ascii_lowercase()).filter(|host| !has_host && is_dns_subdomain(host));
    let tls = Tls {
        host: host.filter(|_| !is_cluster && source != CertificateSource::Unnamed),
        source,
        redirects: if is_cluster { Some(false) } else { redirects },
        ends_in_front: is_cluster && spec.createingress,
        is_required: false,
    };
    Exposure { rules, referent: None, tls }
}
