//! From a Revision to the target that serves it.

mod conventions;
mod pod;
mod policy;
mod template;

use std::sync::Arc;

use hearth_model::{Failure, ObjectRef, Target, Workload};
pub(super) use pod::facts as pod_facts;
use serde_json::Value;

use super::names::ROUTING_STATE;
use super::{Container, Declared, KINDS, Revision, Settings, read};
use crate::kubernetes::containers::{PinnedImages, PodFacts, configs_of};
use crate::kubernetes::{CLAIMS, Configs, Metadata, SECRETS, SERVICE_ACCOUNTS, WantedImage};
use crate::status::{Reason, Verdict};

/// A stored Revision, as far as it matters to running it.
#[derive(Clone, Debug, PartialEq)]
pub struct Runnable {
    pub name: ObjectRef,
    pub revision: Revision,
    /// False once no Route refers to it any longer.
    pub is_routed: bool,
    pub(crate) facts: PodFacts,
}

impl Runnable {
    pub fn read(metadata: &Metadata, object: &Value, settings: &Settings) -> Result<Self, Verdict> {
        let Declared::Revision(revision) = read(&KINDS[2], object, settings)? else {
            return Err(Verdict::new(Reason::InvalidSpec, "it is not a Revision"));
        };
        Ok(Self {
            name: metadata.name.clone(),
            is_routed: object["metadata"]["labels"][ROUTING_STATE] != "reserve",
            facts: pod_facts(metadata, object),
            revision,
        })
    }

    /// What is `pinned` already is never looked up again.
    pub fn images(&self, pinned: &PinnedImages, settings: &Settings) -> Vec<WantedImage> {
        let wanted = self.revision.spec.all_containers().filter_map(Container::wanted_image);
        let settle = |wanted: WantedImage| WantedImage {
            policy: settings.pull_policy(&wanted.image, wanted.policy),
            image: pinned.get(&wanted.container).cloned().unwrap_or(wanted.image),
            ..wanted
        };
        wanted.map(settle).collect()
    }

    /// The Secrets and ConfigMaps that its variables and files are read from.
    pub fn configs(&self) -> Vec<ObjectRef> {
        let spec = &self.revision.spec;
        configs_of(spec.all_containers(), &spec.volumes, &self.name.namespace)
    }

    pub fn claims(&self) -> Vec<ObjectRef> {
        let claims = self.revision.spec.volumes.iter().filter_map(|it| it.persistent_volume_claim.as_ref());
        claims.map(|claim| self.neighbour(CLAIMS, &claim.claim_name)).collect()
    }

    pub fn pull_secrets(&self) -> Vec<ObjectRef> {
        self.revision.spec.image_pull_secrets.iter().map(|it| self.neighbour(SECRETS, &it.name)).collect()
    }

    pub fn service_account(&self) -> ObjectRef {
        self.neighbour(SERVICE_ACCOUNTS, &self.facts.service_account)
    }

    pub fn workload(
        &self,
        images: &PinnedImages,
        configs: &Configs,
        settings: &Settings,
    ) -> Result<Arc<Workload>, Verdict> {
        let pod = pod::lower(&self.revision.spec, &self.facts, images, configs, settings)?;
        let template = template::of(self, &pod);
        Ok(Arc::new(Workload::of_pod(self.name.clone(), pod, template)))
    }

    /// A Revision that `has_started` before does not start its initial scale again.
    pub fn target(
        &self,
        workload: Result<Arc<Workload>, Failure>,
        has_started: bool,
        settings: &Settings,
    ) -> Target {
        Target {
            name: self.name.clone(),
            workload,
            policy: policy::of(self, has_started, settings),
            request_headers: Vec::new(),
            conventions: conventions::of(self, settings),
        }
    }

    fn neighbour(&self, resource: &str, name: &str) -> ObjectRef {
        ObjectRef::new(resource, &self.name.namespace, name)
    }
}
