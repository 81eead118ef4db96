//! An Environment's `builder`.

use hearth_model::ObjectRef;
use serde::{Deserialize, Serialize};

use crate::kubernetes::pod::{CONTAINER, Container, POD_SPEC, PodSpec};
use crate::kubernetes::volumes::Mounted;
use crate::shape::Shape::{Object, Text};
use crate::shape::{Shape, field};

pub(crate) const BUILDER: Shape = Object(&[
    field("image", Text),
    field("command", Text),
    field("container", CONTAINER),
    field("podspec", POD_SPEC),
]);

pub(crate) const CONTAINER_NAME: &str = "builder";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BuilderSpec {
    pub image: String,
    pub command: String,
    pub container: Container,
    pub podspec: PodSpec,
}

impl BuilderSpec {
    /// The overlays on the builder's container, weakest first.
    pub fn containers(&self) -> impl Iterator<Item = &Container> + Clone {
        std::iter::once(&self.container).chain(&self.podspec.containers)
    }

    pub fn mounts(&self) -> Vec<Mounted<'_>> {
        self.podspec.mounts_of(self.containers())
    }

    /// The Secrets and ConfigMaps that its variables and volumes are read from.
    pub fn configs(&self, namespace: &str) -> Vec<ObjectRef> {
        self.podspec.configs_of(self.containers(), namespace)
    }
}
