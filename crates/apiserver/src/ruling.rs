//! Words a hook's verdict as this server would, for a webhook to pass on to a cluster's.

use serde_json::Value;

use crate::kind::{Kind, Verdict};
use crate::rules::FieldValidation;

pub struct Ruling {
    pub warnings: Vec<String>,
    /// A Status, if the object is refused.
    pub refusal: Option<Value>,
}

/// `field_validation` is as the client wrote it.
pub fn rule(kind: &Kind, name: &str, verdict: Verdict, field_validation: &str) -> Ruling {
    let validation = match field_validation {
        "Strict" => FieldValidation::Strict,
        "Ignore" => FieldValidation::Ignore,
        _ => FieldValidation::Warn,
    };
    match validation.enforce(kind, name, verdict) {
        Ok(warnings) => Ruling { warnings, refusal: None },
        Err(error) => Ruling { refusal: Some(error.to_status()), warnings: error.warnings },
    }
}
