//! Moves the traffic of a latest Revision to its successor step by step.
//!
//! The share at any moment follows from the time at which the rollout began, so that a plan can be made
//! any number of times, before and after a restart.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::traffic::Entry;
use super::{Object, Scene};
use crate::duration;
use crate::knative::REVISIONS;
use crate::knative::names::{ROLLOUT_DURATION, items};
use crate::status::whole_second;

/// The note that holds `REVISION=TIME` for each rollout under way.
pub(super) const BEGUN: &str = "hearth/rollouts";

#[derive(Default)]
pub(super) struct Stage {
    pub entries: Vec<Entry>,
    /// `None` unless a rollout is under way.
    pub next_step: Option<Timestamp>,
    pub begun: String,
}

/// The traffic for now, on the way from the Route's stored traffic to `goals`.
pub(super) fn stage(scene: Scene, route: &Object, goals: Vec<Entry>) -> Stage {
    let duration =
        duration::parse(route.annotation(ROLLOUT_DURATION)).unwrap_or(scene.settings.rollout_duration);
    // One that has failed is not worth leaving slowly.
    let configuration_of = |entry: &Entry| {
        scene
            .objects
            .get(&route.neighbour(REVISIONS, &entry.revision_name))
            .filter(|it| it.is_ready())?
            .configuration()
    };
    let (stored, mut stage, mut begun) = (Entry::stored(route), Stage::default(), BTreeMap::new());
    for goal in goals {
        let is_predecessor = |it: &&Entry| {
            it.latest_revision
                && it.tag == goal.tag
                && it.percent > 0
                && it.revision_name != goal.revision_name
                && configuration_of(it) == configuration_of(&goal)
        };
        let older: Vec<_> = stored.iter().filter(is_predecessor).cloned().collect();
        let start = start_of(route, &goal.revision_name).unwrap_or_else(|| whole_second(scene.now));
        let is_gradual = goal.latest_revision && !older.is_empty() && !duration.is_zero();
        match step(goal.percent, duration, start, scene.now).filter(|_| is_gradual) {
            Some((share, until)) => {
                begun.insert(goal.revision_name.clone(), start);
                stage.next_step = stage.next_step.into_iter().chain([until]).min();
                stage.entries.extend(sharing(older, goal.percent - share));
                stage.entries.push(Entry { percent: share, ..goal });
            }
            None => stage.entries.push(goal),
        }
    }
    stage.begun = Vec::from_iter(begun.iter().map(|(name, start)| format!("{name}={start}"))).join(",");
    stage
}

fn start_of(route: &Object, revision: &str) -> Option<Timestamp> {
    items(route.note(BEGUN)).find_map(|it| it.strip_prefix(revision)?.strip_prefix('=')?.parse().ok())
}

/// The new Revision's share and the time until which it holds, or `None` once it has all of `total`.
fn step(total: u32, duration: Duration, start: Timestamp, now: Timestamp) -> Option<(u32, Timestamp)> {
    /// What the first step, of 1 %, counts for. The others take no less.
    const FIRST: Duration = Duration::from_secs(1);
    let to_move = total.checked_sub(1).filter(|points| *points > 0)?;
    let rest = duration.saturating_sub(FIRST).max(FIRST);
    let steps = u32::try_from(rest.as_secs()).map_or(to_move, |seconds| seconds.min(to_move));
    let (size, interval) = ((2 * to_move + steps) / (2 * steps), rest / steps);
    let elapsed = Duration::try_from(now.duration_since(start)).unwrap_or_default().saturating_sub(FIRST);
    let taken =
        u32::try_from(elapsed.as_nanos() / interval.as_nanos()).ok().filter(|taken| *taken < steps)?;
    let until = start.checked_add(FIRST + interval * (taken + 1)).ok()?;
    Some((1 + size * taken, until)).filter(|(share, _)| *share < total)
}

/// The most recent of the older Revisions gives up its traffic first.
fn sharing(mut older: Vec<Entry>, mut left: u32) -> Vec<Entry> {
    let last = older.len().saturating_sub(1);
    for (index, entry) in older.iter_mut().enumerate() {
        entry.percent = if index == last { left } else { entry.percent.min(left) };
        left -= entry.percent;
    }
    older.retain(|entry| entry.percent > 0);
    older
}
