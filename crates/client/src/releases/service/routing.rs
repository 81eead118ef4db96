//! The `spec.traffic` that commands write. They mark it, so that the next deploy can tell it from a manifest's,
//! which it must leave alone.

use serde_json::{Value, json};

use crate::object::{annotation, items, patched, text};
use crate::releases::history::CANARY;
use crate::releases::shares::ALL;
use crate::service::status::newest_revision;

/// The shares as a command wrote them.
const PINNED_ANNOTATION: &str = "hearth/pinned-traffic";
/// The Revisions that a rollback has left or that were only canaries, which no rollback goes to unasked.
const WITHDRAWN_ANNOTATION: &str = "hearth/withdrawn-revisions";
const MAX_WITHDRAWN: usize = 20;

/// By the names of Revisions.
#[derive(Debug, Default)]
pub struct Routing {
    pub shares: Vec<(String, u32)>,
    pub canary: Option<String>,
    pub withdrawn: Vec<String>,
    /// Names even the newest Revision, so that a newer one gets nothing.
    pub is_pinned: bool,
}

impl Routing {
    pub fn all_to(revision: &str) -> Self {
        Self { shares: vec![(revision.to_owned(), ALL)], ..Self::default() }
    }

    /// Other tags stay, with no share.
    pub fn onto(&self, service: Value) -> Value {
        let newest = newest_revision(&service).map(|key| key.name).filter(|_| !self.is_pinned);
        let target = |(revision, percent): &(String, u32)| {
            let tag = (self.canary.as_ref() == Some(revision)).then_some(CANARY);
            let own =
                json!({"revisionName": revision, "latestRevision": false, "percent": percent, "tag": tag});
            (*percent > 0 || tag.is_some()).then(|| patched(json!({}), &own))
        };
        let mut traffic = Vec::from_iter(self.shares.iter().filter_map(target));
        let follows_latest =
            matches!(&traffic[..], [only] if only["revisionName"].as_str() == newest.as_deref());
        if follows_latest {
            traffic = vec![json!({"latestRevision": true, "percent": ALL})];
        }
        let tagged =
            items(&service, "/spec/traffic").iter().filter(|it| !["", CANARY].contains(&text(it, "/tag")));
        traffic.extend(tagged.map(|target| patched(target.clone(), &json!({"percent": 0}))));

        let is_serving = |name: &&str| self.shares.iter().any(|(it, percent)| it == name && *percent > 0);
        let earlier = withdrawn(&service).filter(|name| self.withdrawn.iter().all(|it| it != name));
        let mut gone = Vec::from_iter(self.withdrawn.iter().map(String::as_str).chain(earlier));
        gone.retain(|name| !is_serving(name));
        gone.truncate(MAX_WITHDRAWN);
        let annotations = json!({
            PINNED_ANNOTATION: (!follows_latest).then(|| summary(&traffic)),
            WITHDRAWN_ANNOTATION: (!gone.is_empty()).then(|| gone.join(",")),
        });
        patched(service, &json!({"metadata": {"annotations": annotations}, "spec": {"traffic": traffic}}))
    }
}

pub fn is_pinned_by_command(service: &Value) -> bool {
    annotation(service, PINNED_ANNOTATION) == Some(&summary(items(service, "/spec/traffic")))
}

pub fn follows_latest(service: &Value) -> bool {
    items(service, "/spec/traffic").iter().any(|it| it["latestRevision"] == true && percent(it) > 0)
}

pub fn withdrawn(service: &Value) -> impl Iterator<Item = &str> {
    annotation(service, WITHDRAWN_ANNOTATION).into_iter().flat_map(|names| names.split(','))
}

pub fn share(service: &Value, revision: &str) -> u32 {
    targets(service, revision).map(percent).sum()
}

/// Those in force.
pub fn targets<'a>(service: &'a Value, revision: &'a str) -> impl Iterator<Item = &'a Value> {
    items(service, "/status/traffic").iter().filter(move |target| target["revisionName"] == revision)
}

pub fn canary(service: &Value) -> Option<&str> {
    let target = items(service, "/status/traffic").iter().find(|target| target["tag"] == CANARY)?;
    Some(text(target, "/revisionName")).filter(|name| share(service, name) < ALL)
}

/// The Revision that has most requests, apart from a canary.
pub fn stable(service: &Value) -> Option<&str> {
    let names = items(service, "/status/traffic").iter().map(|target| text(target, "/revisionName"));
    names.filter(|name| Some(*name) != canary(service)).max_by_key(|name| share(service, name))
}

fn percent(target: &Value) -> u32 {
    target["percent"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or_default()
}

fn summary(traffic: &[Value]) -> String {
    let shares = traffic.iter().filter(|target| percent(target) > 0);
    Vec::from_iter(shares.map(|it| format!("{}={}", text(it, "/revisionName"), percent(it)))).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_stay_and_only_a_command_s_own_traffic_counts_as_pinned() {
        let tagged = json!({"tag": "preview", "latestRevision": true, "percent": ALL});
        let live = json!({"spec": {"traffic": [tagged]}, "status": {"latestCreatedRevisionName": "s-2"}});
        let back = Routing { withdrawn: vec!["s-2".into()], ..Routing::all_to("s-1") }.onto(live);
        assert_eq!(back["spec"]["traffic"][1], patched(tagged, &json!({"percent": 0})));
        assert!(is_pinned_by_command(&back) && !follows_latest(&back) && withdrawn(&back).eq(["s-2"]));

        let edited =
            patched(back.clone(), &json!({"spec": {"traffic": [{"revisionName": "s-2", "percent": ALL}]}}));
        assert!(!is_pinned_by_command(&edited));
        let forward = Routing::all_to("s-2").onto(back);
        assert!(follows_latest(&forward) && forward["metadata"]["annotations"] == json!({}));
    }
}
