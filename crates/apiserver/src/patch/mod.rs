//! The patch formats.

mod json;
mod strategic;

use serde_json::Value;

use crate::registry::Resource;
use crate::status::{ApiError, Result};

pub const MERGE: &str = "application/merge-patch+json";
pub const JSON: &str = "application/json-patch+json";
/// Server-side apply, which needs more than the object and the patch: see `rules::apply`.
pub const APPLY: &str = "application/apply-patch+yaml";
const STRATEGIC: &str = "application/strategic-merge-patch+json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchFormat {
    Merge,
    Json,
    Strategic,
}

impl PatchFormat {
    pub fn of(media_type: &str, resource: &Resource) -> Result<Self> {
        let why = match media_type {
            MERGE => return Ok(Self::Merge),
            JSON => return Ok(Self::Json),
            STRATEGIC if resource.built_in => return Ok(Self::Strategic),
            STRATEGIC => {
                "custom kinds take no strategic merge patch; use `kubectl patch --type merge`".into()
            }
            other => format!("{other:?} is not a patch format; send {MERGE}, {JSON} or {APPLY}"),
        };
        Err(ApiError::unsupported_media_type(why))
    }

    pub fn apply(self, mut target: Value, patch: Value) -> Result<Value> {
        match self {
            Self::Json => json::apply(&mut target, patch)?,
            _ if !patch.is_object() => {
                return Err(ApiError::bad_request("a merge patch must be a JSON object"));
            }
            Self::Merge => json_patch::merge(&mut target, &patch),
            Self::Strategic => target = strategic::merge(target, patch, "")?,
        }
        Ok(target)
    }
}
