//! `config-autoscaler`.

use std::time::Duration;

use super::keys::{Keys, at_least, boolean, such_that};
use crate::knative::Settings;
use crate::knative::admission::annotations::{number, percentage, time, whole_seconds};
use crate::knative::admission::scaling::{MIN_TARGET, burst_capacity, class, target};

pub(super) fn read(keys: &mut Keys, settings: &mut Settings) {
    keys.set("pod-autoscaler-class", &mut settings.pod_autoscaler_class, class);
    keys.pass_over(&["activator-capacity"], "there is one queue for each Revision, and no activator");
    read_targets(keys, settings);
    read_pace(keys, settings);
    read_bounds(keys, settings);
}

fn read_targets(keys: &mut Keys, settings: &mut Settings) {
    const CAPACITY: &str = "container-concurrency-target-default";
    let rules = &mut settings.autoscaling;
    keys.set(CAPACITY, &mut rules.capacity, target);
    // It was once a fraction, and up to 1 still is.
    let share = |text: &str| number(text).map(|it| if it > 1.0 { it / 100.0 } else { it });
    let share = such_that(share, |it| *it > 0.0 && *it <= 1.0, "use more than 0 and up to 100");
    keys.set("container-concurrency-target-percentage", &mut rules.utilization, share);
    if rules.capacity * rules.utilization < MIN_TARGET {
        keys.refuse(CAPACITY, format_args!("times the target percentage should be at least {MIN_TARGET}"));
    }
    keys.set("target-burst-capacity", &mut rules.burst_capacity, burst_capacity);
    keys.set("requests-per-second-target-default", &mut settings.requests_per_second_target_default, target);
}

fn read_pace(keys: &mut Keys, settings: &mut Settings) {
    let rules = &mut settings.autoscaling;
    let windows = Duration::from_secs(6)..=Duration::from_hours(1);
    let window = such_that(whole_seconds, |it| windows.contains(it), "use 6s to 1h");
    keys.set("stable-window", &mut rules.stable_window, window);
    keys.set("panic-window-percentage", &mut rules.panic_window_share, |it| percentage(it, 1.0, 100.0));
    let threshold = such_that(|it| Ok(number(it)? / 100.0), |it| *it > 0.0, "use more than 0");
    keys.set("panic-threshold-percentage", &mut rules.panic_threshold, threshold);
    let rate = such_that(number, |it| *it > 1.0, "use more than 1");
    keys.set("max-scale-up-rate", &mut rules.max_up_rate, &rate);
    keys.set("max-scale-down-rate", &mut rules.max_down_rate, &rate);
    keys.set("scale-down-delay", &mut rules.scale_down_delay, whole_seconds);
    keys.set("enable-scale-to-zero", &mut rules.scales_to_zero, boolean);
    let grace = such_that(time, |it| !it.is_zero(), "use more than 0s");
    keys.set("scale-to-zero-grace-period", &mut rules.zero_grace, grace);
    keys.set("scale-to-zero-pod-retention-period", &mut rules.retention, time);
}

fn read_bounds(keys: &mut Keys, settings: &mut Settings) {
    let rules = &mut settings.autoscaling;
    keys.set("allow-zero-initial-scale", &mut settings.allow_zero_initial_scale, boolean);
    let is_allowed = |it: &u32| *it > 0 || settings.allow_zero_initial_scale;
    let initial = such_that(at_least(0), is_allowed, "set allow-zero-initial-scale to true as well");
    keys.set("initial-scale", &mut rules.initial_instances, initial);
    keys.set("min-scale", &mut rules.min_instances, at_least(0));
    let bound = |text: &str| at_least(0)(text).map(|it: u32| (it > 0).then_some(it));
    keys.set("max-scale", &mut rules.max_instances, bound);
    keys.set("max-scale-limit", &mut settings.max_scale_limit, bound);
    match (rules.max_instances, settings.max_scale_limit) {
        (Some(max), limit) => {
            keys.require_order(("min-scale", rules.min_instances), ("max-scale", max));
            keys.require_order(("max-scale", max), ("max-scale-limit", limit.unwrap_or(max)));
        }
        (None, Some(limit)) => {
            keys.refuse("max-scale-limit", format_args!("needs a max-scale of 1 to {limit}"))
        }
        (None, None) => {}
    }
}
