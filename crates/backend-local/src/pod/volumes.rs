//! The folders behind an instance's volumes.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hearth_artifacts::Store;
use hearth_model::{Digest, Failure, Mount, PodVolume, Reason, VolumeFile, VolumeSource};
use hearth_sandbox::{Memory, VolumeMount};

use super::Pods;
use super::claims::{Claims, Use};
use crate::disk::{self, give_to_sandbox, is_plain};
use crate::disk_limits::DiskLimit;
use crate::host::Host;
use crate::unavailable;

/// For what a container writes to memory, where neither it nor the volume has a limit.
pub const DEFAULT_MEMORY_BYTES: u64 = 512 << 20;
/// The most that a file in memory can take beyond its size.
const LARGEST_PAGE: u64 = 64 << 10;

pub struct Volumes {
    pub memories: Vec<Memory>,
    places: HashMap<String, Place>,
    pub disk_limits: Vec<DiskLimit>,
    scratch: Option<Scratch>,
    claims: Vec<Use>,
}

struct Place {
    memory: Option<usize>,
    folder: PathBuf,
    is_writable: bool,
}

/// A folder on disk that goes, in the background, when this does.
pub struct Scratch(pub PathBuf);

impl Volumes {
    pub async fn make(
        pods: &Pods,
        namespace: &str,
        instance: &str,
        volumes: &[PodVolume],
    ) -> Result<Self, Failure> {
        let Pods { host, claims, artifacts, .. } = pods;
        let mut made = Self {
            memories: Vec::new(),
            places: HashMap::new(),
            disk_limits: Vec::new(),
            scratch: None,
            claims: Vec::new(),
        };
        for (index, PodVolume { name, source }) in volumes.iter().enumerate() {
            let place = match source {
                VolumeSource::Files(files) => made.add_files(host, files).await,
                VolumeSource::Scratch { in_memory: true, max_bytes } => {
                    made.add_memory(host, max_bytes.unwrap_or(DEFAULT_MEMORY_BYTES)).await
                }
                VolumeSource::Scratch { in_memory: false, .. } => {
                    made.add_scratch(host, instance, &index.to_string()).await.map(Place::on_disk)
                }
                VolumeSource::Claim { name } => made.add_claim(claims, namespace, name).await,
                VolumeSource::Artifact(artifact) => {
                    let folder = made.add_scratch(host, instance, &index.to_string()).await;
                    async { fill(folder?, artifacts.clone(), *artifact).await.map(Place::on_disk) }.await
                }
            };
            let place =
                place.map_err(|error| unavailable(format!("cannot make the volume {name}: {error}")))?;
            let folder = place.folder.clone();
            made.disk_limits.extend(match *source {
                VolumeSource::Scratch { in_memory: false, max_bytes: Some(max_bytes) } => {
                    Some(DiskLimit::of_volume(name, folder, max_bytes))
                }
                VolumeSource::Scratch { in_memory: false, .. } | VolumeSource::Artifact(_) => {
                    Some(DiskLimit::by_default(&format!("volume {name}"), folder, host))
                }
                VolumeSource::Scratch { .. } | VolumeSource::Files(_) | VolumeSource::Claim { .. } => None,
            });
            made.places.insert(name.clone(), place);
        }
        Ok(made)
    }

    async fn add_memory(&mut self, host: &Host, max_bytes: u64) -> io::Result<Place> {
        self.memories.push(host.keeper.make_memory(max_bytes).await.map_err(io::Error::other)?);
        Ok(Place { memory: Some(self.memories.len() - 1), folder: PathBuf::new(), is_writable: true })
    }

    async fn add_files(&mut self, host: &Host, files: &[VolumeFile]) -> io::Result<Place> {
        let bytes = files.iter().map(|file| file.content.0.len() as u64 + LARGEST_PAGE).sum();
        let place = self.add_memory(host, bytes).await?;
        let top = self.memories.last().map(top_of);
        top.iter().try_for_each(|top| files.iter().try_for_each(|file| write_file(top, file)))?;
        Ok(Place { is_writable: false, ..place })
    }

    async fn add_scratch(&mut self, host: &Host, instance: &str, name: &str) -> io::Result<PathBuf> {
        let top = std::path::absolute(host.scratch.join(instance))?;
        self.scratch.get_or_insert_with(|| Scratch(top.clone()));
        make_open_folder(top.join(name)).await
    }

    async fn add_claim(&mut self, claims: &Claims, namespace: &str, name: &str) -> io::Result<Place> {
        let (folder, in_use) = claims.take(namespace, name).await?;
        self.claims.push(in_use);
        make_open_folder(folder).await.map(Place::on_disk)
    }

    /// Where the server finds a volume.
    pub fn folder(&self, volume: &str) -> io::Result<PathBuf> {
        let place = self.places.get(volume).ok_or(io::ErrorKind::NotFound)?;
        Ok(place.memory.map_or_else(|| place.folder.clone(), |index| top_of(&self.memories[index])))
    }

    pub fn mount(&self, mount: &Mount) -> Result<VolumeMount, Failure> {
        let place = self.places.get(&mount.volume).ok_or_else(|| {
            Failure::new(Reason::SpecializationFailed, format!("there is no volume {}", mount.volume))
        })?;
        Ok(VolumeMount {
            memory: place.memory,
            folder: place.folder.clone(),
            sub_path: mount.sub_path.as_ref().map(PathBuf::from),
            target: mount.path.clone().into(),
            read_only: mount.read_only || !place.is_writable,
        })
    }
}

impl Place {
    fn on_disk(folder: PathBuf) -> Self {
        Self { memory: None, folder, is_writable: true }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Without a runtime the server is ending, and its keeper clears up.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let folder = std::mem::take(&mut self.0);
            runtime.spawn_blocking(move || disk::remove_tree(&folder));
        }
    }
}

async fn make_open_folder(folder: PathBuf) -> io::Result<PathBuf> {
    tokio::task::spawn_blocking(move || disk::make_open_folder(&folder).map(|()| folder)).await?
}

async fn fill(folder: PathBuf, store: Store, artifact: Digest) -> io::Result<PathBuf> {
    let copy = move || {
        let _hold = store.hold(artifact);
        for entry in fs::read_dir(store.materialize(artifact, true).map_err(io::Error::other)?)? {
            let entry = entry?;
            disk::copy_tree(&entry.path(), &folder.join(entry.file_name()))?;
        }
        disk::walk(&folder, |path, _| give_to_sandbox(path));
        Ok(folder)
    };
    tokio::task::spawn_blocking(copy).await?
}

fn top_of(memory: &Memory) -> PathBuf {
    format!("/proc/self/fd/{}", memory.folder.as_raw_fd()).into()
}

pub fn write_file(top: &Path, file: &VolumeFile) -> io::Result<()> {
    let relative = Path::new(&file.path);
    if !is_plain(relative) {
        return Err(io::Error::other(format!("the path {:?} leads out of it", file.path)));
    }
    let path = top.join(relative);
    disk::write_file(&path, &file.content.0)?;
    fs::set_permissions(&path, Permissions::from_mode(file.mode & 0o777))?;
    path.ancestors().take_while(|path| *path != top).for_each(give_to_sandbox);
    Ok(())
}
