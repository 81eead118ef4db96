//! What `kubectl explain` says of each kind.

use hearth_model::KindInfo;
use serde_json::Value;

use super::glossary::KNATIVE;
use crate::Place;
use crate::knative::kinds::{route, spec_fields};
use crate::kubernetes::glossary::KUBERNETES;
use crate::shape::Shape::{Count, List, Map, Object, Text};
use crate::shape::{Field, Shape, field, schema};

const CONDITION: Shape = Object(&[
    field("type", Text),
    field("status", Text),
    field("severity", Text),
    field("reason", Text),
    field("message", Text),
    field("lastTransitionTime", Text),
]);

const COMMON: &[Field] = &[
    field("observedGeneration", Count),
    field("conditions", List(&CONDITION)),
    field("annotations", Map(&Text)),
];
const LATEST: &[Field] = &[field("latestCreatedRevisionName", Text), field("latestReadyRevisionName", Text)];
const ADDRESSES: &[Field] = &[field("url", Text), field("address", Object(&[field("url", Text)]))];
const DIGESTS: Shape = List(&Object(&[field("name", Text), field("imageDigest", Text)]));

const INSTANCES: &[Field] = &[
    field("containerStatuses", DIGESTS),
    field("initContainerStatuses", DIGESTS),
    field("actualReplicas", Count),
    field("desiredReplicas", Count),
    field("logUrl", Text),
];

/// In OpenAPI v3, less the fields that every kind has.
pub fn schema(kind: &KindInfo, place: &Place) -> Value {
    let status: &[&[Field]] = match kind.kind {
        "Service" => &[COMMON, LATEST, ADDRESSES, &[route::TRAFFIC]],
        "Configuration" => &[COMMON, LATEST],
        "Revision" => &[COMMON, INSTANCES],
        "Route" => &[COMMON, ADDRESSES, &[route::TRAFFIC]],
        _ => &[COMMON, ADDRESSES],
    };
    schema::of_kind(kind.kind, spec_fields(kind.kind), status, &[KUBERNETES, KNATIVE], place)
}
