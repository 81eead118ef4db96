//! A Function's `service`: a bare ServiceSpec.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shape::Shape::{Any, Count, CountOrText, List, Map, Object, Text};
use crate::shape::{Shape, field, refused, warned, warned_locally};

pub(crate) const DEFAULT_PORT: u16 = 8080;
pub(crate) const DEFAULT_PORT_NAME: &str = "http-function-port";
pub(crate) const SERVICE_TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

pub(crate) const NO_ADDRESS: &str = "has no effect on one machine: an HTTPTrigger makes a Function public";
const TO_GATEWAYS: &str = "has no effect: the Service leads to hearth's gateways, which choose the instance";
const TO_ELSEWHERE: &str = "is not supported: a Function's Service leads to the Function; remove it";

pub(crate) const SERVICE: Shape = Object(&[
    field(
        "ports",
        List(&Object(&[
            field("name", Text),
            field("protocol", Text),
            field("port", Count),
            field("targetPort", CountOrText),
            warned_locally("nodePort", Count, NO_ADDRESS),
            warned("appProtocol", Text, TO_GATEWAYS),
        ])),
    ),
    field("type", Text),
    field("selector", Map(&Text)),
    field("clusterIP", Text),
    warned("sessionAffinity", Any, TO_GATEWAYS),
    warned("sessionAffinityConfig", Any, TO_GATEWAYS),
    warned("publishNotReadyAddresses", Any, TO_GATEWAYS),
    warned("externalTrafficPolicy", Any, TO_GATEWAYS),
    warned_locally("loadBalancerIP", Text, NO_ADDRESS),
    warned_locally("loadBalancerSourceRanges", List(&Text), NO_ADDRESS),
    refused("externalIPs", Any, TO_ELSEWHERE),
    refused("externalName", Any, TO_ELSEWHERE),
]);

/// The fields of the table that reach the Service.
pub(crate) const PASSED_ON: [&str; 5] =
    ["ports", "type", "clusterIP", "loadBalancerIP", "loadBalancerSourceRanges"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    /// What callers use.
    pub port: u16,
    pub port_name: String,
    /// Where an image's server listens.
    pub target_port: u16,
    /// It has `type` and `ports`, and no selector.
    pub spec: Value,
}
