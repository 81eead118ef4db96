//! Versions as commands show them, alike for all dialects. No value of a variable or a Secret is here.

use serde::Serialize;

use crate::object::Key;
use crate::{Error, Result};

/// Names the version on trial, and is the tag of a Service's.
pub const CANARY: &str = "canary";

/// Scripts read this as the JSON of `hearth history`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub name: String,
    pub namespace: String,
    pub dialect: &'static str,
    pub can_split: bool,
    /// Why what was last asked for is not what serves.
    pub note: Option<String>,
    pub canary: Option<CanaryReport>,
    /// The newest first.
    pub versions: Vec<Version>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Version {
    /// A number, `canary`, or the name of another function on the same route.
    pub id: String,
    /// Knative's name for it.
    pub revision: Option<String>,
    pub created: String,
    pub percent: u32,
    pub current: bool,
    pub code: String,
    /// What sets it apart from the one before.
    pub change: String,
    pub tags: Vec<Tag>,
    /// Why it cannot be given requests.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tag {
    pub name: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CanaryReport {
    pub state: CanaryState,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CanaryState {
    /// Its share grows while it does well.
    Running,
    /// Its share stays until somebody changes it.
    Held,
    Promoting,
    /// It gets no requests, and stays for its log.
    Failed,
    /// Something keeps it from moving.
    Blocked,
}

impl History {
    pub(super) fn new(key: &Key, versions: Vec<Version>) -> Self {
        let (name, namespace, dialect) = (key.name.clone(), key.namespace.clone(), key.dialect());
        Self { name, namespace, dialect, can_split: true, note: None, canary: None, versions }
    }

    /// By its id, its Revision's name or a tag, or as `current` or `latest`.
    pub(super) fn find(&self, key: &Key, word: &str) -> Result<&Version> {
        let is_named =
            |it: &&Version| it.id == word || it.revision.as_deref() == Some(word) || it.has_tag(word);
        let found = self.versions.iter().find(is_named).or_else(|| match word {
            "current" => self.versions.iter().find(|it| it.current),
            "latest" => self.versions.first(),
            _ => None,
        });
        found.ok_or_else(|| {
            let ids = Vec::from_iter(self.versions.iter().map(|it| it.id.as_str()));
            let what = if word == CANARY { word.to_owned() } else { format!("version {word:?}") };
            let (message, name) = (format!("{key} has no {what}"), key.arguments());
            match ids.is_empty() {
                true => {
                    Error::input(message, format!("none has served yet; `hearth describe {name}` says why"))
                }
                false => {
                    Error::input(message, format!("it has {}; see `hearth history {name}`", ids.join(", ")))
                }
            }
        })
    }
}

impl Version {
    pub(super) fn has_tag(&self, name: &str) -> bool {
        self.tags.iter().any(|tag| tag.name == name)
    }

    pub fn is_canary(&self) -> bool {
        self.id == CANARY || self.has_tag(CANARY)
    }

    pub(super) fn require_usable(&self, key: &Key) -> Result<()> {
        let Some(problem) = &self.problem else { return Ok(()) };
        Err(Error::input(
            format!("version {} of {key} cannot be given requests: {problem}", self.id),
            format!("choose another from `hearth history {}`, or deploy again", key.arguments()),
        ))
    }
}

impl CanaryReport {
    pub(super) fn new(state: CanaryState, message: impl Into<String>) -> Self {
        Self { state, message: message.into() }
    }

    pub(super) fn held(key: &Key) -> Self {
        let name = key.arguments();
        let message = format!(
            "it keeps its share until `hearth traffic {name} canary=PERCENT`, `hearth traffic {name} --promote` \
             or `hearth rollback {name}`"
        );
        Self::new(CanaryState::Held, message)
    }

    /// Fails unless it will come to an end by itself.
    pub(super) fn require_motion(&self, key: &Key) -> Result<()> {
        let (verb, hint) = match self.state {
            CanaryState::Running | CanaryState::Promoting => return Ok(()),
            CanaryState::Held => ("is held", None),
            CanaryState::Blocked => {
                ("is blocked", Some(format!("`hearth rollback {}` ends it", key.arguments())))
            }
            CanaryState::Failed => {
                let canary = super::canary::key_of(key).arguments();
                ("has failed", Some(format!("`hearth logs {canary}` shows what it printed")))
            }
        };
        Err(Error::NotReady { causes: vec![format!("the canary of {key} {verb}: {}", self.message)], hint })
    }
}

pub(super) fn short_image(image: &str) -> String {
    image
        .split_once("@sha256:")
        .map_or_else(|| image.to_owned(), |(name, digest)| format!("{name} {digest:.12}"))
}

pub(super) fn nothing_earlier(key: &Key) -> Error {
    Error::input(
        format!("{key} has no earlier version to go back to"),
        format!("`hearth history {}` shows those that are kept; name one with --to", key.arguments()),
    )
}
