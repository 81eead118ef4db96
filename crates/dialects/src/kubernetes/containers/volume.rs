//! Beyond a function's volumes, a Revision may have claims, tokens and facts about itself.

use serde::{Deserialize, Serialize};

use crate::kubernetes::Quantity;
use crate::kubernetes::variables::{FIELD_SELECTOR, FieldSelector};
use crate::kubernetes::volumes::{CONFIG_MAP_SOURCE, NO_HOST_FILES, PROJECTION, Projection, SECRET_SOURCE};
use crate::shape::Shape::{self, Any, Count, Flag, List, Object, Text};
use crate::shape::{field, on_cluster, refused_locally};

const OTHER_SOURCE: &str = "is not supported; a volume can be a secret, a configMap, projected, an emptyDir or a persistentVolumeClaim";

pub(crate) const RESOURCE_SELECTOR: Shape =
    Object(&[field("containerName", Text), field("resource", Text), field("divisor", Shape::Quantity)]);

const FACT: Shape = Object(&[
    field("path", Text),
    field("mode", Count),
    field("fieldRef", FIELD_SELECTOR),
    field("resourceFieldRef", RESOURCE_SELECTOR),
]);

const PROJECTED_SOURCE: Shape = Object(&[
    field("secret", PROJECTION),
    field("configMap", PROJECTION),
    field("downwardAPI", Object(&[field("items", List(&FACT))])),
    field(
        "serviceAccountToken",
        Object(&[field("path", Text), field("audience", Text), field("expirationSeconds", Count)]),
    ),
    on_cluster("clusterTrustBundle", Any),
    on_cluster("podCertificate", Any),
]);

pub(crate) const VOLUMES: Shape = List(&Object(&[
    field("name", Text),
    field("secret", SECRET_SOURCE),
    field("configMap", CONFIG_MAP_SOURCE),
    field("projected", Object(&[field("sources", List(&PROJECTED_SOURCE)), field("defaultMode", Count)])),
    field("emptyDir", Object(&[field("medium", Text), field("sizeLimit", Shape::Quantity)])),
    field("persistentVolumeClaim", Object(&[field("claimName", Text), field("readOnly", Flag)])),
    refused_locally("hostPath", Any, NO_HOST_FILES),
    refused_locally("csi", Any, OTHER_SOURCE),
    refused_locally("ephemeral", Any, OTHER_SOURCE),
    refused_locally("image", Any, OTHER_SOURCE),
    on_cluster("awsElasticBlockStore", Any),
    on_cluster("azureDisk", Any),
    on_cluster("azureFile", Any),
    on_cluster("cinder", Any),
    on_cluster("downwardAPI", Any),
    on_cluster("fc", Any),
    on_cluster("flexVolume", Any),
    on_cluster("gcePersistentDisk", Any),
    on_cluster("iscsi", Any),
    on_cluster("nfs", Any),
    on_cluster("portworxVolume", Any),
    on_cluster("vsphereVolume", Any),
]));

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    pub name: String,
    pub secret: Option<Projection>,
    pub config_map: Option<Projection>,
    pub projected: Option<Projected>,
    pub empty_dir: Option<EmptyDir>,
    pub persistent_volume_claim: Option<Claim>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EmptyDir {
    pub medium: String,
    pub size_limit: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claim {
    pub claim_name: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Projected {
    pub sources: Vec<Source>,
    pub default_mode: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Source {
    pub secret: Option<Projection>,
    pub config_map: Option<Projection>,
    pub service_account_token: Option<Token>,
    #[serde(rename = "downwardAPI")]
    pub downward_api: Option<Facts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Token {
    pub path: String,
    pub audience: String,
    pub expiration_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    pub items: Vec<Fact>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Fact {
    pub path: String,
    pub mode: Option<u64>,
    pub field_ref: Option<FieldSelector>,
    pub resource_field_ref: Option<ResourceSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceSelector {
    pub container_name: String,
    pub resource: String,
    pub divisor: Option<Quantity>,
}
