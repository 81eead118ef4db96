use std::time::Duration;

use serde::Deserialize;

use crate::shape::Shape::{Count, Flag, List, Object, Text};
use crate::shape::{Field, field};

pub(crate) const TRAFFIC: Field = field(
    "traffic",
    List(&Object(&[
        field("tag", Text),
        field("revisionName", Text),
        field("configurationName", Text),
        field("latestRevision", Flag),
        field("percent", Count),
        field("url", Text),
    ])),
);

/// What a Route declares, or a Service for its Route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routing {
    pub traffic: Vec<TrafficTarget>,
    /// Whether it has no public host.
    pub is_cluster_local: bool,
    pub rollout_duration: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TrafficTarget {
    pub tag: String,
    /// Empty for the latest ready Revision of the Configuration.
    pub revision_name: String,
    /// Always empty in a Service, which has only its own.
    pub configuration_name: String,
    pub percent: u64,
    pub(crate) latest_revision: bool,
    pub(crate) url: String,
}
