//! Imports an OCI layout or what `docker save` wrote. Its files are read where they lie in the tar file.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hearth_model::{Digest, ImageReference};
use serde::Deserialize;
use tar::EntryType;

use super::assemble::{Part, Plan, Source, bounded};
use super::blob::{Blob, Spool, nameless};
use super::compression::{BUFFER_BYTES, decompress};
use super::error::{Result, off_thread, refused};
use super::job::too_large;
use super::manifest::{Descriptor, Manifest, Platform, check_digest, check_document_size, parse_json};
use super::tarball::{self, below_root, quoted};
use super::{Image, Images, Progress};

const MAX_MEMBERS: usize = 10_000;
const MAX_NAME_BYTES: usize = 1024;
const NAME_ANNOTATIONS: [&str; 2] = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

/// An archive on its way in. Dropped, it leaves nothing behind.
#[derive(Debug)]
pub struct Upload {
    spool: Spool,
    max_bytes: u64,
}

pub struct Archive(HashMap<PathBuf, Blob>);

/// One image of an archive.
enum Listed {
    /// An entry for each platform.
    Layout(Vec<Descriptor>),
    Saved(Saved),
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

/// Each image with its names.
type Contents = Vec<(Vec<String>, Listed)>;

impl Upload {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.spool.size() + bytes.len() as u64 > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        self.spool.write(bytes).await
    }
}

impl Images {
    pub async fn upload(&self) -> Result<Upload> {
        Ok(Upload { spool: Spool::new(&self.0.layout.temporaries).await?, max_bytes: self.0.max_bytes })
    }

    /// Stores each image under the names in the archive, or its only image under `name`.
    pub async fn import(
        &self,
        upload: Upload,
        name: Option<ImageReference>,
        progress: &Progress,
    ) -> Result<Vec<Image>> {
        bounded(async {
            let (blob, Self(store)) = (upload.spool.finish().await?, self.clone());
            let archive =
                off_thread(move || Archive::open(blob, &store.layout.temporaries, store.max_bytes)).await?;
            let contents = archive.contents().await?;
            let mut images = Vec::new();
            for (name, index) in choose_names(&contents, name, progress)? {
                let import = async {
                    let plan = archive.plan(&contents[index].1, name.digest()).await?;
                    self.assemble(&name, plan, &Source::Archive(&archive), progress).await
                };
                images.push(import.await.map_err(|error| error.within(&name))?);
            }
            Ok(images)
        })
        .await
    }
}

/// Each name, with the index of its image.
fn choose_names(
    contents: &Contents,
    given: Option<ImageReference>,
    progress: &Progress,
) -> Result<Vec<(ImageReference, usize)>> {
    match (given, contents.len()) {
        (_, 0) => return Err(refused("it holds no image")),
        (Some(name), 1) => return Ok(vec![(name, 0)]),
        (Some(_), count) => {
            return Err(refused(format_args!("it holds {count} images, and --name is for one")));
        }
        (None, _) => {}
    }
    let mut chosen = Vec::new();
    for (index, (names, _)) in contents.iter().enumerate() {
        for name in names {
            let invalid =
                |error| refused(format_args!("{}: {error}; give another with --name", quoted(name)));
            chosen.push((name.parse().map_err(invalid)?, index));
        }
    }
    if chosen.is_empty() {
        return Err(refused("it does not say what its image is called; give a name with --name"));
    }
    if let nameless @ 1.. = contents.iter().filter(|(names, _)| names.is_empty()).count() {
        progress.warn(format!("the archive has images with no name, which are left out: {nameless}"));
    }
    Ok(chosen)
}

