//! A PodSpec whose images are run, where no worker stands in for them.

use std::time::Duration;

use hearth_model::{ObjectRef, Pod};
use serde::{Deserialize, Serialize};

use crate::kubernetes::containers::container::{self, Identity};
use crate::kubernetes::containers::volume::{VOLUMES, Volume};
use crate::kubernetes::containers::{Container, PinnedImages, PodFacts, PodPlan, configs_of};
use crate::kubernetes::{CLAIMS, Config, Configs, SECRETS, SERVICE_ACCOUNTS, WantedImage, pod, security};
use crate::shape::Shape::{Any, Count, List, Object, Text};
use crate::shape::{Field, Shape, amended, field, refused, refused_locally, warned_locally};
use crate::status::Verdict;

const DEFAULT_GRACE_SECONDS: u64 = 30;
const MAX_GRACE_SECONDS: u64 = 365 * 24 * 60 * 60;
const ANY_GROUP: &str = "has no effect: a container can use its volumes whatever its groups are";

const KNOWN_TO_KNATIVE: &[Field] = amended!(pod::CONTAINER.fields(), container::CONTAINER.fields());

pub(crate) const CONTAINER: Shape = Object(amended!(
    KNOWN_TO_KNATIVE,
    &[
        field(
            "securityContext",
            Object(amended!(security::OF_CONTAINER.fields(), container::SECURITY.fields()))
        ),
        warned_locally(
            "lifecycle",
            Any,
            "has no effect: no hook is run, and SIGTERM comes after the last request"
        ),
        refused_locally("restartPolicy", Any, "is not supported; list a sidecar under containers"),
    ],
));

const POD_SECURITY: Shape = Object(amended!(
    security::OF_POD.fields(),
    &[
        field("runAsUser", Count),
        field("runAsGroup", Count),
        warned_locally("fsGroup", Any, ANY_GROUP),
        warned_locally("fsGroupChangePolicy", Text, ANY_GROUP),
        warned_locally("supplementalGroups", List(&Count), ANY_GROUP),
        warned_locally("supplementalGroupsPolicy", Text, ANY_GROUP),
    ],
));

pub(crate) const POD_SPEC: Shape = Object(amended!(
    pod::POD_SPEC.fields(),
    &[
        field("containers", List(&CONTAINER)),
        field("initContainers", List(&CONTAINER)),
        field("volumes", VOLUMES),
        field("securityContext", POD_SECURITY),
        field("imagePullSecrets", List(&Object(&[field("name", Text)]))),
        warned_locally(
            "serviceAccountName",
            Text,
            "gives only its imagePullSecrets: instances get no Kubernetes API token"
        ),
        field("terminationGracePeriodSeconds", Count),
        refused("ephemeralContainers", Any, "is not supported; remove it"),
    ],
));

/// Once admitted, its first container is the main one, with every overlay applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImagePod {
    pub(crate) containers: Vec<Container>,
    pub(crate) init_containers: Vec<Container>,
    pub(crate) volumes: Vec<Volume>,
    pub(crate) image_pull_secrets: Vec<PullSecret>,
    pub(crate) service_account_name: String,
    pub(crate) security_context: Identity,
    pub(crate) termination_grace_period_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PullSecret {
    pub name: String,
}

impl ImagePod {
    pub(crate) fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn wanted_images(&self) -> Vec<WantedImage> {
        self.all_containers().filter_map(Container::wanted_image).collect()
    }

    pub fn pull_secrets(&self, namespace: &str) -> Vec<ObjectRef> {
        self.image_pull_secrets.iter().map(|it| ObjectRef::new(SECRETS, namespace, &it.name)).collect()
    }

    /// Only its `imagePullSecrets` count.
    pub fn service_account(&self, namespace: &str) -> ObjectRef {
        let name = if self.service_account_name.is_empty() { "default" } else { &self.service_account_name };
        ObjectRef::new(SERVICE_ACCOUNTS, namespace, name)
    }

    pub(crate) fn claims(&self, namespace: &str) -> impl Iterator<Item = ObjectRef> {
        let claims = self.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        claims.map(move |claim| ObjectRef::new(CLAIMS, namespace, &claim.claim_name))
    }

    /// The Secrets, ConfigMaps and claims that its variables and volumes come from.
    pub(crate) fn configs(&self, namespace: &str) -> Vec<ObjectRef> {
        configs_of(self.all_containers(), &self.volumes, namespace)
            .into_iter()
            .chain(self.claims(namespace))
            .collect()
    }

    pub(crate) fn stop_grace(&self) -> Duration {
        let seconds = self.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
        Duration::from_secs(seconds.min(MAX_GRACE_SECONDS))
    }

    /// Its first container serves on `port`.
    pub(crate) fn lower(
        &self,
        (owner, uid): (&ObjectRef, &str),
        port: u16,
        images: &PinnedImages,
        configs: &Configs,
    ) -> Result<Pod, Verdict> {
        self.claims(&owner.namespace).try_for_each(|claim| Config::find(configs, &claim).map(drop))?;
        let facts = PodFacts {
            namespace: owner.namespace.to_string(),
            name: owner.name.to_string(),
            uid: uid.to_owned(),
            service_account: "default".to_owned(),
            ..PodFacts::default()
        };
        let plan = PodPlan {
            init: &self.init_containers,
            containers: &self.containers,
            serving: 0,
            port,
            volumes: &self.volumes,
            identity: &self.security_context,
            facts: &facts,
            images,
            configs,
        };
        plan.lower()
    }
}
