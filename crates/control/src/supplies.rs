//! The images of the pods that functions, pools and builders run.
//!
//! A tag is looked up when its owner's spec changes, and followed when it moves on this machine. A restart
//! thus finds what ran before it, and importing a mended image is enough to recover.

use std::collections::HashMap;
use std::time::Duration;

use hearth_artifacts::images::{Image, Images};
use hearth_dialects::fission::ImagePod;
use hearth_dialects::kubernetes::{Metadata, PinnedImages, Supply};
use hearth_dialects::status::Verdict;
use hearth_dialects::verdicts;
use hearth_model::{Digest, ImageReference, ObjectRef};
use serde_json::Value;
use tokio::sync::watch;

use crate::Control;
use crate::pulls::{Order, Pulls};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Supplies {
    store: Images,
    pulls: Pulls,
    arrivals: watch::Receiver<()>,
    /// What each name stood for when its owner got it.
    resolved: HashMap<ObjectRef, Vec<(ImageReference, Option<Digest>)>>,
    /// The images of each Function's last good version, which its spec may name no longer.
    kept: HashMap<ObjectRef, Vec<Image>>,
}

impl Supplies {
    /// `None` on a cluster.
    pub fn new(control: &Control) -> Option<Self> {
        let store = control.images.clone()?;
        let (pulls, arrivals) = (Pulls::new(store.clone(), control.logs.clone()), store.arrivals());
        Some(Self { store, pulls, arrivals, resolved: HashMap::new(), kept: HashMap::new() })
    }

    /// Returns the owners that a login may have arrived for.
    pub fn applied(&mut self, metadata: &Metadata, object: &Value) -> Vec<ObjectRef> {
        self.pulls.applied(metadata, object)
    }

    pub fn deleted(&mut self, name: &ObjectRef) {
        self.release(name);
        self.kept.remove(name);
    }

    /// Waits for news, and returns the owners that it is for. Nothing is lost if this is dropped.
    pub async fn next(&mut self) -> Vec<ObjectRef> {
        tokio::select! {
            owners = self.pulls.next() => owners,
            Ok(()) = self.arrivals.changed() => self.release_moved(),
        }
    }

    /// Spares `images` from a prune, in place of those that the Function had kept.
    pub fn keep<'a>(&mut self, function: &ObjectRef, images: impl Iterator<Item = &'a ImageReference>) {
        match Vec::from_iter(images.filter_map(|image| self.store.get(image))) {
            held if held.is_empty() => self.kept.remove(function),
            held => self.kept.insert(function.clone(), held),
        };
    }

    fn ensure(&mut self, owner: &ObjectRef, pod: &ImagePod) -> Result<PinnedImages, Verdict> {
        let wanted = pod.wanted_images();
        let order = Order {
            images: wanted.clone(),
            secrets: pod.pull_secrets(&owner.namespace),
            service_account: Some(pod.service_account(&owner.namespace)),
            lookup_timeout: LOOKUP_TIMEOUT,
            is_repeated: true,
        };
        let pinned = verdicts::images(self.pulls.ensure(owner, order))?;
        let digests =
            wanted.into_iter().map(|it| (it.image, pinned.get(&it.container).and_then(|it| it.digest())));
        self.resolved.insert(owner.clone(), digests.collect());
        Ok(pinned)
    }

    /// Its tags are looked up again.
    pub fn release(&mut self, owner: &ObjectRef) {
        self.pulls.deleted(owner);
        self.resolved.remove(owner);
    }

    fn release_moved(&mut self) -> Vec<ObjectRef> {
        let has_moved = |(name, digest): &(ImageReference, Option<Digest>)| {
            self.store.get(name).is_some_and(|now| Some(now.summary.digest) != *digest)
        };
        let moved = self.resolved.iter().filter(|(_, names)| names.iter().any(has_moved));
        let owners = Vec::from_iter(moved.map(|(owner, _)| owner.clone()));
        owners.iter().for_each(|owner| self.release(owner));
        owners
    }
}

/// Brings the images of `pod`, unless that is the kubelet's job.
pub fn supply(
    supplies: Option<&mut Supplies>,
    owner: &ObjectRef,
    pod: &ImagePod,
) -> Result<PinnedImages, Verdict> {
    match supplies {
        Some(supplies) => supplies.ensure(owner, pod),
        None => verdicts::images(Supply::as_written(pod.wanted_images())),
    }
}
