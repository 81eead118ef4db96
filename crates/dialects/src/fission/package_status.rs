//! A Package's status, which clients write to as well: `buildstatus: pending` asks for a build.

use hearth_model::Digest;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Package, read_package};
use crate::shape::Shape::Text;
use crate::shape::{Field, field};
use crate::status::{Input, READY, Reason, Report, Status, Truth, Verdict};
pub use crate::verdicts::{build_failed, building, built, queued};

pub const BUILD_STATUS: &str = "buildstatus";
pub(crate) const BUILD_LOG: &str = "buildlog";
const UPDATED: &str = "lastUpdateTimestamp";
const FETCHED_FROM: &str = "fetchedFrom";
const FETCHED_SUM: &str = "fetchedSum";
const REPLACES: &str = "replaces";
const BUILD_SUCCEEDED: &str = "BuildSucceeded";

pub(super) const FIELDS: &[Field] = &[
    field(BUILD_STATUS, Text),
    field(BUILD_LOG, Text),
    field(UPDATED, Text),
    field(FETCHED_FROM, Text),
    field(FETCHED_SUM, Text),
    field(REPLACES, Text),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// The result of an identical build will do.
    Build,
    /// The last attempt failed. What it fetched may have been corrected since.
    Retry,
    /// Nothing has changed, so the user wants the work itself done again.
    Rebuild,
}

/// What a Package's status carries across a restart. Archives are named by their identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// An archive with no checksum, and the digest that it turned out to have.
    pub fetched: Option<(Digest, Digest)>,
    /// A deployment that the user gave, and that a build is to replace.
    pub replaces: Option<Digest>,
}

impl Notes {
    pub fn of(status: &Status) -> Self {
        let digest = |field| text(status, field).parse().ok();
        Self { fetched: digest(FETCHED_FROM).zip(digest(FETCHED_SUM)), replaces: digest(REPLACES) }
    }
}

/// What a client has asked for, as opposed to a `pending` that only says that a build waits its turn.
pub fn request(status: &Status, generation: i64) -> Option<Request> {
    if text(status, BUILD_STATUS) != "pending" {
        return None;
    }
    match status.condition(BUILD_SUCCEEDED).filter(|it| it.observed_generation == generation) {
        None => Some(Request::Build),
        Some(condition) => match condition.status {
            Truth::True => Some(Request::Rebuild),
            Truth::False => Some(Request::Retry),
            Truth::Unknown => None,
        },
    }
}

pub fn log(status: &Status) -> &str {
    text(status, BUILD_LOG)
}

pub fn says_running(status: &Status) -> bool {
    text(status, BUILD_STATUS) == "running"
}

/// The status that a write to the Package itself leaves, if that is not the stored one.
///
/// A write that calls for a build makes it `pending` at once, so that no client sees the last build's
/// `succeeded` beside the new source. Before 1.25 Fission's CLI asks for a build in such a write too.
pub fn on_write(package: &Value, sent_status: &Value, old: Option<&Value>) -> Option<Value> {
    let stored = old.map_or(&Value::Null, |old| &old["status"]);
    let time = |status: &Value| status[UPDATED].as_str().and_then(|text| text.parse::<Timestamp>().ok());
    // Spec files say `pending` for ever, with the time at which they were made.
    let is_asked = sent_status[BUILD_STATUS] == "pending"
        && (old.is_none() || stored[BUILD_STATUS] == "failed" || time(sent_status) > time(stored));
    let read = |object: &Value| read_package(&mut object.clone()).ok();
    let (new, old) = (read(package)?, old.and_then(read));
    let has_new_deployment = new
        .given_deployment()
        .is_some_and(|given| old.as_ref().is_none_or(|old| old.deployment.as_ref() != Some(given)));
    let value = match new.source {
        None if is_asked && stored[BUILD_STATUS] == "failed" => "pending",
        None => return None,
        Some(_) if is_asked => "pending",
        Some(_) if has_new_deployment => "none",
        Some(_) if old.is_none_or(|old| recipe(&old) != recipe(&new)) => "pending",
        Some(_) => return None,
    };
    let mut status = if stored.is_object() { stored.clone() } else { json!({}) };
    status[BUILD_STATUS] = value.into();
    if let Some(conditions) = status.get_mut("conditions").and_then(Value::as_array_mut) {
        conditions.retain(|condition| condition["type"] != READY);
    }
    Some(status)
}

fn recipe(package: &Package) -> impl PartialEq {
    (&package.source, &package.buildcmd, &package.environment, &package.configmaps)
}

pub fn unrecorded(cause: &str) -> Verdict {
    Verdict::new(Reason::BuildRunning, format!("built, but still trying to write spec.deployment: {cause}"))
}

/// Where a Package stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub ready: Verdict,
    pub needs_build: bool,
    /// `None` keeps the stored log, which is that of the build whose result is in use.
    pub log: Option<String>,
    pub notes: Notes,
}

impl Standing {
    pub fn report(self, stored: &Status, inputs: Vec<Input>, now: Timestamp) -> Report {
        let Self { ready, needs_build, log, notes } = self;
        let (build_status, build) = match ready.status {
            Truth::False => ("failed", ready.clone()),
            _ if !needs_build => ("none", Verdict::new(Reason::NoBuildRequired, "spec.deployment is given")),
            Truth::True => ("succeeded", ready.clone()),
            Truth::Unknown if ready.reason == Reason::BuildRunning => ("running", ready.clone()),
            Truth::Unknown => ("pending", ready.clone()),
        };
        let kept = if text(stored, BUILD_STATUS) == "failed" { "" } else { text(stored, BUILD_LOG) };
        let log = log.unwrap_or_else(|| kept.to_owned());
        let is_news = text(stored, BUILD_STATUS) != build_status || text(stored, BUILD_LOG) != log;
        let updated = Some(text(stored, UPDATED).to_owned()).filter(|time| !is_news && !time.is_empty());
        let digest = |digest: Option<Digest>| digest.map(String::from).unwrap_or_default();
        let fields = [
            (BUILD_STATUS, build_status.to_owned()),
            (BUILD_LOG, log),
            (UPDATED, updated.unwrap_or_else(|| format!("{now:.0}"))),
            (FETCHED_FROM, digest(notes.fetched.map(|(from, _)| from))),
            (FETCHED_SUM, digest(notes.fetched.map(|(_, sum)| sum))),
            (REPLACES, digest(notes.replaces)),
        ];
        let is_needed =
            |(name, value): &(&str, String)| !value.is_empty() || stored.fields.contains_key(*name);
        Report {
            conditions: vec![(READY, ready), (BUILD_SUCCEEDED, build)],
            inputs,
            fields: fields.into_iter().filter(is_needed).map(|(name, value)| (name, value.into())).collect(),
        }
    }
}

pub(crate) fn text<'a>(status: &'a Status, field: &str) -> &'a str {
    status.fields.get(field).and_then(Value::as_str).unwrap_or_default()
}
