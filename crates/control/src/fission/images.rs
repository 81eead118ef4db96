//! The images of container Functions, and of Environments that run their own.

use hearth_dialects::fission::{ENVIRONMENTS, ImagePod};
use hearth_model::ObjectRef;

use super::Controller;
use crate::pools::{BUILDERS, builder_of};
use crate::supplies::supply;

pub fn object_of(owner: ObjectRef) -> ObjectRef {
    match &*owner.resource {
        BUILDERS => ObjectRef::new(ENVIRONMENTS, &owner.namespace, &owner.name),
        _ => owner,
    }
}

impl Controller {
    /// Brings the images of `pod`, and notes in `objects` how far they have come. Returns whether that changed.
    pub(super) fn supply(&mut self, owner: &ObjectRef, pod: Option<&ImagePod>) -> bool {
        let Some(pod) = pod else { return self.objects.images.remove(owner).is_some() };
        let images = supply(self.images.as_mut(), owner, pod);
        self.objects.images.insert(owner.clone(), images.clone()) != Some(images)
    }

    pub(super) fn release_images(&mut self, name: &ObjectRef) {
        let Some(images) = &mut self.images else { return };
        images.release(name);
        if &*name.resource == ENVIRONMENTS {
            images.release(&builder_of(name));
        }
    }
}
