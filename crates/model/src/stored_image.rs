//! What is known of an image in the store, and of one on its way there.

use serde::{Deserialize, Serialize};

use crate::{Digest, ImageReference, PullPolicy};

/// How an image asks to be run. `None` and an empty list mean that it does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageConfig {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    /// In the image's order.
    pub env: Vec<(String, String)>,
    pub working_dir: Option<String>,
    pub ports: Vec<ExposedPort>,
    /// The signal's number.
    pub stop_signal: Option<u8>,
}

/// A name is to be looked up in the image's own `/etc/passwd` or `/etc/group`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Account {
    Id(u32),
    Name(String),
}

/// `first` and `last` differ only for a range.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExposedPort {
    pub first: u16,
    pub last: u16,
    /// `tcp`, `udp` or `sctp`.
    pub protocol: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageSummary {
    pub name: ImageReference,
    /// What the name stood for: an index, if the image has several platforms.
    pub digest: Digest,
    /// Unpacked, with the layers that other images share.
    pub bytes: u64,
    /// Diff ids, from the lowest layer up.
    pub layers: Vec<Digest>,
    /// When it was pulled or imported, in RFC 3339.
    pub stored: String,
    /// Whether it came from an archive, and not from a registry.
    pub imported: bool,
    pub config: ImageConfig,
}

/// How far a pull or an import has come. The bytes are those of the layers as they travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageProgress {
    pub layers: usize,
    pub layers_done: usize,
    pub bytes: u64,
    pub bytes_done: u64,
}

/// A line of the operator API's answer to a pull or an import. The last is `Done` or `Failed`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ImageEvent {
    Progress(ImageProgress),
    Warning(String),
    Done(Vec<ImageSummary>),
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PullRequest {
    pub image: ImageReference,
    pub policy: PullPolicy,
    /// Of the Secrets.
    pub namespace: String,
    #[serde(default)]
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PruneRequest {
    pub keep: Vec<ImageReference>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pruned {
    pub images: Vec<ImageReference>,
    pub layers: usize,
    pub bytes: u64,
}
