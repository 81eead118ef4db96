//! Stock phrases for a refusal. Knative's clients match on them, so they are Knative's.

use std::fmt::Display;

use crate::review::Review;

pub(crate) const MISSING: &str = "missing field(s)";
pub(crate) const DISALLOWED: &str = "must not set the field(s)";

pub(crate) fn invalid(value: impl Display, advice: impl Display) -> String {
    format!("invalid value: {value}; {advice}")
}

pub(crate) fn out_of_bounds(value: impl Display, low: impl Display, high: impl Display) -> String {
    format!("expected {low} <= {value} <= {high}")
}

pub(crate) fn check_bounds(value: u64, low: u64, high: u64, path: impl Display, review: &mut Review) {
    if !(low..=high).contains(&value) {
        review.refuse(path, out_of_bounds(value, low, high));
    }
}

/// `choices` are fields of the object at `path`, each with whether it is set.
pub(crate) fn check_one_of(choices: &[(&str, bool)], path: impl Display, review: &mut Review) {
    let got = match choices.iter().filter(|(_, is_set)| *is_set).count() {
        0 => "neither",
        1 => return,
        _ => "both",
    };
    let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
    review.refuse(path, format_args!("expected exactly one, got {got}; set one of {names}"));
}

/// An empty `value` is allowed too.
pub(crate) fn check_choice(value: &str, choices: &[&str], path: impl Display, review: &mut Review) {
    if !value.is_empty() && !choices.contains(&value) {
        let advice = format_args!("use {}, or leave it out", choices.join(" or "));
        review.refuse(path, invalid(value, advice));
    }
}
