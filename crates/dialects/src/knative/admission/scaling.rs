//! The annotations under `autoscaling.knative.dev/`.

use std::time::Duration;

use hearth_model::{Aggregation, Autoscaling, Demand};

use super::annotations::{Annotations, camel_case, count, number, percentage, time, whole_seconds};
use crate::knative::names::{HPA, KPA};
use crate::knative::wording::{invalid, out_of_bounds};
use crate::knative::{Scaler, Scaling, Settings};
use crate::review::Review;

const BY_REQUESTS: &str = "so it scales by the requests in progress instead, and takes no notice of target";
pub(in crate::knative) const MIN_TARGET: f64 = 0.01;
const MAX_COUNT: u32 = i32::MAX.unsigned_abs();
/// The setting for the utilization is about concurrency alone.
const RATE_UTILIZATION: f64 = 0.7;

const FOR_ANY_CLASS: [&str; 7] =
    ["class", "metric", "target", "min-scale", "max-scale", "initial-scale", "window"];
const FOR_KPA: [&str; 8] = [
    "activation-scale",
    "metric-aggregation-algorithm",
    "panic-threshold-percentage",
    "panic-window-percentage",
    "scale-down-delay",
    "scale-to-zero-pod-retention-period",
    "target-burst-capacity",
    "target-utilization-percentage",
];

/// `concurrency` is the Revision's limit, or 0.
pub(super) fn check(
    given: &Annotations,
    concurrency: u64,
    settings: &Settings,
    review: &mut Review,
) -> Scaling {
    let mut rules = settings.autoscaling;
    let class = given.read("class", class, review).unwrap_or_else(|| settings.pod_autoscaler_class.clone());
    let target = given.read("target", target, review);
    let scaler = match class.as_str() {
        KPA => {
            rules.demand = given.read("metric", demand, review).unwrap_or(Demand::Concurrency);
            Scaler::Requests
        }
        HPA => {
            let metric = given.read("metric", usage_metric, review).unwrap_or_else(|| "cpu".to_owned());
            Scaler::Usage { metric, target }
        }
        _ => Scaler::Foreign(class),
    };
    let limit = (concurrency > 0).then_some(concurrency as f64);
    if rules.demand == Demand::RequestsPerSecond {
        rules.capacity = target.unwrap_or(settings.requests_per_second_target_default);
        rules.utilization = RATE_UTILIZATION;
    } else {
        rules.capacity = [target, limit].into_iter().flatten().reduce(f64::min).unwrap_or(rules.capacity);
    }
    read_bounds(given, &mut rules, settings, review);
    read_pace(given, &mut rules, review);
    warn_of_unread(given, &scaler, review);
    Scaling { scaler, rules, has_own_window: given.has("window") }
}

fn read_bounds(given: &Annotations, rules: &mut Autoscaling, settings: &Settings, review: &mut Review) {
    let (lowest_max, highest_max) = settings.max_scale_limit.map_or((0, MAX_COUNT), |limit| (1, limit));
    let lowest_initial = u32::from(!settings.allow_zero_initial_scale);
    let mut read = |name, low, high| given.read(name, |text| count(text, low, high), review);
    let (min, max) = (read("min-scale", 0, MAX_COUNT), read("max-scale", lowest_max, highest_max));
    let activation = read("activation-scale", 2, MAX_COUNT);
    set(&mut rules.initial_instances, read("initial-scale", lowest_initial, MAX_COUNT));
    set(&mut rules.min_instances, min);
    set(&mut rules.max_instances, max.map(|max| (max > 0).then_some(max)));
    set(&mut rules.activation_instances, activation);

    let (min, activation) = (("min-scale", min), ("activation-scale", activation));
    let max = ("max-scale", max.filter(|max| *max > 0));
    for ((lower, low), (upper, high)) in [(min, max), (min, activation), (activation, max)] {
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| high < low) {
            review.refuse(
                given.path_of_given(upper),
                format_args!("{upper}={high} is less than {lower}={low}"),
            );
        }
    }
}

