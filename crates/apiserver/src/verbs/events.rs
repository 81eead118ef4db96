//! The lines of a watch's stream.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use crate::object::{Key, Object};
use crate::registry::Resource;
use crate::selector::Selector;
use crate::status::{ApiError, Result};
use crate::store::Change;
use crate::table::Form;

/// What one watch looks at, and how it is shown.
#[derive(Clone)]
pub struct Events {
    pub resource: Arc<Resource>,
    pub selector: Arc<Selector>,
    pub form: Form,
}

impl Events {
    pub fn existing(&self, items: Vec<(Key, Bytes)>) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for (_, body) in items {
            lines.extend(line("ADDED", &self.form.object(&self.resource.kind, body)?));
        }
        Ok(lines)
    }

    /// To a watch, entering its selector is being added, and leaving it is being deleted.
    pub fn changes(&self, changes: &[Arc<Change>]) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for change in changes {
            let before = self.selected(&change.key, change.before.as_ref())?;
            let after = self.selected(&change.key, change.after.as_ref())?;
            let (event, body) = match (before, after) {
                (None, None) => continue,
                (None, Some(after)) => ("ADDED", after),
                (Some(_), Some(after)) => ("MODIFIED", after),
                (Some(before), None) => ("DELETED", at_revision(&before, change.revision)?),
            };
            lines.extend(line(event, &self.form.object(&self.resource.kind, body)?));
        }
        Ok(lines)
    }

    pub fn bookmark(&self, revision: u64, ends_initial_events: bool) -> Vec<u8> {
        let mut metadata = json!({"resourceVersion": revision.to_string()});
        if ends_initial_events {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        line("BOOKMARK", self.form.stub(&self.resource.kind, metadata).to_string().as_bytes())
    }

    fn selected(&self, key: &Key, body: Option<&Bytes>) -> Result<Option<Bytes>> {
        let Some(body) = body else { return Ok(None) };
        Ok(self.selector.matches(key, body)?.then(|| body.clone()))
    }
}

pub fn error(error: &ApiError) -> Vec<u8> {
    line("ERROR", error.to_status().to_string().as_bytes())
}

fn at_revision(body: &[u8], revision: u64) -> Result<Bytes> {
    let mut object = Object::from_stored(body)?;
    object.metadata.resource_version = revision.to_string();
    object.to_bytes()
}

fn line(event: &str, object: &[u8]) -> Vec<u8> {
    [br#"{"type":""#, event.as_bytes(), br#"","object":"#, object, b"}\n"].concat()
}
