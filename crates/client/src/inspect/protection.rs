//! What `describe` shows of a route's access rules and certificate. It reads no Secret.

use hearth_dialects::access::{CERTIFICATE_PROVISIONED, Rules};
use hearth_dialects::{Place, kubeless};
use serde::Serialize;
use serde_json::Value;

use crate::object::{items, text};

#[derive(Debug, Serialize)]
pub struct Protection {
    /// A phrase for each rule. With none, anyone may call.
    pub access: Vec<String>,
    /// How it stands, if one is named or ordered.
    pub certificate: Option<String>,
}

impl Protection {
    /// Empty for an open route without TLS.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let access = self.access.iter().map(|rule| format!("access: {rule}"));
        access.chain(self.certificate.iter().map(|standing| format!("TLS: {standing}")))
    }

    /// Of an HTTPTrigger, a Service or a DomainMapping.
    pub(crate) fn of(object: &Value, place: &Place) -> Self {
        // Kubeless has its own fields for a password.
        let trigger =
            crate::kubeless::is_its(object).then(|| kubeless::read_trigger(&mut object.clone(), place));
        let rules = trigger.and_then(Result::ok).map_or_else(|| Rules::of(object), |it| it.rules().clone());
        let is_telling =
            |it: &&Value| it["type"] == CERTIFICATE_PROVISIONED && it["reason"] != "TLSNotEnabled";
        let certificate = items(object, "/status/conditions").iter().find(is_telling);
        Self { access: rules.describe(), certificate: certificate.map(|it| text(it, "/message").to_owned()) }
    }
}
