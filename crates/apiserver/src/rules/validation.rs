//! Turns a verdict into a refusal or warnings, as strictly as the request asks.

use crate::kind::{FieldIssue, Kind, Verdict};
use crate::status::{ApiError, Result};

/// What an unknown field leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldValidation {
    Strict,
    /// The fault is then the patch's, which is a 422. On that code `kubectl edit` reopens the editor.
    StrictInPatch,
    #[default]
    Warn,
    Ignore,
}

impl FieldValidation {
    pub fn in_patch(self) -> Self {
        if self == Self::Strict { Self::StrictInPatch } else { self }
    }

    /// The warnings for an accepted object.
    pub fn enforce(self, kind: &Kind, name: &str, verdict: Verdict) -> Result<Vec<String>> {
        let unknown: Vec<String> = verdict.unknown_fields.iter().map(describe_unknown).collect();
        let refusal = || format!("strict decoding error: {}", unknown.join(", "));
        let mut warnings = match self {
            Self::Strict if !unknown.is_empty() => {
                return Err(ApiError::bad_request(format!("{} {name:?}: {}", kind.kind, refusal())));
            }
            Self::StrictInPatch if !unknown.is_empty() => {
                return Err(ApiError::invalid(kind, name, &[FieldIssue::new("patch", refusal())]));
            }
            Self::Strict | Self::StrictInPatch | Self::Ignore => Vec::new(),
            Self::Warn => unknown,
        };
        warnings.extend(verdict.warnings.iter().map(ToString::to_string));
        if verdict.errors.is_empty() {
            return Ok(warnings);
        }
        let mut refusal = ApiError::refused(kind, name, &verdict.errors);
        refusal.warnings = warnings;
        Err(refusal)
    }
}

/// Kubernetes' wording, which clients match on, then whatever the hook has to add.
fn describe_unknown(issue: &FieldIssue) -> String {
    let hint = issue.message.trim_start_matches("unknown field").trim_start_matches([';', ':', ',', ' ']);
    match hint {
        "" => format!("unknown field {:?}", issue.field),
        hint => format!("unknown field {:?}: {hint}", issue.field),
    }
}
