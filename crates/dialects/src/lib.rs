//! The APIs that hearth serves: what each accepts, how its objects become the model, and how what
//! happened becomes its status. Everything here is a pure function of JSON objects.

pub mod access;
mod archive;
mod columns;
pub mod conflicts;
pub mod declared;
pub mod events;
mod fields;
pub mod fission;
pub mod knative;
pub mod kubeless;
pub mod kubernetes;
pub mod merging;
mod place;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod review;
pub mod routes;
mod shape;
pub mod status;
#[cfg(test)]
mod testing;
pub mod verdicts;

use std::sync::LazyLock;

pub use archive::Archive;
pub use columns::Column;
pub use events::EventSource;
use hearth_model::{Findings, KindInfo, Language, cron, duration};
pub use place::{Cluster, Place};
pub use review::Reading;
use serde_json::Value;

/// Every kind of every dialect.
pub fn kinds() -> &'static [KindInfo] {
    static KINDS: LazyLock<Vec<KindInfo>> =
        LazyLock::new(|| [&fission::KINDS[..], &knative::KINDS, &kubeless::KINDS].concat());
    &KINDS
}

/// From an admitted object, the status that was sent with it and the stored object, the status to store.
pub type StatusOnWrite = fn(&Value, &Value, Option<&Value>) -> Option<Value>;

/// For a kind whose status a write to the object itself can change.
pub fn status_on_write(kind: &KindInfo) -> Option<StatusOnWrite> {
    match (kind.group, kind.kind) {
        (fission::GROUP, "Package") => Some(fission::package_status::on_write),
        _ => None,
    }
}

/// For a kind whose objects may be larger than others on one machine.
pub fn max_bytes(kind: &KindInfo) -> Option<usize> {
    // The Serverless plugin puts a whole service into each Function.
    ((kind.group, kind.kind) == (kubeless::GROUP, "Function")).then_some(8 << 20)
}

/// Judges an object that is about to be stored in place of `old`. Keys get their proper letter case
/// and unknown fields are removed; only Knative fills in defaults. Kinds of no dialect pass untouched.
pub fn admit(
    kind: &KindInfo,
    object: &mut Value,
    old: Option<&Value>,
    languages: &[Language],
    place: &Place,
) -> Findings {
    match kind.group {
        fission::GROUP => fission::admit(kind, object, old, languages, Reading::Api, place),
        knative::GROUP => knative::admit(kind, object, old, &knative::Settings::at(place, []), None),
        kubeless::GROUP => kubeless::admit(kind, object, &kubeless::Settings::at(place, None), languages),
        _ => Findings::default(),
    }
}

/// The same for a manifest, which a client judges before it has asked a server.
pub fn admit_manifest(
    kind: &KindInfo,
    object: &mut Value,
    languages: &[Language],
    reading: Reading,
    settings: &knative::Settings,
) -> Findings {
    match kind.group {
        fission::GROUP => fission::admit(kind, object, None, languages, reading, &settings.place),
        knative::GROUP => knative::admit_manifest(kind, object, settings),
        kubeless::GROUP => admit(kind, object, None, languages, &settings.place),
        "" if kind.plural == kubernetes::CONFIG_MAPS => knative::Settings::judge_at(&settings.place, object),
        _ => Findings::default(),
    }
}
