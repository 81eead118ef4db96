//! The metrics, and what each says of a reading.

use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_dialects::fission;
use hearth_model::{CallKind, ObjectRef, PoolObservation};
use hearth_triggers::TriggerCounts;

use super::reading::{Reading, TargetReading};
use super::text::{Samples, heading};
use crate::builds::BuildCounts;

/// A name, its help, and its samples for one subject.
type Family<T> = (&'static str, &'static str, fn(&T, &mut Samples<'_>));

const TARGETS: &[Family<TargetReading>] = &[
    ("hearth_requests_total", "Requests that have arrived.", |it, out| out.value(it.observation.requests)),
    ("hearth_responses_total", "Requests that have ended, by status code.", responses),
    ("hearth_request_errors_total", "Requests that hearth failed or cut off, by reason.", errors),
    ("hearth_request_duration_seconds", "From a request's arrival to the end of its reply.", |it, out| {
        it.measures.iter().for_each(|measures| out.histogram(&measures.latency));
    }),
    ("hearth_queue_wait_seconds", "How long requests waited for an instance.", |it, out| {
        it.measures.iter().for_each(|measures| out.histogram(&measures.queue_wait));
    }),
    ("hearth_cold_starts_total", "Instances started.", |it, out| out.value(it.observation.cold_starts)),
    ("hearth_cold_start_duration_seconds", "How long instances took to start, or to fail to.", |it, out| {
        it.measures.iter().for_each(|measures| out.histogram(&measures.cold_start));
    }),
    ("hearth_instances", "Instances of any version.", |it, out| out.value(it.observation.instances)),
    ("hearth_requests_in_flight", "Requests that instances are serving.", |it, out| {
        out.value(it.observation.in_flight);
    }),
    ("hearth_requests_waiting", "Requests that wait for an instance.", |it, out| {
        out.value(it.observation.waiting);
    }),
    ("hearth_log_lines_dropped_total", "Lines that were over the log's budget.", |it, out| {
        if it.measures.is_some() || it.dropped_lines > 0 {
            out.value(it.dropped_lines);
        }
    }),
];

const FISSION_FUNCTIONS: &[Family<TargetReading>] = &[
    ("fission_function_calls_total", "Calls of a Fission function that have ended.", |it, out| {
        fission_calls(it, out, 0);
    }),
    (
        "fission_function_errors_total",
        "Calls of a Fission function with a status of 400 or more.",
        |it, out| {
            fission_calls(it, out, 400);
        },
    ),
];

const POOLS: &[Family<PoolObservation>] = &[
    ("hearth_pool_size", "Workers or pods that a pool should have.", |it, out| out.value(it.size)),
    ("hearth_pool_ready", "Workers or pods that wait in a pool.", |it, out| {
        out.value(it.workers.len() as u64)
    }),
];

const TRIGGERS: &[Family<TriggerCounts>] = &[
    ("hearth_trigger_calls_total", "A trigger's calls of its functions, retries included.", |it, out| {
        by_outcome(out, [("succeeded", it.succeeded), ("failed", it.failed), ("unreached", it.unreached)]);
    }),
    ("hearth_trigger_connected", "Whether a trigger is taking events.", |it, out| out.value(it.is_connected)),
    ("hearth_trigger_recorded_failures", "Failed messages that wait to be replayed.", |it, out| {
        out.value(it.recorded_failures);
    }),
];

const BUILDS: &[Family<BuildCounts>] = &[
    ("hearth_builds_total", "Builds that have ended.", |it, out| {
        by_outcome(out, [("succeeded", it.succeeded), ("failed", it.failed), ("reused", it.reused)]);
    }),
    ("hearth_builds_running", "Builds that are under way.", |it, out| out.value(it.running)),
    ("hearth_builds_waiting", "Builds that wait for their turn.", |it, out| out.value(it.waiting)),
    ("hearth_build_duration_seconds", "How long builds ran.", |it, out| out.histogram(&it.duration)),
];

/// The whole text, made piece by piece as it is asked for.
pub fn pieces(Reading { targets, pools, triggers, builds }: Reading) -> impl Iterator<Item = String> + Send {
    let targets: Arc<[_]> = targets.into();
    let of_builds = BUILDS.iter().map(move |(name, help, write)| {
        let mut samples = Samples::new(name, &[]);
        write(&builds, &mut samples);
        heading(name, help) + &samples.text
    });
    of_each(TARGETS, targets.clone(), own_labels)
        .chain(of_each(FISSION_FUNCTIONS, targets, fission_labels))
        .chain(of_each(POOLS, pools.into(), own_labels))
        .chain(of_each(TRIGGERS, triggers.into(), own_labels))
        .chain(of_builds)
}

/// The labels that name an object. `None` leaves it out.
type Naming = fn(&ObjectRef) -> Option<Vec<(&'static str, &str)>>;

fn of_each<T: Send + Sync>(
    families: &'static [Family<T>],
    subjects: Arc<[(ObjectRef, T)]>,
    naming: Naming,
) -> impl Iterator<Item = String> + Send {
    families.iter().flat_map(move |&(name, help, write)| {
        let subjects = subjects.clone();
        let samples = (0..subjects.len()).filter_map(move |index| {
            let (object, subject) = &subjects[index];
            let labels = naming(object)?;
            let mut samples = Samples::new(name, &labels);
            write(subject, &mut samples);
            Some(samples.text)
        });
        std::iter::once(heading(name, help)).chain(samples)
    })
}

fn own_labels(object: &ObjectRef) -> Option<Vec<(&'static str, &str)>> {
    Some(vec![("resource", &*object.resource), ("namespace", &*object.namespace), ("name", &*object.name)])
}

fn fission_labels(object: &ObjectRef) -> Option<Vec<(&'static str, &str)>> {
    (&*object.resource == fission::FUNCTIONS)
        .then(|| vec![("function_namespace", &*object.namespace), ("function_name", &*object.name)])
}

fn responses(target: &TargetReading, out: &mut Samples<'_>) {
    for (code, count) in sum_by(target, |kind| Some(kind.code)) {
        out.labelled(&[("code", &code.to_string())], count);
    }
}

fn errors(target: &TargetReading, out: &mut Samples<'_>) {
    let name = |kind: &CallKind| Some(serde_json::to_value(kind.reason?).ok()?.as_str()?.to_owned());
    for (reason, count) in sum_by(target, name) {
        out.labelled(&[("reason", &reason)], count);
    }
}

fn fission_calls(target: &TargetReading, out: &mut Samples<'_>, lowest_code: u16) {
    let sums = sum_by(target, |kind| {
        (kind.code >= lowest_code)
            .then(|| (kind.path.as_deref().unwrap_or_default(), &*kind.method, kind.code))
    });
    for ((path, method, code), count) in sums {
        out.labelled(&[("path", path), ("method", method), ("code", &code.to_string())], count);
    }
}

fn by_outcome(out: &mut Samples<'_>, counts: [(&str, u64); 3]) {
    counts.into_iter().for_each(|(outcome, count)| out.labelled(&[("outcome", outcome)], count));
}

fn sum_by<'a, K: Ord>(
    target: &'a TargetReading,
    key: impl Fn(&'a CallKind) -> Option<K>,
) -> BTreeMap<K, u64> {
    let mut sums = BTreeMap::new();
    for (key, count) in target.calls().filter_map(|(kind, count)| Some((key(kind)?, count))) {
        *sums.entry(key).or_default() += count;
    }
    sums
}
