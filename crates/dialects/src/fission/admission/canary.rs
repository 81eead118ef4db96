use std::time::Duration;

use serde_json::Value;

use super::check_name;
use crate::duration;
use crate::fission::Canary;
use crate::fission::kinds::canary::{CanarySpec, SPEC};
use crate::fission::kinds::function::MAX_SECONDS;
use crate::fission::promotion::PROMOTE_ANNOTATION;
use crate::review::Review;

const DEFAULT_INCREMENT: u64 = 20;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(120);
const MIN_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<Canary> {
    let spec: CanarySpec = review.read_spec(object, SPEC)?;
    check_name(&spec.trigger, "spec.trigger", review);
    check_name(&spec.newfunction, "spec.newfunction", review);
    check_name(&spec.oldfunction, "spec.oldfunction", review);
    if !spec.newfunction.is_empty() && spec.newfunction == spec.oldfunction {
        review.refuse("spec.newfunction", "must differ from spec.oldfunction");
    }
    for (field, percent) in
        [("spec.weightincrement", spec.weightincrement), ("spec.failurethreshold", spec.failurethreshold)]
    {
        if percent > 100 {
            review.refuse(field, "is a percentage, so it must be at most 100");
        }
    }
    if !["", "status-code"].contains(&spec.failure_type.as_str()) {
        review.refuse("spec.failureType", "must be status-code");
    }
    let interval = interval(&spec.duration).map_err(|why| review.refuse("spec.duration", why)).ok()?;
    Some(Canary {
        trigger: spec.trigger,
        new_function: spec.newfunction,
        old_function: spec.oldfunction,
        increment: if spec.weightincrement == 0 { DEFAULT_INCREMENT } else { spec.weightincrement },
        interval,
        threshold: spec.failurethreshold,
        promotes: object["metadata"]["annotations"][PROMOTE_ANNOTATION] == "true",
    })
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = if text.is_empty() { DEFAULT_INTERVAL } else { duration::parse(text)? };
    let is_workable = interval >= MIN_INTERVAL && interval.as_secs() <= MAX_SECONDS;
    is_workable.then_some(interval).ok_or_else(|| "must be at least 100ms, and at most a year".to_owned())
}