impl Archive {
    fn open(mut blob: Blob, temporaries: &Path, max_bytes: u64) -> Result<Self> {
        if let Some(content) = decompress(&blob) {
            let mut file = nameless(temporaries)?;
            let size = tarball::copy(&mut content.take(max_bytes.saturating_add(1)), &mut file, temporaries)?;
            if size > max_bytes {
                return Err(too_large(max_bytes));
            }
            blob = Blob::whole(file, size);
        }
        let (mut members, mut links) = (HashMap::new(), Vec::new());
        tarball::walk(&mut BufReader::with_capacity(BUFFER_BYTES, blob.clone()), |entry| {
            let (name, target) = (entry.path_bytes(), entry.link_name_bytes().unwrap_or_default());
            if members.len() + links.len() >= MAX_MEMBERS || name.len().max(target.len()) > MAX_NAME_BYTES {
                return Err(refused("it has too many files, or too long a name, for an archive of images"));
            }
            let Some(path) = below_root(&name) else { return Ok(()) };
            match entry.header().entry_type() {
                EntryType::Regular => {
                    _ = members.insert(path, blob.part(entry.raw_file_position(), entry.size()))
                }
                // Docker links a layer that occurs twice.
                EntryType::Symlink => {
                    links.push((below_root(&[path.as_os_str().as_bytes(), b"/../", &target].concat()), path));
                }
                EntryType::Link => links.push((below_root(&target), path)),
                _ => {}
            }
            Ok(())
        })?;
        for (target, path) in links {
            let member = target.and_then(|target| members.get(&target).cloned());
            members.extend(member.map(|member| (path, member)));
        }
        Ok(Self(members))
    }

    pub fn blob(&self, digest: Digest) -> Result<Blob> {
        self.member(&format!("blobs/sha256/{digest}"))
    }

    pub async fn read(document: Blob) -> Result<Vec<u8>> {
        check_document_size(document.size())?;
        off_thread(move || document.to_vec()).await
    }

    fn member(&self, name: &str) -> Result<Blob> {
        let member = below_root(name.as_bytes()).and_then(|path| self.0.get(&path).cloned());
        member.ok_or_else(|| refused(format_args!("the archive lacks {}", quoted(name))))
    }

    /// Docker now writes both forms. The index is preferred, since it has the registry's digests.
    async fn contents(&self) -> Result<Contents> {
        let saved = self.member("manifest.json");
        if let Ok(index) = self.member("index.json") {
            let Manifest::Index(entries) = Manifest::parse(&Self::read(index).await?)? else {
                return Err(refused("its index.json is not an index"));
            };
            let contents = group(entries);
            if saved.is_err() || contents.iter().any(|(names, _)| !names.is_empty()) {
                return Ok(contents);
            }
        }
        let neither =
            "it has neither index.json nor manifest.json; make it with `docker save`, or as an OCI archive";
        let list = Self::read(saved.map_err(|_| refused(neither))?).await?;
        let images: Vec<Saved> = parse_json("its manifest.json", &list)?;
        Ok(images
            .into_iter()
            .map(|it| (it.repo_tags.clone().unwrap_or_default(), Listed::Saved(it)))
            .collect())
    }

    async fn plan(&self, listed: &Listed, pinned: Option<Digest>) -> Result<Plan> {
        let check_name = |digest| pinned.map_or(Ok(()), |pinned| check_digest(digest, pinned));
        match listed {
            Listed::Layout(entries) => {
                let entry = Platform::of_this_machine().choose(entries)?;
                check_name(entry.digest)?;
                Source::Archive(self).plan(entry.digest, Some(entry)).await
            }
            Listed::Saved(saved) => {
                let config = Self::read(self.member(&saved.config)?).await?;
                // With no manifest, the config's digest stands for the image. Its file is named by it.
                let digest = Digest::of(&config);
                let file_name = saved.config.trim_end_matches(".json").rsplit(['/', ':']).next();
                if let Some(named) = file_name.and_then(|name| name.parse().ok()) {
                    check_digest(digest, named).map_err(|error| error.within("config"))?;
                }
                check_name(digest)?;
                let parts = saved.layers.iter().flatten().map(|layer| self.member(layer).map(Part::Bare));
                Plan::new(digest, config, parts.collect::<Result<_>>()?)
            }
        }
    }
}

/// Entries of one name are the platforms of one image, and so are those that have only a platform.
fn group(entries: Vec<Descriptor>) -> Contents {
    let mut images: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        let mut names = NAME_ANNOTATIONS.iter().filter_map(|key| entry.annotations.as_ref()?.get(*key));
        // OCI's annotation often holds a tag alone.
        let name = names.find(|name| name.contains(['/', ':'])).cloned();
        let identity = (name.is_none() && entry.platform.is_none()).then_some(entry.digest);
        images.entry((name, identity)).or_default().push(entry);
    }
    images.into_iter().map(|((name, _), entries)| (Vec::from_iter(name), Listed::Layout(entries))).collect()
}
