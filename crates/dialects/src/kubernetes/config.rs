use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hearth_model::{ObjectRef, Sensitive};
use serde_json::Value;

use super::CLAIMS;
use crate::status::{Reason, Verdict};

pub const SECRETS: &str = "secrets";
pub const CONFIG_MAPS: &str = "configmaps";

pub type Configs = HashMap<ObjectRef, Config>;

type Entries = BTreeMap<String, Sensitive<Bytes>>;

/// The content of a Secret or a ConfigMap. For a claim it is empty, and says only that there is one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub resource_version: String,
    pub(crate) data: Entries,
    /// A ConfigMap's `binaryData`, which makes files but never variables.
    pub(crate) binary_data: Entries,
}

impl Config {
    pub fn of(resource: &str, object: &Value) -> Self {
        let plain = |text: &str| Some(text.as_bytes().to_vec());
        Self {
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned(),
            data: entries(&object["data"], if resource == SECRETS { decode_base64 } else { plain }),
            binary_data: entries(&object["binaryData"], decode_base64),
        }
    }

    pub fn value(&self, key: &str) -> Option<&[u8]> {
        Some(&self.data.get(key)?.0)
    }

    /// Every key with its content, if each can be the name of a file.
    pub(crate) fn files(
        &self,
        name: &ObjectRef,
    ) -> Result<impl Iterator<Item = (&String, &Sensitive<Bytes>)> + use<'_>, Verdict> {
        let entries = self.data.iter().chain(&self.binary_data);
        let is_unfit = |key: &&String| ["", ".", ".."].contains(&key.as_str()) || key.contains(['/', '\0']);
        match entries.clone().map(|(key, _)| key).find(is_unfit) {
            Some(key) => {
                let message = format!("key {key:?} of {} cannot be a file", Self::title(name));
                Err(Verdict::new(Reason::ReferenceInvalid, message))
            }
            None => Ok(entries),
        }
    }

    /// As written in a sentence: `Secret default/db`.
    pub(crate) fn title(name: &ObjectRef) -> String {
        let kind = match &*name.resource {
            SECRETS => "Secret",
            CLAIMS => "PersistentVolumeClaim",
            _ => "ConfigMap",
        };
        format!("{kind} {name}")
    }

    pub fn find<'a>(configs: &'a Configs, name: &ObjectRef) -> Result<&'a Self, Verdict> {
        let missing =
            || Verdict::new(Reason::ReferenceMissing, format!("{} does not exist", Self::title(name)));
        configs.get(name).ok_or_else(missing)
    }
}

/// Like Go's decoder, skips the line breaks of a YAML block.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

fn entries(map: &Value, decode: fn(&str) -> Option<Vec<u8>>) -> Entries {
    let entry = |(key, value): (&String, &Value)| {
        Some((key.clone(), Sensitive(decode(value.as_str().unwrap_or_default())?.into())))
    };
    map.as_object().into_iter().flatten().filter_map(entry).collect()
}

/// What a log must not show of those among `names` that are Secrets.
pub(crate) fn secret_values(names: Vec<ObjectRef>, configs: &Configs) -> Vec<Sensitive<String>> {
    let secrets = names.iter().filter(|name| &*name.resource == SECRETS).filter_map(|name| configs.get(name));
    let values = secrets.flat_map(|secret| secret.data.values());
    values.filter_map(|value| Some(Sensitive(str::from_utf8(&value.0).ok()?.trim().to_owned()))).collect()
}
