//! What commands need to know of the build of a Package or a Kubeless Function.

use hearth_dialects::fission::package_status::{self, BUILD_STATUS};
use hearth_dialects::status::{Condition, Reason, Status};
use serde_json::{Value, json};

use crate::kubeless;
use crate::object::patched;

/// Writing one that has failed tries it again: the cause may have been elsewhere, and be gone.
pub fn retrying(object: Value, live: Option<&Value>) -> Value {
    match live.filter(|live| live["status"][BUILD_STATUS] == "failed") {
        Some(_) => patched(object, &json!({"status": {BUILD_STATUS: "pending"}})),
        None => object,
    }
}

/// What to send to `/status` after such a write. Only the embedded server heeds the status in the write
/// itself, and only a Package's.
pub fn retried(sent: &Value, live: &Value, stored: &Value, on_cluster: bool) -> Option<Value> {
    if sent["status"][BUILD_STATUS] != "pending" || live["status"][BUILD_STATUS] != "failed" {
        return None;
    }
    let status = match kubeless::is_its(stored) {
        true => {
            (stored["spec"] == live["spec"]).then(|| json!({BUILD_STATUS: "pending", "conditions": null}))
        }
        false => on_cluster.then(|| package_status::on_write(stored, &sent["status"], Some(live)))?,
    };
    Some(patched(stored.clone(), &json!({ "status": status? })))
}

/// A Function's verdict with such a reason repeats its Package's, which can change by itself.
pub fn is_about_package(verdict: &Condition) -> bool {
    let reasons = [Reason::BuildPending, Reason::BuildRunning, Reason::FetchFailed, Reason::ArchiveUnusable];
    has_failed(verdict) || reasons.iter().any(|reason| verdict.reason == format!("{reason:?}"))
}

pub fn has_failed(verdict: &Condition) -> bool {
    verdict.reason == format!("{:?}", Reason::BuildFailed)
}

/// The last thing that a running build has printed.
pub fn latest_line(package: &Value) -> Option<String> {
    let status = Some(Status::of(package)).filter(package_status::says_running)?;
    let lines = package_status::log(&status).lines().map(str::trim);
    lines.rev().find(|line| !line.is_empty() && !line.starts_with("hearth: ")).map(str::to_owned)
}
