//! The protobuf bodies that Go clients send for built-in kinds, turned into JSON.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use serde::{Serialize, Serializer, ser};
use serde_json::Value;

use crate::status::{ApiError, Result};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

pub fn to_json(body: &[u8]) -> Result<Value> {
    let body = body.strip_prefix(MAGIC).ok_or_else(|| unreadable("it does not start with \"k8s\\0\""))?;
    let Envelope { type_meta, raw } = Envelope::decode(body).map_err(unreadable)?;
    let TypeMeta { api_version, kind } = type_meta.unwrap_or_default();
    let mut object = match kind.as_str() {
        "Secret" => convert::<Secret>(&raw),
        "ConfigMap" => convert::<ConfigMap>(&raw),
        "Namespace" => convert::<Namespace>(&raw),
        "ServiceAccount" => convert::<ServiceAccount>(&raw),
        "DeleteOptions" => convert::<DeleteOptions>(&raw),
        _ => Err(ApiError::unsupported_media_type(format!(
            "cannot read the kind {kind:?} as protobuf; send JSON, or add \
             `--dry-run=client -o yaml | kubectl apply -f -`"
        ))),
    }?;
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    Ok(object)
}

fn convert<T: Message + Default + Serialize>(raw: &[u8]) -> Result<Value> {
    serde_json::to_value(T::decode(raw).map_err(unreadable)?).map_err(unreadable)
}

fn unreadable(why: impl std::fmt::Display) -> ApiError {
    ApiError::bad_request(format!("the request body is not valid protobuf: {why}"))
}

#[derive(Message)]
struct Envelope {
    #[prost(message, tag = 1)]
    type_meta: Option<TypeMeta>,
    #[prost(bytes = "vec", tag = 2)]
    raw: Vec<u8>,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = 1)]
    api_version: String,
    #[prost(string, tag = 2)]
    kind: String,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Secret {
    #[prost(message, required, tag = 1)]
    metadata: ObjectMeta,
    #[prost(btree_map = "string, bytes", tag = 2)]
    #[serde(serialize_with = "in_base64")]
    data: BTreeMap<String, Vec<u8>>,
    #[prost(string, tag = 3)]
    r#type: String,
    #[prost(btree_map = "string, string", tag = 4)]
    string_data: BTreeMap<String, String>,
    #[prost(bool, optional, tag = 5)]
    immutable: Option<bool>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ConfigMap {
    #[prost(message, required, tag = 1)]
    metadata: ObjectMeta,
    #[prost(btree_map = "string, string", tag = 2)]
    data: BTreeMap<String, String>,
    #[prost(btree_map = "string, bytes", tag = 3)]
    #[serde(serialize_with = "in_base64")]
    binary_data: BTreeMap<String, Vec<u8>>,
    #[prost(bool, optional, tag = 4)]
    immutable: Option<bool>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ServiceAccount {
    #[prost(message, required, tag = 1)]
    metadata: ObjectMeta,
    #[prost(message, repeated, tag = 3)]
    image_pull_secrets: Vec<LocalReference>,
}

#[derive(Message, Serialize)]
struct LocalReference {
    #[prost(string, tag = 1)]
    name: String,
}

/// Its spec and status are the server's.
#[derive(Message, Serialize)]
struct Namespace {
    #[prost(message, required, tag = 1)]
    metadata: ObjectMeta,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    #[prost(message, tag = 2)]
    preconditions: Option<Preconditions>,
    #[prost(bool, optional, tag = 3)]
    orphan_dependents: Option<bool>,
    #[prost(string, optional, tag = 4)]
    propagation_policy: Option<String>,
    #[prost(string, repeated, tag = 5)]
    dry_run: Vec<String>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preconditions {
    #[prost(string, optional, tag = 1)]
    uid: Option<String>,
    #[prost(string, optional, tag = 2)]
    resource_version: Option<String>,
}

/// Without the generation and the times, which no client can set.
#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectMeta {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    generate_name: String,
    #[prost(string, tag = 3)]
    namespace: String,
    #[prost(string, tag = 5)]
    uid: String,
    #[prost(string, tag = 6)]
    resource_version: String,
    #[prost(btree_map = "string, string", tag = 11)]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = 12)]
    annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = 13)]
    owner_references: Vec<OwnerReference>,
    #[prost(string, repeated, tag = 14)]
    finalizers: Vec<String>,
    /// An empty list in JSON would clear the records.
    #[prost(message, repeated, tag = 17)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    managed_fields: Vec<ManagedFieldsEntry>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(string, tag = 3)]
    name: String,
    #[prost(string, tag = 4)]
    uid: String,
    #[prost(string, tag = 5)]
    api_version: String,
    #[prost(bool, optional, tag = 6)]
    controller: Option<bool>,
    #[prost(bool, optional, tag = 7)]
    block_owner_deletion: Option<bool>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ManagedFieldsEntry {
    #[prost(string, tag = 1)]
    manager: String,
    #[prost(string, tag = 2)]
    operation: String,
    #[prost(string, tag = 3)]
    api_version: String,
    #[prost(message, tag = 4)]
    time: Option<Time>,
    #[prost(string, tag = 6)]
    fields_type: String,
    #[prost(message, tag = 7)]
    #[serde(skip_serializing_if = "Option::is_none")]
    fields_v1: Option<EmbeddedJson>,
    #[prost(string, tag = 8)]
    subresource: String,
}

#[derive(Message)]
struct Time {
    #[prost(int64, optional, tag = 1)]
    seconds: Option<i64>,
}

#[derive(Message)]
struct EmbeddedJson {
    #[prost(bytes = "vec", tag = 1)]
    raw: Vec<u8>,
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = self.seconds.map(jiff::Timestamp::from_second).transpose();
        time.map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl Serialize for EmbeddedJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_slice::<Value>(&self.raw).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

fn in_base64<S: Serializer>(map: &BTreeMap<String, Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(map.iter().map(|(key, bytes)| (key, STANDARD.encode(bytes))))
}
