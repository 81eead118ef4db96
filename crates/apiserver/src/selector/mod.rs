//! Which objects a list, a watch or a collection's deletion is about.

mod fields;
mod labels;
#[cfg(any(test, fuzzing))]
pub mod properties;

use serde_json::Value;

use crate::object::{Key, read_stored};
use crate::registry::Resource;
use crate::status::{ApiError, Result};

pub struct Selector {
    pub resource: String,
    /// `None` selects in every namespace.
    pub namespace: Option<String>,
    labels: Vec<labels::Requirement>,
    fields: Vec<fields::Requirement>,
}

impl Selector {
    pub fn parse(resource: &Resource, namespace: Option<String>, labels: &str, fields: &str) -> Result<Self> {
        let refuse = |parameter: &str, text: &str, why: String| {
            ApiError::bad_request(format!("cannot use {parameter} {text:?}: {why}"))
        };
        Ok(Self {
            resource: resource.kind.resource_name(),
            namespace,
            labels: labels::parse(labels).map_err(|why| refuse("labelSelector", labels, why))?,
            fields: fields::parse(fields, resource.selectable_fields)
                .map_err(|why| refuse("fieldSelector", fields, why))?,
        })
    }

    /// Whether the key alone leaves a match possible.
    pub fn covers(&self, key: &Key) -> bool {
        key.resource == self.resource
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
            && self.fields.iter().all(|field| field.allows_key(key))
    }

    pub fn matches(&self, key: &Key, body: &[u8]) -> Result<bool> {
        if !self.covers(key) {
            return Ok(false);
        }
        if self.labels.is_empty() && self.fields.iter().all(fields::Requirement::is_about_key) {
            return Ok(true);
        }
        let object: Value = read_stored(body)?;
        Ok(self.labels.iter().all(|label| label.matches(&object["metadata"]["labels"]))
            && self.fields.iter().all(|field| field.matches(&object)))
    }
}
