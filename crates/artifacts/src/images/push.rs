//! Sends a registry an image that is a base with an artifact laid over it.
//!
//! Layers are kept only unpacked, so the base's come from its own registry, and only those that are lacking.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use hearth_model::{Digest, ImageReference};

use super::Keychain;
use super::assemble::{Source, bounded};
use super::blob::{Blob, nameless};
use super::derived::{self, Addition, MANIFEST_TYPE, Measure};
use super::error::{Result, off_thread};
use super::registry::{Access, Registry};
use super::transport::Transport;
use crate::error::failed_to;
use crate::{Listing, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Push {
    /// It has a tag.
    pub name: ImageReference,
    pub base: ImageReference,
    pub addition: Addition,
    /// Whether the registry of `name` may have any certificate, or none.
    pub is_insecure: bool,
}

/// Content on disk, with its digest.
struct Piece {
    digest: Digest,
    blob: Blob,
}

impl Push {
    /// Returns the manifest's digest, which is the same for the same base and addition.
    pub async fn send(&self, store: &Store, to_push: &Keychain, to_pull: &Keychain) -> Result<Digest> {
        let sent = bounded(self.send_all(store, to_push, to_pull)).await;
        sent.map_err(|error| error.within(format_args!("cannot push {}", self.name)))
    }

    async fn send_all(&self, store: &Store, to_push: &Keychain, to_pull: &Keychain) -> Result<Digest> {
        let transport = Transport::for_uploads(self.is_insecure).await?;
        let is_neighbour = self.base.registry() == self.name.registry();
        let of_base = |error: super::ImageError| error.within(format_args!("its base {}", self.base));
        let (base, (base_config, layers)) = async {
            let transport = if is_neighbour { transport.clone() } else { Transport::new().await? };
            let base = Registry::new(transport, &self.base, to_pull, Access::Pull).await?;
            let image = Source::Registry(&base).image(base.resolve().await?, None).await?;
            Ok((base, image))
        }
        .await
        .map_err(of_base)?;

        let [added, config, manifest] = off_thread({
            let (store, addition, layers) = (store.clone(), self.addition.clone(), layers.clone());
            move || {
                let (diff_id, added) = pack(&store, &addition)?;
                let piece = |bytes: Vec<u8>| Piece::new(store.temporaries(), |mut to| to.write_all(&bytes));
                let config = piece(derived::config(&base_config, &addition, diff_id)?)?;
                let manifest = piece(derived::manifest(config.measure(), &layers, added.measure()))?;
                Ok([added, config, manifest])
            }
        })
        .await?;

        let registry = Registry::new(transport, &self.name, to_push, Access::Push).await?;
        for layer in &layers {
            // The registry checks it against the digest.
            let content = async { base.blob(layer, store.temporaries(), drop).await.map_err(of_base) };
            registry.put_blob(layer.digest, is_neighbour.then(|| self.base.repository()), content).await?;
        }
        for Piece { digest, blob } in [added, config] {
            registry.put_blob(digest, None, async { Ok(blob) }).await?;
        }
        registry.put_manifest(MANIFEST_TYPE, manifest.blob).await?;
        Ok(manifest.digest)
    }
}

/// The layer, and the digest that it has before it is compressed.
fn pack(store: &Store, addition: &Addition) -> Result<(Digest, Piece)> {
    let _hold = store.hold(addition.artifact);
    let files = Listing::of(&store.materialize(addition.artifact, true)?, addition.folder.trim_matches('/'))?;
    let mut tar = Piece::new(store.temporaries(), |to| files.write_tar(BufWriter::new(to), addition.owner))?;
    let compressed = Piece::new(store.temporaries(), |to| {
        let mut gzip = GzEncoder::new(to, Compression::default());
        io::copy(&mut tar.blob, &mut gzip)?;
        gzip.try_finish()
    })?;
    Ok((tar.digest, compressed))
}

impl Piece {
    fn new(folder: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<Self> {
        let file = nameless(folder)?;
        let about = write(&file).and_then(|()| file.metadata()).map_err(failed_to("write to", folder))?;
        let blob = Blob::whole(file, about.len());
        Ok(Self { digest: blob.digest()?, blob })
    }

    fn measure(&self) -> Measure {
        (self.digest, self.blob.size())
    }
}
