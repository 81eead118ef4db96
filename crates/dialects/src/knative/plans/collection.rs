//! Which of a Configuration's unused Revisions are deleted.

use std::time::Duration;

use jiff::Timestamp;

use super::Object;
use super::routing_state::RESERVE;
use crate::knative::Collection;
use crate::knative::names::{NO_COLLECTION, ROUTING_STATE, ROUTING_STATE_MODIFIED};

/// Those to delete now, and the time at which the answer may be another.
pub(super) fn expired<'a>(
    revisions: impl Iterator<Item = &'a Object>,
    rules: &Collection,
    now: Timestamp,
) -> (Vec<&'a Object>, Option<Timestamp>) {
    let is_unused = |it: &&Object| {
        it.label(ROUTING_STATE) == RESERVE && !it.annotation(NO_COLLECTION).eq_ignore_ascii_case("true")
    };
    let mut kept: Vec<_> = revisions.filter(is_unused).collect();
    kept.sort_by_cached_key(|it| (last_active(it), it.metadata.created, it.name()));

    let is_stale = |it: &mut &Object| stale_at(it, rules).is_some_and(|time| time <= now);
    let spare = kept.len().saturating_sub(rules.min_non_active_revisions);
    let mut expired: Vec<_> = kept.extract_if(.., is_stale).take(spare).collect();
    let excess = rules.max_non_active_revisions.map_or(0, |most| kept.len().saturating_sub(most));
    expired.extend(kept.drain(..excess));

    let next = kept.iter().filter_map(|it| stale_at(it, rules)).min();
    (expired, next.filter(|_| kept.len() > rules.min_non_active_revisions))
}

fn created(revision: &Object) -> Timestamp {
    Timestamp::from_second(revision.metadata.created).unwrap_or_default()
}

fn last_active(revision: &Object) -> Timestamp {
    revision.annotation(ROUTING_STATE_MODIFIED).parse().unwrap_or_else(|_| created(revision))
}

/// `None` if both ages are disabled.
fn stale_at(revision: &Object, rules: &Collection) -> Option<Timestamp> {
    let end =
        |start: Timestamp, age: Option<Duration>| Some(start.checked_add(age?).unwrap_or(Timestamp::MAX));
    end(created(revision), rules.retain_since_create_time)
        .max(end(last_active(revision), rules.retain_since_last_active_time))
}
