//! A container's `resources`.

use std::collections::BTreeMap;

use hearth_model::Limits;
use serde::{Deserialize, Serialize};

use super::Quantity;
use crate::review::Review;
use crate::shape::{Shape, field, warned_locally};

pub(crate) const RESOURCES: Shape = Shape::Object(&[
    field("limits", Shape::Map(&Shape::Quantity)),
    field("requests", Shape::Map(&Shape::Quantity)),
    warned_locally("claims", Shape::Any, "has no effect: instances get no devices"),
]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Resources {
    limits: BTreeMap<String, Quantity>,
    requests: BTreeMap<String, Quantity>,
}

impl Resources {
    /// `base`, with each amount replaced that is set here and is not zero.
    pub fn over(&self, base: Limits) -> Limits {
        Limits {
            memory_bytes: amount(&self.limits, "memory").map(Quantity::units).or(base.memory_bytes),
            cpu_millis: amount(&self.limits, "cpu").map(|cpu| cpu.thousandths).or(base.cpu_millis),
            cpu_request_millis: amount(&self.requests, "cpu")
                .map(|cpu| cpu.thousandths)
                .or(base.cpu_request_millis),
        }
    }

    /// Such as `limits.cpu`. A request that is not set is the limit.
    pub fn named(&self, path: &str) -> Option<Quantity> {
        let (list, name) = path.split_once('.')?;
        amount(&self.requests, name).filter(|_| list == "requests").or(amount(&self.limits, name))
    }

    pub fn check(&self, path: &str, review: &mut Review) {
        for (name, limit) in &self.limits {
            let field = format_args!("{path}.limits.{name}");
            match (name.as_str(), limit.thousandths) {
                ("cpu", _) | (_, 0) => {}
                ("memory", _) if limit.units() < 1 << 20 => {
                    review.refuse(
                        field,
                        "is less than 1Mi; memory is in bytes unless it has a unit, as in 128Mi",
                    );
                }
                ("memory", _) => {}
                _ if review.place.is_cluster() => {}
                _ => review.warn(field, "has no effect: only cpu and memory are limited"),
            }
        }
        for (name, request) in &self.requests {
            let field = format_args!("{path}.requests.{name}");
            let limit = amount(&self.limits, name);
            // Kubeless's clients write one size as both, and Kubernetes does so for a limit alone.
            let is_reservation = name != "cpu" && request.thousandths > 0 && limit != Some(*request);
            if limit.is_some_and(|limit| *request > limit) {
                review.refuse(field, format_args!("must not be more than {path}.limits.{name}"));
            } else if is_reservation && !review.place.is_cluster() {
                review.warn(field, "has no effect: only a share of the CPU is reserved");
            }
        }
    }
}

fn amount(amounts: &BTreeMap<String, Quantity>, name: &str) -> Option<Quantity> {
    amounts.get(name).copied().filter(|quantity| quantity.thousandths > 0)
}
