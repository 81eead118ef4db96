//! What is wrong with routes, their access rules and their certificates, for `doctor` and `list`.

use hearth_dialects::kubernetes::is_dns_subdomain;
use hearth_dialects::status::Truth;
use http::StatusCode;
use serde_json::Value;

use crate::object::{Key, SECRET, items, kinds, text};
use crate::{Result, Server, routes, verdict};

#[derive(Debug)]
pub struct Trouble {
    /// `route`, `access` or `certificate`.
    pub subject: &'static str,
    pub message: String,
    pub remedy: &'static str,
    /// It follows from how the server was started, as is usual on a laptop.
    pub is_minor: bool,
}

const CLOSED: &str = "the route refuses ";
const FAILED_ORDER: &str =
    "point the host's DNS records at this machine and open port 80; it is tried again by itself";

/// Of all namespaces, or of `own` for one who may see no more.
pub async fn troubles(server: &Server, own: &str) -> Result<Vec<Trouble>> {
    let mut all = Vec::from_iter(of_domain(server).await);
    for kind in kinds().filter(|kind| !kind.group.is_empty() && routes::KINDS.contains(&kind.kind)) {
        for namespace in [None, Some(own)] {
            let objects = match server.api.list(kind, namespace).await {
                Err(error)
                    if [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND]
                        .iter()
                        .any(|it| error.has_status(*it)) =>
                {
                    continue;
                }
                objects => objects?,
            };
            // A Service speaks for its Route.
            let is_own =
                |it: &&Value| kind.kind != "Route" || items(it, "/metadata/ownerReferences").is_empty();
            all.extend(objects.iter().filter(is_own).flat_map(|it| of(&Key::of(kind, it), it)));
            break;
        }
    }
    Ok(all)
}

/// No object's status speaks for the certificate of `--domain`.
async fn of_domain(server: &Server) -> Option<Trouble> {
    let domain = server.domain.as_ref()?;
    // One that is too long for a name is kept under its hash.
    let name = Some(format!("acme-{domain}")).filter(|name| is_dns_subdomain(name))?;
    let secret = server.api.get(&Key::new(SECRET, "hearth-system", &name)).await.ok()?;
    secret.is_none().then(|| Trouble {
        subject: "certificate",
        message: format!("{domain} has no certificate yet; the server's log says why"),
        remedy: FAILED_ORDER,
        is_minor: false,
    })
}

/// For `list`.
pub(crate) fn messages(key: &Key, object: &Value) -> impl Iterator<Item = String> + use<> {
    of(key, object).into_iter().filter(|it| !it.is_minor).map(|it| it.message)
}

/// The condition, if a rule cannot be used. The route is in force even so, and answers 401.
pub(crate) fn of_access(object: &Value) -> Option<&Value> {
    // The same reasons stand for other references too, such as a function or a certificate.
    let is_it = |it: &&Value| {
        it["type"] == "Ready" && routes::truth(it) == Truth::False && text(it, "/message").contains(CLOSED)
    };
    items(object, "/status/conditions").iter().find(is_it)
}

fn of(key: &Key, object: &Value) -> Vec<Trouble> {
    let trouble = |subject, message: &str, remedy| Trouble {
        subject,
        message: format!("{key}: {message}"),
        remedy,
        is_minor: false,
    };
    if routes::has_lost(object) {
        let remedy = "give it another path or host, or delete one of the two";
        return vec![trouble("route", &verdict::unchecked(object).message, remedy)];
    }
    let access = of_access(object).map(|condition| {
        let remedy = match text(condition, "/reason") {
            "ReferenceMissing" | "ReferenceInvalid" => {
                "make or mend that Secret with `hearth secret set`, or correct the annotation"
            }
            "FetchFailed" => "check that this server can fetch the URL in hearth/jwt-keys",
            _ => "correct its hearth/ annotations",
        };
        trouble("access", text(condition, "/message"), remedy)
    });
    let is_faulty = |it: &&Value| routes::truth(it) == Truth::False || it["reason"] == "RenewalFailed";
    let certificate = routes::certificate(object).filter(is_faulty).map(|condition| {
        let (remedy, is_minor) = match text(condition, "/reason") {
            routes::ORDER_FAILED | "RenewalFailed" => (FAILED_ORDER, false),
            "NoIssuer" => ("start the server with --domain or --acme-email, or name a Secret", true),
            "NoHttps" | "TLSNotAvailable" => ("start the server with --https-listen or --domain", true),
            "OwnDomain" => ("name no Secret for the server's own domain", false),
            "NoHost" | "HostClaimed" => ("give it a host that no other namespace holds", false),
            _ => ("put a valid certificate for the host, and its own key, in that Secret", false),
        };
        Trouble { is_minor, ..trouble("certificate", text(condition, "/message"), remedy) }
    });
    access.into_iter().chain(certificate).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::HTTP_TRIGGER;
    use crate::verdict::tests::judged;

    #[test]
    fn each_fault_has_its_subject_and_a_sound_route_has_none() {
        let key = Key::new(HTTP_TRIGGER, "default", "t");
        let subjects = |object: Value| Vec::from_iter(of(&key, &object).iter().map(|it| it.subject));
        let with = |kind: &str, status: &str, reason: &str| json!({"status": {"conditions": [{"type": kind, "status": status, "reason": reason, "message": CLOSED}]}});
        assert_eq!(subjects(judged(&key, "False", "RouteConflict", json!([]))), ["route"]);
        assert_eq!(subjects(with("Ready", "False", "ReferenceMissing")), ["access"]);
        assert_eq!(subjects(with("CertificateProvisioned", "False", "OrderFailed")), ["certificate"]);
        assert_eq!(subjects(with("CertificateProvisioned", "True", "RenewalFailed")), ["certificate"]);
        assert!(subjects(with("CertificateProvisioned", "Unknown", "Ordering")).is_empty());
    }
}
