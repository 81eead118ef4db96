//! One attempt to bring all the images of an order.

use std::sync::Arc;

use hearth_artifacts::images::{Cause, Image, Images, Progress};
use hearth_dialects::kubernetes::{Supply, WantedImage};
use hearth_model::{ImageReference, PullPolicy};
use hearth_telemetry::Log;
use parking_lot::Mutex;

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
    pub log: Log,
}

#[derive(Clone)]
pub struct Unfetched {
    pub image: String,
    pub why: String,
}

/// The download that an attempt began last.
#[derive(Clone, Default)]
pub struct Underway(Arc<Mutex<Option<(ImageReference, Progress)>>>);

impl Underway {
    pub fn is_downloading(&self) -> bool {
        self.supply() != Supply::Resolving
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
                None => self
                    .one(wanted)
                    .await
                    .map_err(|why| Unfetched { image: wanted.image.to_string(), why })?
                    .into(),
            };
            held.insert(wanted.container.clone(), image);
        }
        Ok(held)
    }

    async fn one(&self, WantedImage { image: name, policy, .. }: &WantedImage) -> Result<Image, String> {
        if *policy == Some(PullPolicy::Never) {
            return Err(NOT_STORED.to_owned());
        }
        let (keychain, limit) = (&self.logins.keychain, self.order.lookup_timeout);
        let lookup =
            tokio::time::timeout(limit, self.images.resolve(name, PullPolicy::Always, keychain)).await;
        let lookup = lookup
            .map_err(|_| (Cause::Unavailable, format!("{} did not answer within {limit:?}", name.registry())))
            .and_then(|answer| answer.map_err(|error| (error.cause, error.to_string())));
        match (lookup, self.images.get(name)) {
            (Ok(_), _) => {}
            (Err((Cause::Unavailable | Cause::Hiccup, why)), Some(stored)) if policy.is_none() => {
                self.log.note(&format!("using the stored image {name}, as its registry is away: {why}"));
                return Ok(stored);
            }
            (Err((_, why)), stored) => {
                let hints = self.logins.faults.iter().map(String::as_str).chain(stored.map(|_| IS_STORED));
                return Err(hints.fold(why, |all, hint| format!("{all}. Also: {hint}")));
            }
        }
        let progress = Progress::default();
        *self.underway.0.lock() = Some((name.clone(), progress.clone()));
        let pulled = self.images.pull(name, PullPolicy::Always, keychain, &progress).await;
        progress.take_warnings().iter().for_each(|warning| self.log.note(warning));
        pulled.map_err(|error| error.to_string())
    }
}
