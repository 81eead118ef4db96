//! One attempt to bring all the images of an order.

use std::sync::Arc;

use hearth_artifacts::images::{Cause, Image, ImageError, Images, Progress};
use hearth_dialects::kubernetes::{Supply, WantedImage};
use hearth_model::{ImageReference, PullPolicy};
use hearth_telemetry::Log;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::logins::Usable;
use super::{Held, Order};

const NOT_STORED: &str = "it is not on this machine, and no registry is asked for it; bring it with \
                          `hearth image import` or `hearth image pull`";
const IS_STORED: &str =
    "this machine has an image of that name, which imagePullPolicy: IfNotPresent would use";

pub struct Fetch {
    pub images: Images,
    pub order: Order,
    pub logins: Usable,
    pub underway: Underway,
    pub download_began: Arc<Notify>,
    pub log: Log,
}

#[derive(Clone)]
pub struct Unfetched {
    pub image: String,
    pub why: String,
    /// As opposed to in looking it up.
    pub in_download: bool,
}

/// The download that an attempt is at.
#[derive(Clone, Default)]
pub struct Underway(Arc<Mutex<Option<(ImageReference, Progress)>>>);

impl Underway {
    pub fn is_downloading(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn supply(&self) -> Supply {
        match &*self.0.lock() {
            Some((image, progress)) => Supply::Pulling { image: image.to_string(), progress: progress.now() },
            None => Supply::Resolving,
        }
    }
}

/// The image with its container's name, if it is here and no registry has a say.
pub fn stored(images: &Images, wanted: &WantedImage) -> Option<(String, Arc<Image>)> {
    let image = images.get(&wanted.image).filter(|image| match wanted.policy {
        _ if wanted.image.digest().is_some() => true,
        Some(policy) => policy != PullPolicy::Always,
        // A registry's image of the same name may be a stranger's.
        None => image.is_imported(),
    });
    Some((wanted.container.clone(), image?.into()))
}

impl Fetch {
    pub async fn all(&self) -> Result<Held, Unfetched> {
        let mut held = Held::new();
        for wanted in &self.order.images {
            let image = match stored(&self.images, wanted) {
                Some((_, image)) => image,
                None => self.one(wanted).await?.into(),
            };
            held.insert(wanted.container.clone(), image);
        }
        Ok(held)
    }

    async fn one(&self, WantedImage { image: name, policy, .. }: &WantedImage) -> Result<Image, Unfetched> {
        let unfetched = |why: String, in_download| Unfetched { image: name.to_string(), why, in_download };
        if *policy == Some(PullPolicy::Never) {
            return Err(unfetched(NOT_STORED.to_owned(), false));
        }
        match (self.look_up(name).await, self.images.get(name)) {
            (Ok(pinned), _) => {
                self.download(name, &pinned).await.map_err(|it| unfetched(it.to_string(), true))
            }
            (Err((Cause::Unavailable | Cause::Hiccup, why)), Some(stored)) if policy.is_none() => {
                self.log.note(&format!("using the stored image {name}, as its registry is away: {why}"));
                Ok(stored)
            }
            (Err((_, why)), stored) => {
                let hints = self.logins.faults.iter().map(String::as_str).chain(stored.map(|_| IS_STORED));
                Err(unfetched(hints.fold(why, |all, hint| format!("{all}. Also: {hint}")), false))
            }
        }
    }

    async fn look_up(&self, name: &ImageReference) -> Result<ImageReference, (Cause, String)> {
        let limit = self.order.lookup_timeout;
        let lookup = self.images.resolve(name, PullPolicy::Always, &self.logins.keychain);
        let late = |_| (Cause::Unavailable, format!("{} did not answer within {limit:?}", name.registry()));
        tokio::time::timeout(limit, lookup).await.map_err(late)?.map_err(|it| (it.cause, it.to_string()))
    }

    /// By its tag, so that the store learns what that stands for.
    async fn download(&self, name: &ImageReference, pinned: &ImageReference) -> Result<Image, ImageError> {
        let progress = Progress::default();
        if self.images.get(pinned).is_none() {
            *self.underway.0.lock() = Some((name.clone(), progress.clone()));
            self.download_began.notify_one();
        }
        let pulled = self.images.pull(name, PullPolicy::Always, &self.logins.keychain, &progress).await;
        *self.underway.0.lock() = None;
        progress.take_warnings().iter().for_each(|warning| self.log.note(warning));
        pulled
    }
}
