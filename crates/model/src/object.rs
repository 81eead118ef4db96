use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Names the object that something in the model came from. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectRef {
    /// `<plural>.<group>`, which keeps two dialects' objects of one name apart.
    pub resource: Arc<str>,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl ObjectRef {
    pub fn new(resource: &str, namespace: &str, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }

    /// `<resource>/<namespace>/<name>`.
    pub fn in_full(&self) -> String {
        format!("{}/{self}", self.resource)
    }

    /// Whether that is what [`Self::in_full`] gives.
    pub fn is_named(&self, in_full: &[u8]) -> bool {
        let parts = [&self.resource, &self.namespace, &self.name].map(|part| part.as_bytes());
        in_full.split(|byte| *byte == b'/').eq(parts)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
