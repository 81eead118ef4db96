//! The releases of a Knative Service. Its Revisions all stay ready to run, so only `spec.traffic` changes.

mod handover;
mod routing;

use std::time::Duration;

pub use handover::Handover;
use hearth_dialects::knative::names::CONFIGURATION_GENERATION;
use hearth_dialects::status::Truth;
use routing::Routing;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::history::{nothing_earlier, short_image};
use super::shares::{self, ALL};
use super::{CanaryReport, History, Tag, Version, Work, canary, changes};
use crate::object::{Key, items, text};
use crate::wait::TIME_TO_RECOVER;
use crate::{Error, Result, Server, deploy, service, verdict};

const POLL: Duration = Duration::from_millis(25);

pub struct Service {
    key: Key,
    object: Value,
    /// The newest first.
    revisions: Vec<Value>,
}

impl Service {
    pub async fn read(server: &Server, key: Key, object: Value) -> Result<Self> {
        Ok(Self { revisions: service::revisions(server, &key).await?, key, object })
    }

    pub fn history(&self) -> History {
        let rows =
            self.revisions.iter().enumerate().map(|(index, it)| self.row(it, self.revisions.get(index + 1)));
        let rows = Vec::from_iter(rows);
        let note = rows.first().and_then(|newest| match &newest.problem {
            Some(problem) => Some(format!("its latest change is not serving: {problem}")),
            None if routing::follows_latest(&self.object) || routing::canary(&self.object).is_some() => None,
            None if routing::is_pinned_by_command(&self.object) => {
                Some("requests stay with these versions until the next `hearth deploy`".to_owned())
            }
            None => Some("its spec.traffic names these versions, so a new one gets no requests".to_owned()),
        });
        let canary = routing::canary(&self.object).map(|_| CanaryReport::held(&self.key));
        History { note, canary, ..History::new(&self.key, rows) }
    }

    fn row(&self, revision: &Value, older: Option<&Value>) -> Version {
        let (name, id) =
            (text(revision, "/metadata/name"), service::label(revision, CONFIGURATION_GENERATION));
        let tag = |target: &Value| {
            Some(Tag {
                name: target["tag"].as_str()?.to_owned(),
                url: target["url"].as_str().map(str::to_owned),
            })
        };
        let verdict = Some(verdict::unchecked(revision)).filter(|it| it.status != Truth::True);
        Version {
            id: id.to_owned(),
            revision: Some(name.to_owned()),
            created: text(revision, "/metadata/creationTimestamp").to_owned(),
            percent: routing::share(&self.object, name),
            current: routing::stable(&self.object) == Some(name),
            code: short_image(image(revision)),
            change: match older {
                Some(older) => change(older, revision),
                None => if id == "1" { "created" } else { "" }.to_owned(),
            },
            tags: routing::targets(&self.object, name).filter_map(tag).collect(),
            problem: verdict.map(|it| it.message.lines().next().unwrap_or_default().to_owned()),
        }
    }

    pub async fn roll_back(&self, work: Work<'_>, to: Option<&str>) -> Result<()> {
        let (key, history) = (&self.key, self.history());
        let target = match to {
            Some(word) => history.find(key, word)?,
            None => self.previous(&history.versions).ok_or_else(|| nothing_earlier(key))?,
        };
        target.require_usable(key)?;
        let newer = history.versions.iter().take_while(|it| it.id != target.id);
        let left = newer.filter(|it| it.percent > 0 || it.is_canary());
        let routing = Routing { withdrawn: left.map(name_of).collect(), ..Routing::all_to(&name_of(target)) };
        route(work, key, &routing).await?;
        work.progress.note(&format!(
            "{key} rolled back to version {} (Revision {})",
            target.id,
            name_of(target)
        ));
        Ok(())
    }

    fn previous<'a>(&self, rows: &'a [Version]) -> Option<&'a Version> {
        let current = rows.iter().position(|it| it.current)?;
        let has_failed = routing::follows_latest(&self.object) && rows.first()?.problem.is_some();
        if has_failed || routing::canary(&self.object).is_some() {
            return rows.get(current);
        }
        if rows.iter().filter(|it| it.percent > 0).count() > 1 {
            return rows.iter().rfind(|it| it.percent > 0);
        }
        let was_withdrawn = |row: &Version| routing::withdrawn(&self.object).any(|name| name == name_of(row));
        rows.iter().skip(current + 1).find(|it| it.problem.is_none() && !was_withdrawn(it))
    }

    pub async fn split(&self, work: Work<'_>, named: &[(String, u32)]) -> Result<()> {
        let history = self.history();
        let shares = shares::complete(&history, &self.key, named)?;
        let tried = history.versions.iter().find(|it| it.is_canary());
        let stays = |row: &&Version| shares.iter().any(|(it, percent)| it.id == row.id && *percent < ALL);
        let routing = Routing {
            shares: shares.iter().map(|(row, percent)| (name_of(row), *percent)).collect(),
            canary: tried.filter(stays).map(name_of),
            withdrawn: Vec::from_iter(tried.map(name_of)),
            is_pinned: false,
        };
        route(work, &self.key, &routing).await
    }
}

/// Returns once requests follow it. The Service itself is not Ready while its newest Revision is broken.
async fn route(work: Work<'_>, key: &Key, routing: &Routing) -> Result<()> {
    let Work { server, timeout, progress } = work;
    let written = canary::change(server, key, |live| routing.onto(live)).await?;
    deploy::warn(key, &written, progress);
    let (generation, started) = (written.object["metadata"]["generation"].as_u64(), Instant::now());
    loop {
        let Some(live) = server.api.get(key).await? else {
            return Err(Error::input(format!("{key} was deleted in the meantime"), "deploy it again"));
        };
        let is_seen = live["status"]["observedGeneration"].as_u64() >= generation;
        let routed =
            items(&live, "/status/conditions").iter().find(|it| is_seen && it["type"] == "RoutesReady");
        let routed = routed.unwrap_or(&Value::Null);
        let cause = format!("{key}: {}", routed["message"].as_str().unwrap_or("its Route has yet to follow"));
        match text(routed, "/status") {
            "True" => return Ok(()),
            _ if routed["reason"] == "RolloutInProgress" => return Ok(()),
            "False" if started.elapsed() >= TIME_TO_RECOVER => {
                return Err(Error::NotReady { causes: vec![cause], hint: None });
            }
            _ if started.elapsed() >= timeout => {
                return Err(Error::Timeout { timeout, pending: vec![cause] });
            }
            _ => sleep(POLL.max(started.elapsed() / 20)).await,
        }
    }
}

fn name_of(row: &Version) -> String {
    row.revision.clone().unwrap_or_default()
}

/// By its digest, if that is known.
fn image(revision: &Value) -> &str {
    let names = ["/status/containerStatuses/0/imageDigest", "/spec/containers/0/image"];
    names.into_iter().map(|pointer| text(revision, pointer)).find(|name| !name.is_empty()).unwrap_or_default()
}

fn change(older: &Value, revision: &Value) -> String {
    let mut changes = Vec::from_iter((image(older) != image(revision)).then(|| "image".to_owned()));
    changes.extend(changes::between(&older["spec"], &revision["spec"]));
    if changes.is_empty() { "labels or annotations".to_owned() } else { changes.join(", ") }
}
