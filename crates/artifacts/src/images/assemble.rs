//! From a manifest to a stored image. All that comes from a registry or an archive is verified here.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use hearth_model::{Digest, ImageReference};

use super::archive::Archive;
use super::blob::Blob;
use super::catalogue::Record;
use super::config::Config;
use super::error::{Cause, Result, off_thread, refused};
use super::job::{Allowance, too_large};
use super::layer::{self, Layer};
use super::manifest::{Descriptor, Manifest, Platform, check_digest, check_document_size};
use super::registry::Registry;
use super::transport::TOTAL_TIMEOUT;
use super::{Image, Images, Progress};

const MAX_NESTED_INDEXES: usize = 4;
/// Of one image.
const LAYERS_AT_ONCE: usize = 3;

pub enum Source<'a> {
    Registry(&'a Registry),
    Archive(&'a Archive),
}

pub enum Part {
    Described(Box<Descriptor>),
    /// As `docker save` gives a layer: only its diff id vouches for it.
    Bare(Blob),
}

pub struct Plan {
    record: Record,
    parts: Vec<Part>,
}

impl Part {
    fn size(&self) -> u64 {
        match self {
            Self::Described(descriptor) => descriptor.size,
            Self::Bare(blob) => blob.size(),
        }
    }
}

impl Plan {
    pub fn new(digest: Digest, config: Vec<u8>, parts: Vec<Part>) -> Result<Self> {
        let config_text = String::from_utf8(config).map_err(|_| refused("its config is not UTF-8"))?;
        let config = Config::parse(&config_text)?;
        Platform::of_this_machine().check(&config.platform)?;
        if config.diff_ids.len() != parts.len() {
            let (layers, diff_ids) = (parts.len(), config.diff_ids.len());
            return Err(refused(format_args!("it has {layers} layers, and its config lists {diff_ids}")));
        }
        let stored = format!("{:.0}", jiff::Timestamp::now());
        Ok(Self { record: Record { digest, stored, imported: false, config_text, config }, parts })
    }
}

impl Source<'_> {
    pub async fn plan(&self, digest: Digest, described: Option<&Descriptor>) -> Result<Plan> {
        let (config, layers) = self.image(digest, described).await?;
        Plan::new(digest, config, layers.into_iter().map(Box::new).map(Part::Described).collect())
    }

    /// Follows indexes down to this machine's image, and returns its config and its layers.
    pub async fn image(
        &self,
        digest: Digest,
        described: Option<&Descriptor>,
    ) -> Result<(Vec<u8>, Vec<Descriptor>)> {
        let mut content = self.document("manifests", digest, described).await?;
        for _ in 0..=MAX_NESTED_INDEXES {
            match Manifest::parse(&content)? {
                Manifest::Index(entries) => {
                    let entry = Platform::of_this_machine().choose(&entries)?;
                    content = self.document("manifests", entry.digest, Some(entry)).await?;
                }
                Manifest::Image { config, layers } => {
                    return Ok((self.document("blobs", config.digest, Some(&config)).await?, layers));
                }
            }
        }
        Err(refused("its indexes are nested too deep"))
    }

    async fn document(&self, kind: &str, digest: Digest, described: Option<&Descriptor>) -> Result<Vec<u8>> {
        let verified = async {
            described.map_or(Ok(()), |it| check_document_size(it.size))?;
            let content = match self {
                Self::Registry(registry) => registry.document(&format!("{kind}/sha256:{digest}")).await?,
                Self::Archive(archive) => Archive::read(archive.blob(digest)?).await?,
            };
            described.map_or(Ok(()), |it| it.check_size(content.len() as u64))?;
            check_digest(Digest::of(&content), digest).map(|()| content)
        };
        let what = if kind == "blobs" { "config" } else { "manifest" };
        verified.await.map_err(|error| error.within(format_args!("{what} {}", digest.short())))
    }
}

