//! ServiceAccounts. They are kept for their `imagePullSecrets`, and are nobody's identity.

use serde_json::Value;

use super::shape::Shape::{Any, Boolean, List, Struct, Text};
use super::shape::{Fields, conform};
use crate::kind::{FieldIssue, Verdict};

const ACCOUNT: Fields = &[
    ("imagePullSecrets", List(&Struct(&[("name", Text)]))),
    ("secrets", List(&Any)),
    ("automountServiceAccountToken", Boolean),
];

pub fn admit(account: &mut Value, _old: Option<&Value>) -> Verdict {
    let mut verdict = conform(account, ACCOUNT);
    let has_secrets = account["secrets"].as_array().is_some_and(|secrets| !secrets.is_empty());
    let wants_token = account["automountServiceAccountToken"] == true;
    for (field, is_set) in [("secrets", has_secrets), ("automountServiceAccountToken", wants_token)] {
        if is_set {
            verdict
                .warnings
                .push(FieldIssue::new(field, "has no effect: instances get no Kubernetes API token"));
        }
    }
    verdict
}
