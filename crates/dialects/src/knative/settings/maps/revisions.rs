//! `config-deployment` and `config-gc`: how Revisions come and go.

use std::time::Duration;

use super::keys::{Keys, at_least, such_that};
use crate::Place;
use crate::knative::Settings;
use crate::knative::admission::annotations::{time, whole_seconds};
use crate::knative::wording::AGENT;
use crate::kubernetes::security::FIXED_SANDBOX;

pub(super) fn read_deployment(keys: &mut Keys, settings: &mut Settings) {
    let positive = |parse| such_that(parse, |it: &Duration| !it.is_zero(), "use more than 0s");
    keys.set("progress-deadline", &mut settings.progress_deadline, positive(whole_seconds as fn(&str) -> _));
    if settings.place.is_cluster() {
        keys.pass_over(&["digest-resolution-", "registries-skipping-"], "no tag is resolved on a cluster");
    }
    keys.set("digest-resolution-timeout", &mut settings.digest_resolution_timeout, positive(time));
    keys.set("registries-skipping-tag-resolving", &mut settings.registries_skipping_tag_resolving, |text| {
        Ok(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect())
    });
    let (of_class, of_sidecar, of_nodes) = match settings.place {
        Place::Machine => {
            (FIXED_SANDBOX, "an instance has no sidecar of hearth's", "there is only this machine")
        }
        Place::Cluster(_) => (
            "is not supported; set runtimeClassName in each Revision's template",
            AGENT,
            "pods are placed as each Revision's template says",
        ),
    };
    keys.read("runtime-class-name", |text| text.is_empty().then_some(()).ok_or_else(|| of_class.to_owned()));
    keys.pass_over(&["queue-sidecar-", "queueSidecar"], of_sidecar);
    keys.pass_over(&["default-affinity-type", "pod-is-always-schedulable"], of_nodes);
}

pub(super) fn read_collection(keys: &mut Keys, settings: &mut Settings) {
    let rules = &mut settings.collection;
    let count = |text: &str| at_least(0)(text).map(|it: u32| it as usize);
    let (min, max) = ("min-non-active-revisions", "max-non-active-revisions");
    keys.set(min, &mut rules.min_non_active_revisions, count);
    set_unless_disabled(keys, max, &mut rules.max_non_active_revisions, count);
    keys.require_order(
        (min, rules.min_non_active_revisions),
        (max, rules.max_non_active_revisions.unwrap_or(usize::MAX)),
    );
    set_unless_disabled(keys, "retain-since-create-time", &mut rules.retain_since_create_time, time);
    set_unless_disabled(
        keys,
        "retain-since-last-active-time",
        &mut rules.retain_since_last_active_time,
        time,
    );
}

fn set_unless_disabled<T: Copy>(
    keys: &mut Keys,
    key: &str,
    setting: &mut Option<T>,
    parse: impl Fn(&str) -> Result<T, String>,
) {
    let default = *setting;
    keys.set(key, setting, |text| match text {
        "" => Ok(default),
        _ if text.eq_ignore_ascii_case("disabled") => Ok(None),
        _ => parse(text).map(Some).map_err(|why| why + ", or disabled"),
    });
}
