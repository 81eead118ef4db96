//! A stored object: typed metadata around content that the server does not interpret.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::ownership::Records;
use crate::status::{ApiError, Result};

pub const NAMESPACES: &str = "namespaces";
pub const DEFAULT_NAMESPACE: &str = "default";

/// Where an object is stored. The namespace is empty for kinds that have none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of_namespace(name: &str) -> Self {
        Self { resource: NAMESPACES.into(), namespace: String::new(), name: name.into() }
    }

    pub fn is_namespace(&self) -> bool {
        self.resource == NAMESPACES
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    #[serde(flatten)]
    pub content: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub generate_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub creation_timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_grace_period_seconds: Option<i64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Never empty when stored. From a client, `None` keeps the stored records and an empty list clears them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_fields: Option<Records>,
    /// Reported and emptied before the object is stored.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Object {
    /// Reads what a client or a hook made.
    pub fn from_value(mut value: Value) -> Result<Self> {
        if let Some(metadata) = value.get_mut("metadata") {
            settle_nulls(metadata);
            settle_blank_record(metadata);
        }
        serde_path_to_error::deserialize(value)
            .map_err(|error| ApiError::bad_request(format!("cannot read the object: {error}")))
    }

    pub fn from_stored(body: &[u8]) -> Result<Self> {
        read_stored(body)
    }

    pub fn to_value(&self) -> Result<Value> {
        serde_json::to_value(self).map_err(ApiError::internal)
    }

    pub fn to_bytes(&self) -> Result<Bytes> {
        // A boxed slice has no spare capacity, which the history's byte count would miss.
        Ok(serde_json::to_vec(self).map_err(ApiError::internal)?.into_boxed_slice().into())
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == name)
    }

    pub fn set_status(&mut self, status: Option<&Value>) {
        match status.filter(|status| !status.is_null()) {
            Some(status) => self.content.insert("status".into(), status.clone()),
            None => self.content.remove("status"),
        };
    }
}

pub fn read_stored<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::internal(format_args!("a stored object is damaged ({error}); restore the database"))
    })
}

pub fn parse_json(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body)
        .map_err(|error| ApiError::bad_request(format!("the request body is not valid JSON: {error}")))
}

/// How many levels of objects and arrays a value has.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// `managedFields: [{}]` is how clients that cannot send an empty list clear the records.
fn settle_blank_record(metadata: &mut Value) {
    if let Some(Value::Array(records)) = metadata.get_mut("managedFields")
        && let [Value::Object(only)] = records.as_slice()
        && only.values().all(|value| value.is_null() || value == "")
    {
        records.clear();
    }
}

/// Reads nulls as Go does: a null field is unset, and a null label or annotation is empty.
fn settle_nulls(metadata: &mut Value) {
    let Some(fields) = metadata.as_object_mut() else { return };
    fields.retain(|_, value| !value.is_null());
    for name in ["labels", "annotations"] {
        let Some(Value::Object(entries)) = fields.get_mut(name) else { continue };
        entries.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
}