impl Images {
    pub(super) async fn assemble(
        &self,
        name: &ImageReference,
        Plan { mut record, parts }: Plan,
        source: &Source<'_>,
        progress: &Progress,
    ) -> Result<Image> {
        record.imported = matches!(source, Source::Archive(_));
        let (count, bytes) = (parts.len(), parts.iter().map(Part::size).fold(0, u64::saturating_add));
        if bytes > self.0.max_bytes {
            return Err(too_large(self.0.max_bytes));
        }
        progress.update(|all| (all.layers, all.bytes) = (all.layers + count, all.bytes + bytes));
        let _hold = self.hold(&mut self.0.catalogue.lock(), &record);
        let allowance = &Allowance::new(self.0.max_bytes).within(self.0.room.clone());
        let _revocation = allowance.revocation();
        let (diff_ids, parts) = (&record.config.diff_ids, &parts);
        let obtain = |index: usize| async move {
            let counted = AtomicU64::new(0);
            let report = |bytes: u64| {
                let before = counted.swap(bytes, Ordering::Relaxed);
                progress.update(|all| all.bytes_done = all.bytes_done + bytes - before);
            };
            let layer = self.layer(diff_ids[index], &parts[index], source, allowance, &report).await;
            let layer =
                layer.map_err(|error| error.within(format_args!("layer {} of {count}", index + 1)))?;
            report(parts[index].size());
            progress.update(|all| all.layers_done += 1);
            Result::Ok(layer.devices_left_out)
        };
        let devices: Vec<_> =
            stream::iter(0..count).map(obtain).buffer_unordered(LAYERS_AT_ONCE).try_collect().await?;
        if let devices @ 1.. = devices.iter().sum::<usize>() {
            progress.warn(format!("{name} has device files, which are left out: {devices}"));
        }
        self.name(name, Arc::new(record)).await
    }

    /// Whoever comes while a layer is on its way waits, and then finds it there.
    async fn layer(
        &self,
        diff_id: Digest,
        part: &Part,
        source: &Source<'_>,
        allowance: &Allowance,
        report: &(impl Fn(u64) + Sync),
    ) -> Result<Layer> {
        let turn = self.turn(diff_id).await;
        if let Some(layer) = self.0.catalogue.lock().layers.get(&diff_id).copied() {
            return allowance.spend(layer.bytes).map(|()| layer);
        }
        let slot = self.0.slots.clone().acquire_owned().await;
        let (blob, described) = match (part, source) {
            (Part::Bare(blob), _) => (blob.clone(), None),
            (Part::Described(it), Source::Archive(archive)) => (archive.blob(it.digest)?, Some(it.clone())),
            (Part::Described(it), Source::Registry(registry)) => {
                self.0.room.borrow(it.size).map_err(|cause| Cause::Disk.with(cause))?;
                (registry.blob(it, &self.0.layout.temporaries, report).await?, Some(it.clone()))
            }
        };
        let (Self(store), allowance) = (self.clone(), allowance.clone());
        off_thread(move || {
            let _until_the_thread_ends = (turn, slot);
            if let Some(described) = described {
                described.check_size(blob.size())?;
                check_digest(blob.digest()?, described.digest)?;
            }
            let staging = store.layout.staging()?;
            let layer = layer::unpack(blob, diff_id, staging.layer_root(), store.owner, &allowance)?;
            staging.seal(&layer)?;
            let _changing = store.changing.lock();
            store.layout.put_layer(diff_id, &staging)?;
            store.catalogue.lock().layers.insert(diff_id, layer);
            Ok(layer)
        })
        .await
    }
}

pub async fn bounded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let minutes = TOTAL_TIMEOUT.as_secs() / 60;
    let late =
        |_| Cause::Unavailable.with(format_args!("it took over {minutes} minutes; try again to go on"));
    tokio::time::timeout(TOTAL_TIMEOUT, work).await.map_err(late)?
}
