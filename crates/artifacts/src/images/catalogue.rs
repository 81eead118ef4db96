//! What the store holds and what is in use, in memory. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use hearth_model::{Digest, ImageReference, ImageSummary, Pruned};

use super::config::Config;
use super::layer::Layer;

/// What a name stands for.
#[derive(Debug)]
pub struct Record {
    pub digest: Digest,
    pub stored: String,
    /// From an archive, and so not from the registry in its name.
    pub imported: bool,
    /// As the image has it, so that a later version of hearth can read more from it.
    pub config_text: String,
    pub config: Config,
}

/// A tagged image is also here as `repository@digest`, which outlasts a move of the tag.
#[derive(Debug, Default)]
pub struct Catalogue {
    pub names: BTreeMap<ImageReference, Arc<Record>>,
    pub layers: HashMap<Digest, Layer>,
    /// Of images and of layers.
    pub holds: HashMap<Digest, usize>,
}

pub struct Unused {
    pub names: Vec<ImageReference>,
    pub layers: Vec<Digest>,
    pub report: Pruned,
}

impl Catalogue {
    pub fn find(&self, name: &ImageReference) -> Option<&Arc<Record>> {
        self.names.get(&key(name))
    }

    /// Leaves out the digests that a tag stands for.
    pub fn list(&self) -> Vec<ImageSummary> {
        let tags = self.names.iter().filter(|(name, _)| name.digest().is_none());
        let tagged: HashSet<_> = tags.map(|(name, record)| name.pinned(record.digest)).collect();
        let shown = self.names.iter().filter(|(name, _)| !tagged.contains(name));
        shown.map(|(name, record)| self.summary(name, record)).collect()
    }

    pub fn summary(&self, name: &ImageReference, record: &Record) -> ImageSummary {
        ImageSummary {
            name: name.clone(),
            digest: record.digest,
            bytes: self.bytes(&record.config.diff_ids),
            layers: record.config.diff_ids.clone(),
            stored: record.stored.clone(),
            imported: record.imported,
            config: record.config.run.clone(),
        }
    }

    /// The layers to mount, from the top down. overlayfs takes none twice, and only the upper one shows.
    pub fn stack(&self, record: &Record) -> Vec<Digest> {
        let mut stack = Vec::new();
        for diff_id in record.config.diff_ids.iter().rev() {
            if !stack.contains(diff_id) {
                stack.push(*diff_id);
            }
            if self.layers.get(diff_id).is_some_and(|layer| layer.hides_lower) {
                break;
            }
        }
        stack
    }

    /// An image that is held or in use stays under all its names.
    pub fn unused(&self, in_use: &HashSet<ImageReference>) -> Unused {
        let named = in_use.iter().filter_map(|name| self.find(name)).map(|record| record.digest);
        let mut kept: HashSet<Digest> = named.chain(self.holds.keys().copied()).collect();
        let (staying, going): (Vec<_>, Vec<_>) =
            self.names.iter().partition(|(_, it)| kept.contains(&it.digest));
        let images =
            self.list().into_iter().filter(|it| !kept.contains(&it.digest)).map(|it| it.name).collect();
        kept.extend(staying.iter().flat_map(|(_, record)| &record.config.diff_ids));
        let layers: Vec<_> = self.layers.keys().filter(|layer| !kept.contains(layer)).copied().collect();
        let report = Pruned { images, layers: layers.len(), bytes: self.bytes(&layers) };
        Unused { names: going.into_iter().map(|(name, _)| name.clone()).collect(), layers, report }
    }

    fn bytes(&self, layers: &[Digest]) -> u64 {
        let distinct: HashSet<_> = layers.iter().collect();
        distinct.into_iter().filter_map(|diff_id| self.layers.get(diff_id)).map(|layer| layer.bytes).sum()
    }
}

/// Beside a digest, a tag means nothing.
pub fn key(name: &ImageReference) -> ImageReference {
    name.digest().map_or_else(|| name.clone(), |digest| name.pinned(digest))
}
