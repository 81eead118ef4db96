//! For each kind, a table of all its fields, and a type that holds those that take effect.

pub(super) mod autoscaler;
pub(super) mod deployment;
pub(super) mod event_trigger;
pub(super) mod function;
pub(super) mod service;
pub(super) mod source;
pub(super) mod trigger;

use hearth_model::KindInfo;

pub const GROUP: &str = "kubeless.io";
pub(super) const API_VERSION: &str = "kubeless.io/v1beta1";

/// No kind: it names a Function's build, whose log is not the Function's own.
pub const BUILDS: &str = "builds.kubeless.io";
/// A label of all that is made for a Function or a trigger.
pub const CREATED_BY: (&str, &str) = ("created-by", "kubeless");
pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub const FUNCTIONS: &str = "functions.kubeless.io";
pub const HTTP_TRIGGERS: &str = "httptriggers.kubeless.io";
pub const CRON_TRIGGERS: &str = "cronjobtriggers.kubeless.io";
pub const KAFKA_TRIGGERS: &str = "kafkatriggers.kubeless.io";
pub const NATS_TRIGGERS: &str = "natstriggers.kubeless.io";
pub const EVENT_TRIGGERS: [&str; 3] = [CRON_TRIGGERS, KAFKA_TRIGGERS, NATS_TRIGGERS];

/// Each comes after the kinds that it refers to.
pub static KINDS: [KindInfo; 5] = [
    kind("Function", "functions"),
    kind("HTTPTrigger", "httptriggers"),
    kind("CronJobTrigger", "cronjobtriggers"),
    kind("KafkaTrigger", "kafkatriggers"),
    kind("NATSTrigger", "natstriggers"),
];

const fn kind(kind: &'static str, plural: &'static str) -> KindInfo {
    KindInfo { group: GROUP, version: "v1beta1", kind, plural, short_names: &[], categories: &[] }
}

/// Of a field that early releases of Kubeless had.
const RETIRED: &str = "has no effect: Kubeless has retired it";
