//! The images that containers ask for, and how far they have come.

use std::collections::BTreeMap;

use hearth_model::{ImageProgress, ImageReference, PullPolicy};

use super::Container;

/// By the name of the container.
pub type PinnedImages = BTreeMap<String, ImageReference>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedImage {
    pub container: String,
    pub image: ImageReference,
    /// With none, an imported image is used as it is. For any other the registry is asked, if it answers.
    pub policy: Option<PullPolicy>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Supply {
    Resolving,
    Pulling { image: String, progress: ImageProgress },
    Failed { image: String, why: String },
    Ready(PinnedImages),
}

impl Container {
    /// `None` if the image's name cannot be read, which admission refuses.
    pub fn wanted_image(&self) -> Option<WantedImage> {
        let policy = match self.image_pull_policy.as_str() {
            "Always" => Some(PullPolicy::Always),
            "IfNotPresent" => Some(PullPolicy::IfNotPresent),
            "Never" => Some(PullPolicy::Never),
            _ => None,
        };
        Some(WantedImage {
            container: self.name.clone(),
            image: ImageReference::parse(&self.image).ok()?,
            policy,
        })
    }
}

impl Supply {
    /// Where the kubelet pulls, and no tag is resolved in advance.
    pub fn as_written(wanted: Vec<WantedImage>) -> Self {
        Self::Ready(wanted.into_iter().map(|it| (it.container, it.image)).collect())
    }

    /// For a condition.
    pub fn message(&self) -> String {
        match self {
            Self::Resolving => "Asking for the digest of each image".to_owned(),
            Self::Pulling { image, progress } if progress.layers == 0 => format!("Pulling {image}"),
            Self::Pulling { image, progress: ImageProgress { layers, layers_done, bytes, bytes_done } } => {
                let [done, all] = [bytes_done, bytes].map(|bytes| *bytes as f64 / f64::from(1 << 20));
                format!("Pulling {image}: {layers_done} of {layers} layers, {done:.1} of {all:.1} MiB")
            }
            Self::Failed { image, why } => format!("Unable to fetch image \"{image}\": {why}"),
            Self::Ready(_) => String::new(),
        }
    }
}
