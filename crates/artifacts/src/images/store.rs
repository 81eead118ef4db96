use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearth_model::{Digest, ImageReference, ImageSummary};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard, Semaphore, watch};

use super::catalogue::{Catalogue, Record, key};
use super::error::{Result, off_thread};
use super::layout::Layout;
use super::transport::Transport;
use crate::{Locks, Room};

/// Of all pulls and imports together.
const MAX_LAYERS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct ImageSettings {
    /// The user and group that get every file, if this process may give files away. Else they stay its own.
    pub owner: u32,
    /// Of one image, packed or unpacked, and of an archive.
    pub max_bytes: u64,
}

/// A folder of images. One process opens it, and shares clones.
#[derive(Clone, Debug)]
pub struct Images(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    pub layout: Layout,
    pub room: Room,
    pub owner: Option<u32>,
    pub max_bytes: u64,
    /// Never locked during I/O.
    pub catalogue: Mutex<Catalogue>,
    /// Makes one step of a change to the catalogue and the same change on disk.
    pub changing: Mutex<()>,
    pub slots: Arc<Semaphore>,
    pub transport: OnceCell<Transport>,
    turns: Locks<tokio::sync::Mutex<()>>,
    arrivals: watch::Sender<()>,
}

/// A whole image, which no prune removes until this is dropped.
#[derive(Debug)]
pub struct Image {
    pub summary: ImageSummary,
    /// The lower folders of an overlay mount with the option `userxattr`, from the top down.
    pub lower_dirs: Vec<PathBuf>,
    pub(super) record: Arc<Record>,
    _hold: Hold,
}

#[derive(Debug)]
pub(super) struct Hold {
    images: Images,
    digests: Vec<Digest>,
}

impl Images {
    /// Blocks.
    pub fn open(dir: &Path, settings: ImageSettings) -> Result<Self> {
        Self::open_within(dir, settings, Room::default())
    }

    /// Refuses what `room` has no place for.
    pub fn open_within(dir: &Path, settings: ImageSettings, room: Room) -> Result<Self> {
        let layout = Layout::open(dir)?;
        Ok(Self(Arc::new(Shared {
            catalogue: layout.load()?.into(),
            owner: layout.can_give_files_to(settings.owner).then_some(settings.owner),
            max_bytes: settings.max_bytes,
            layout,
            room,
            changing: Mutex::default(),
            slots: Semaphore::new(MAX_LAYERS_AT_ONCE).into(),
            transport: OnceCell::new(),
            turns: Locks::default(),
            arrivals: watch::Sender::default(),
        })))
    }

    /// Does no I/O.
    pub fn get(&self, name: &ImageReference) -> Option<Image> {
        let mut catalogue = self.0.catalogue.lock();
        let record = catalogue.find(name)?.clone();
        Some(self.image(&mut catalogue, name, &record))
    }

    /// Changes whenever a name is stored, or comes to stand for another image.
    pub fn arrivals(&self) -> watch::Receiver<()> {
        self.0.arrivals.subscribe()
    }

    pub fn list(&self) -> Vec<ImageSummary> {
        self.0.catalogue.lock().list()
    }

    /// Keeps an image's digest and its layers from a prune, whether or not they are there yet.
    pub(super) fn hold(&self, catalogue: &mut Catalogue, record: &Record) -> Hold {
        let digests: Vec<_> = record.config.diff_ids.iter().copied().chain([record.digest]).collect();
        digests.iter().for_each(|digest| *catalogue.holds.entry(*digest).or_default() += 1);
        Hold { images: self.clone(), digests }
    }

    /// Names an image whose layers are all there, and held by the caller.
    pub(super) async fn name(&self, name: &ImageReference, record: Arc<Record>) -> Result<Image> {
        let (images, name) = (self.clone(), name.clone());
        // This thread may outlive the caller.
        let hold = self.hold(&mut self.0.catalogue.lock(), &record);
        off_thread(move || {
            let (_hold, _changing) = (hold, images.0.changing.lock());
            for name in [name.pinned(record.digest), key(&name)] {
                if images.0.catalogue.lock().find(&name).is_none_or(|known| known.digest != record.digest) {
                    images.0.layout.put_name(&name, &record)?;
                    images.0.catalogue.lock().names.insert(name, record.clone());
                    images.0.arrivals.send_replace(());
                }
            }
            Ok(images.image(&mut images.0.catalogue.lock(), &name, &record))
        })
        .await
    }

    /// Waits until nobody else is working on this layer.
    pub(super) async fn turn(&self, diff_id: Digest) -> OwnedMutexGuard<()> {
        self.0.turns.of(diff_id).lock_owned().await
    }

    fn image(&self, catalogue: &mut Catalogue, name: &ImageReference, record: &Arc<Record>) -> Image {
        Image {
            summary: catalogue.summary(name, record),
            lower_dirs: catalogue.stack(record).into_iter().map(|it| self.0.layout.layer_root(it)).collect(),
            record: record.clone(),
            _hold: self.hold(catalogue, record),
        }
    }
}

impl Image {
    pub fn is_imported(&self) -> bool {
        self.record.imported
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let holds = &mut self.images.0.catalogue.lock().holds;
        for digest in &self.digests {
            match holds.get_mut(digest) {
                Some(count @ 2..) => *count -= 1,
                _ => _ = holds.remove(digest),
            }
        }
    }
}
