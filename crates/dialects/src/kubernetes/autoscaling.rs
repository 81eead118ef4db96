//! The metrics of a HorizontalPodAutoscaler, of which hearth measures the CPU.

use serde::{Deserialize, Serialize};

use super::Quantity;
use crate::review::Review;
use crate::shape::Shape::{Any, Count, List, Object, Text};
use crate::shape::{Shape, field};

const TARGET: Shape = Object(&[
    field("type", Text),
    field("averageUtilization", Count),
    field("averageValue", Shape::Quantity),
    field("value", Shape::Quantity),
]);

pub(crate) const METRICS: Shape = List(&Object(&[
    field("type", Text),
    field("resource", Object(&[field("name", Text), field("target", TARGET)])),
    field(
        "containerResource",
        Object(&[field("name", Text), field("container", Text), field("target", TARGET)]),
    ),
    field("object", Any),
    field("pods", Any),
    field("external", Any),
]));

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metric {
    resource: Option<ResourceMetric>,
    container_resource: Option<ResourceMetric>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct ResourceMetric {
    name: String,
    target: Target,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    average_utilization: Option<u64>,
    average_value: Option<Quantity>,
}

impl Metric {
    /// The thousandths of a core that an instance should use, if this is a target for the CPU.
    pub fn cpu_millis(&self, requested_millis: u64) -> Option<u64> {
        let metric =
            self.resource.as_ref().or(self.container_resource.as_ref()).filter(|it| it.name == "cpu")?;
        let Target { average_utilization: percent, average_value: amount } = metric.target;
        let relative = percent.filter(|percent| *percent > 0).map(|percent| share(requested_millis, percent));
        relative.or(amount.map(|amount| amount.thousandths).filter(|millis| *millis > 0))
    }

    pub fn check(&self, path: &str, review: &mut Review) {
        if self.cpu_millis(1000).is_none() && !review.place.is_cluster() {
            review.warn(path, "has no effect: instances are added for CPU use and for waiting requests only");
        }
    }
}

pub(crate) fn share(millis: u64, percent: u64) -> u64 {
    millis.saturating_mul(percent).div_ceil(100)
}
