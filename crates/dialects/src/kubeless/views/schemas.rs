//! What `kubectl explain` says of each kind.

use hearth_model::KindInfo;
use serde_json::Value;

use super::glossary::KUBELESS;
use crate::kubeless::kinds::{event_trigger, function, trigger};
use crate::kubernetes::glossary::KUBERNETES;
use crate::shape::Shape::{Any, Flag, Text};
use crate::shape::schema::{self, STATUS};
use crate::shape::{Field, amended, field};
use crate::{Place, events};

/// The embedded objects are Kubernetes' own, and `kubectl explain` knows them under their own names.
const FUNCTION_SPEC: &[Field] = amended!(
    function::SPEC,
    &[field("deployment", Any), field("service", Any), field("horizontalPodAutoscaler", Any)],
);

const FUNCTION_STATUS: &[Field] = &[
    field("buildstatus", Text),
    field("buildlog", Text),
    field("preparedFrom", Text),
    field("prepared", Text),
    field("hasDependencies", Flag),
    field("isTypeScript", Flag),
    field("builtBy", Text),
    field("built", Text),
    field("image", Text),
    field("pushedBy", Text),
];

const TRIGGER_STATUS: &[Field] = &[field("url", Text)];

/// In OpenAPI v3, less the fields that every kind has.
pub fn schema(kind: &KindInfo, place: &Place) -> Value {
    let (spec, status) = match kind.kind {
        "Function" => (FUNCTION_SPEC, FUNCTION_STATUS),
        "HTTPTrigger" => (trigger::SPEC, TRIGGER_STATUS),
        "CronJobTrigger" => (event_trigger::CRON_SPEC, events::STATUS_FIELDS),
        _ => (event_trigger::TOPIC_SPEC, events::STATUS_FIELDS),
    };
    schema::of_kind(kind.kind, spec, &[STATUS, status], &[KUBELESS, KUBERNETES, events::GLOSSARY], place)
}
