//! What a pod's files and variables can say about the pod itself.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::Container;
use super::volume::{Fact, ResourceSelector, Token};
use crate::kubernetes::variables::EnvVar;

const FIELDS: &str =
    "metadata.name, metadata.namespace, metadata.uid, metadata.labels or metadata.annotations";
const VARIABLE_FIELDS: &str = "metadata.name, metadata.namespace, metadata.uid, metadata.labels['KEY'], \
    metadata.annotations['KEY'], spec.serviceAccountName, spec.nodeName, status.podIP or status.hostIP";
const RESOURCES: [&str; 6] = [
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];

/// All the instances of a workload are alike, so these are the same for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PodFacts {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub service_account: String,
}

impl PodFacts {
    pub(super) fn file<'a>(&self, fact: &Fact, containers: impl Iterator<Item = &'a Container>) -> String {
        let field = fact.field_ref.as_ref().and_then(|selector| self.field(&selector.field_path));
        field.or_else(|| amount(fact.resource_field_ref.as_ref()?, None, containers)).unwrap_or_default()
    }

    /// `None` unless the variable, which is `owner`'s, asks about the pod.
    pub(super) fn variable<'a>(
        &self,
        variable: &EnvVar,
        owner: &Container,
        containers: impl Iterator<Item = &'a Container>,
    ) -> Option<EnvVar> {
        let value = match variable.resource_selector() {
            Some(selector) => amount(selector, Some(&owner.name), containers),
            None => self.variable_field(variable.field_path()?),
        };
        Some(EnvVar::literal(&variable.name, &value.unwrap_or_default()))
    }

    /// An instance has no address but its loopback, which is also where it finds the ports of the host.
    fn variable_field(&self, path: &str) -> Option<String> {
        match path {
            "spec.serviceAccountName" => Some(self.service_account.clone()),
            "spec.nodeName" => Some("localhost".to_owned()),
            "status.podIP" | "status.podIPs" | "status.hostIP" | "status.hostIPs" => {
                Some("127.0.0.1".to_owned())
            }
            "metadata.labels" | "metadata.annotations" => None,
            _ => self.field(path),
        }
    }

    /// It has the form of a JWT, for programs that insist on one, but no key has signed it.
    pub(super) fn token(&self, token: &Token) -> String {
        let subject = format!("system:serviceaccount:{}:{}", self.namespace, self.service_account);
        let audience = if token.audience.is_empty() { "hearth" } else { &token.audience };
        let header = json!({"alg": "RS256", "kid": "unsigned"}).to_string();
        let claims = json!({"iss": "hearth", "sub": subject, "aud": [audience]}).to_string();
        [&header, &claims, "this token grants nothing"].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it)).join(".")
    }

    fn field(&self, path: &str) -> Option<String> {
        let (path, key) = match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
            Some((path, key)) => (path, Some(key)),
            None => (path, None),
        };
        let map = match (path, key) {
            ("metadata.name", None) => return Some(self.name.clone()),
            ("metadata.namespace", None) => return Some(self.namespace.clone()),
            ("metadata.uid", None) => return Some(self.uid.clone()),
            ("metadata.labels", _) => &self.labels,
            ("metadata.annotations", _) => &self.annotations,
            _ => return None,
        };
        let line = |(key, value): (&String, &String)| format!("{key}={}", Value::from(value.as_str()));
        Some(match key {
            Some(key) => map.get(key).cloned().unwrap_or_default(),
            None => Vec::from_iter(map.iter().map(line)).join("\n"),
        })
    }
}

/// Rounded up. A request that is not set is 0, and a limit that is not set is `None`.
fn amount<'a>(
    of: &ResourceSelector,
    owner: Option<&str>,
    mut containers: impl Iterator<Item = &'a Container>,
) -> Option<String> {
    let name = owner.filter(|_| of.container_name.is_empty()).unwrap_or(&of.container_name);
    let container = containers.find(|container| container.name == name)?;
    let unset = of.resource.starts_with("requests.").then_some(0);
    let thousandths = container.resources.named(&of.resource).map(|it| it.thousandths).or(unset)?;
    let divisor = of.divisor.map(|it| it.thousandths).filter(|divisor| *divisor > 0).unwrap_or(1000);
    Some(thousandths.div_ceil(divisor).to_string())
}

/// An error is advice.
pub(crate) fn check_field_path(path: &str) -> Result<(), String> {
    PodFacts::default().field(path).map(drop).ok_or_else(|| format!("use {FIELDS}"))
}

pub(crate) fn check_variable_field(path: &str) -> Result<(), String> {
    PodFacts::default().variable_field(path).map(drop).ok_or_else(|| format!("use {VARIABLE_FIELDS}"))
}

pub(crate) fn check_resource(name: &str) -> Result<(), String> {
    RESOURCES.contains(&name).then_some(()).ok_or_else(|| format!("use one of {}", RESOURCES.join(", ")))
}
