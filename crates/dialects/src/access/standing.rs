//! How an object's routes stand once they are published, and what its status says of that.

use serde_json::Value;

use super::written;
use crate::conflicts::Loss;
use crate::status::{READY, Reason, Report, Truth, Verdict};

/// Is there while the object has access annotations. Its message repeats those that are in force.
pub const ACCESS_ENFORCED: &str = "AccessEnforced";
pub const CERTIFICATE_PROVISIONED: &str = "CertificateProvisioned";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Of the routes that are not in force.
    pub losses: Vec<Loss>,
    /// The object's [`written`] rules.
    pub rules: String,
    /// Why callers are refused who were meant to be admitted.
    pub closure: Option<Verdict>,
    /// Of the host that is worst off. `None` if no certificate is named or wanted.
    pub certificate: Option<Verdict>,
    /// The hosts for which the gateway has a certificate, and its HTTPS port.
    pub secure_hosts: Vec<String>,
    pub https_port: u16,
}

impl Standing {
    pub fn of(exposure: &super::Exposure) -> Self {
        Self { rules: exposure.rules.written.clone(), ..Self::default() }
    }

    /// `None` unless the gateway serves the host over HTTPS.
    pub fn https_url(&self, host: &str) -> Option<String> {
        let port = if self.https_port == 443 { String::new() } else { format!(":{}", self.https_port) };
        self.secure_hosts.iter().any(|it| it == host).then(|| format!("https://{host}{port}"))
    }

    /// Why a trigger's route is not in force, or is closed.
    pub fn hindrance(&self) -> Option<Verdict> {
        self.losses.first().map(|loss| &loss.verdict).or(self.closure.as_ref()).cloned()
    }

    pub(crate) fn enforced(&self) -> Option<Verdict> {
        (!self.rules.is_empty()).then(|| Verdict::new(Reason::RulesInForce, &self.rules))
    }

    /// A trigger whose certificate fails is still served, so that is only a remark in `Ready`.
    pub fn add_to(&self, report: &mut Report) {
        let failure = self.certificate.as_ref().filter(|it| it.status == Truth::False);
        let ready =
            report.conditions.iter_mut().find(|(kind, it)| *kind == READY && it.status == Truth::True);
        if let Some(((_, ready), failure)) = ready.zip(failure) {
            *ready = Verdict::new(ready.reason, format!("{}; TLS: {}", ready.message, failure.message));
        }
        report.conditions.extend(self.enforced().map(|it| (ACCESS_ENFORCED, it)));
        report.conditions.extend(self.certificate.clone().map(|it| (CERTIFICATE_PROVISIONED, it)));
    }
}

/// Whether the status of an object of any dialect speaks of other access annotations than it has now.
pub fn is_outdated(object: &Value) -> bool {
    let conditions = || object["status"]["conditions"].as_array().into_iter().flatten();
    let find = |kind: &str| conditions().find(|it| it["type"] == kind);
    let rules = Standing { rules: written(object), ..Standing::default() };
    match (find(ACCESS_ENFORCED), rules.enforced()) {
        (Some(stored), present) => present.is_none_or(|it| stored["message"] != it.message),
        // One that has failed may have no route to enforce them on.
        (None, present) => present.is_some() && find(READY).is_some_and(|it| it["status"] == "True"),
    }
}
