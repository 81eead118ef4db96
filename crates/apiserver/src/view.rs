//! The forms in which objects are shown: whole, or their metadata alone.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kind::Kind;
use crate::object::read_stored;
use crate::status::{ApiError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Whole,
    Metadata,
}

impl View {
    /// The first form in an `Accept` header that is served.
    pub fn negotiate(accept: &str) -> Result<Self> {
        if accept.trim().is_empty() {
            return Ok(Self::Whole);
        }
        accept.split(',').find_map(Self::of_media_range).ok_or_else(|| ApiError::not_acceptable(accept))
    }

    pub fn of_media_range(range: &str) -> Option<Self> {
        let mut parts = range.split(';').map(str::trim);
        if !matches!(parts.next()?, "application/json" | "application/*" | "*/*") {
            return None;
        }
        match parts.find_map(|parameter| parameter.strip_prefix("as=")) {
            None => Some(Self::Whole),
            Some("PartialObjectMetadata" | "PartialObjectMetadataList") => Some(Self::Metadata),
            Some(_) => None,
        }
    }

    pub fn object(self, body: Bytes) -> Result<Bytes> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Value,
        }
        match self {
            Self::Whole => Ok(body),
            Self::Metadata => Ok(partial(read_stored::<Head>(&body)?.metadata).to_string().into()),
        }
    }

    /// An object with no content, as in a bookmark.
    pub fn stub(self, kind: &Kind, metadata: Value) -> Value {
        match self {
            Self::Whole => json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata}),
            Self::Metadata => partial(metadata),
        }
    }

    /// Joins stored bodies without parsing them.
    pub fn list(self, kind: &Kind, metadata: Value, items: impl Iterator<Item = Bytes>) -> Result<Bytes> {
        let head = self.stub(kind, metadata);
        let list_kind = Value::from(format!("{}List", head["kind"].as_str().unwrap_or_default()));
        let (api_version, metadata) = (&head["apiVersion"], &head["metadata"]);
        let mut list =
            format!(r#"{{"apiVersion":{api_version},"kind":{list_kind},"metadata":{metadata},"items":["#)
                .into_bytes();
        for (index, item) in items.enumerate() {
            if index > 0 {
                list.push(b',');
            }
            list.extend_from_slice(&self.object(item)?);
        }
        list.extend_from_slice(b"]}");
        Ok(list.into())
    }
}

pub fn partial(metadata: Value) -> Value {
    json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": metadata})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_that_are_not_served_fall_through_to_the_next() {
        let table = "application/json;as=Table;v=v1;g=meta.k8s.io";
        assert_eq!(View::negotiate(&format!("{table},application/json")).unwrap(), View::Whole);
        assert_eq!(View::negotiate("application/vnd.kubernetes.protobuf, */*").unwrap(), View::Whole);
        assert_eq!(View::negotiate(table).unwrap_err().code, 406);
    }
}