fn read_pace(given: &Annotations, rules: &mut Autoscaling, review: &mut Review) {
    for (name, low, high, factor) in [
        ("target-utilization-percentage", 1.0, 100.0, &mut rules.utilization),
        ("panic-window-percentage", 1.0, 100.0, &mut rules.panic_window_share),
        ("panic-threshold-percentage", 110.0, 1000.0, &mut rules.panic_threshold),
    ] {
        set(factor, given.read(name, |text| percentage(text, low, high), review));
    }
    for (name, parse, low, period) in [
        ("window", whole_seconds as fn(&str) -> _, 6, &mut rules.stable_window),
        ("scale-down-delay", whole_seconds, 0, &mut rules.scale_down_delay),
        ("scale-to-zero-pod-retention-period", time, 0, &mut rules.retention),
    ] {
        let allowed = Duration::from_secs(low)..=Duration::from_secs(3600);
        let within = |text: &str| {
            let period = Some(parse(text)?).filter(|period| allowed.contains(period));
            period.ok_or_else(|| out_of_bounds(text, format_args!("{low}s"), "1h0m0s"))
        };
        set(period, given.read(name, within, review));
    }
    set(&mut rules.burst_capacity, given.read("target-burst-capacity", burst_capacity, review));
    set(&mut rules.aggregation, given.read("metric-aggregation-algorithm", aggregation, review));
}

fn warn_of_unread(given: &Annotations, scaler: &Scaler, review: &mut Review) {
    if let Scaler::Foreign(class) = scaler {
        let message = format_args!("hearth has no autoscaler of class {class:?}, {BY_REQUESTS}");
        return review.warn(given.path("class"), message);
    }
    if let Scaler::Usage { metric, .. } = scaler
        && !["cpu", "memory"].contains(&metric.as_str())
        && !review.place.is_cluster()
    {
        review.warn(given.path("metric"), format_args!("hearth does not measure {metric:?}, {BY_REQUESTS}"));
    }
    for name in given.names() {
        let is_among = |known: &[&str]| known.iter().any(|it| *it == name || camel_case(it) == name);
        if is_among(&FOR_KPA) && *scaler != Scaler::Requests {
            review.warn(given.path(name), "has no effect with the HPA class");
        } else if !is_among(&FOR_KPA) && !is_among(&FOR_ANY_CLASS) {
            let close = FOR_ANY_CLASS.iter().chain(&FOR_KPA).find(|it| strsim::osa_distance(it, name) <= 2);
            let hint = close.map(|close| format!("; did you mean {close}?")).unwrap_or_default();
            review
                .warn(given.path(name), format_args!("has no effect: Knative has no such annotation{hint}"));
        }
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}

pub(in crate::knative) fn class(text: &str) -> Result<String, String> {
    let is_misspelt = text.ends_with(".knative.dev") && ![KPA, HPA].contains(&text);
    if is_misspelt { Err(invalid(text, format_args!("use {KPA} or {HPA}"))) } else { Ok(text.to_owned()) }
}

fn demand(text: &str) -> Result<Demand, String> {
    match text {
        "concurrency" => Ok(Demand::Concurrency),
        "rps" => Ok(Demand::RequestsPerSecond),
        _ => Err(invalid(text, format_args!("use concurrency or rps, or the class {HPA}"))),
    }
}

fn usage_metric(text: &str) -> Result<String, String> {
    if text.is_empty() { Err(invalid(text, "name a metric, such as cpu")) } else { Ok(text.to_owned()) }
}

pub(in crate::knative) fn target(text: &str) -> Result<f64, String> {
    let target = Some(number(text)?).filter(|target| *target >= MIN_TARGET);
    target.ok_or_else(|| format!("target {text} should be at least {MIN_TARGET}"))
}

pub(in crate::knative) fn burst_capacity(text: &str) -> Result<Option<f64>, String> {
    match number(text)? {
        -1.0 => Ok(None),
        capacity @ 0.0.. => Ok(Some(capacity)),
        _ => Err(invalid(text, "use 0 or more, or -1 for no limit")),
    }
}

fn aggregation(text: &str) -> Result<Aggregation, String> {
    match text {
        "" | "linear" => Ok(Aggregation::Linear),
        "weighted-exponential" | "weightedExponential" => Ok(Aggregation::Exponential),
        _ => Err(invalid(text, "use linear or weighted-exponential")),
    }
}
