//! Unpacks one layer.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hearth_model::Digest;
use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::blob::{Blob, Hashing};
use super::compression::{BUFFER_BYTES, decompress};
use super::error::{Result, refused};
use super::job::Allowance;
use super::tarball::{self, Entry, below_root, quoted, unreadable};
use super::tree::{Attributes, Tree};

const MAX_ENTRIES: usize = 1_000_000;
/// What a folder takes on disk, though the tar file need not even name it.
const FOLDER_BYTES: u64 = 4096;
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..wh..opq";
const AUFS_INTERNAL: &[u8] = b".wh..wh.";

/// What is stored beside a layer's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub bytes: u64,
    /// Its root is opaque. overlayfs ignores that mark there, so the layers below are not to be mounted.
    pub hides_lower: bool,
    pub devices_left_out: usize,
}

/// After an error, `root` holds some of the layer.
pub fn unpack(
    blob: Blob,
    diff_id: Digest,
    root: PathBuf,
    owner: Option<u32>,
    allowance: &Allowance,
) -> Result<Layer> {
    let meter = Meter { allowance, spent: Cell::new(0) };
    let content = decompress(&blob).unwrap_or_else(|| Box::new(blob));
    let mut source = BufReader::with_capacity(BUFFER_BYTES, Hashing::new(Metered(content, &meter)));
    let (mut tree, mut layer, mut entries) = (Tree::create(root, owner)?, Layer::default(), 0);
    tarball::walk(&mut source, |entry| {
        entries += 1;
        if entries > MAX_ENTRIES {
            return Err(refused(format_args!("it has more than {MAX_ENTRIES} entries")));
        }
        if entry.header().entry_type().is_gnu_sparse() {
            meter.spend(entry.size())?;
        }
        let (name, folders) = (entry.path_bytes().into_owned(), tree.folder_count());
        add(&mut tree, &mut layer, &name, entry)
            .map_err(|error| error.within(format_args!("entry {}", quoted(&name))))?;
        meter.spend(tree.folder_count().saturating_sub(folders) as u64 * FOLDER_BYTES)
    })?;
    let found = source.into_inner().digest();
    if found != diff_id {
        return Err(refused(format_args!(
            "it unpacks to sha256:{found}, which does not match its diff id, sha256:{diff_id}"
        )));
    }
    tree.finish()?;
    Ok(Layer { bytes: meter.spent.get(), ..layer })
}

fn add(tree: &mut Tree, layer: &mut Layer, name: &[u8], entry: &mut Entry) -> Result<()> {
    let path = below_root(name).ok_or_else(|| refused("it escapes the layer's root by its path"))?;
    let file_name = path.file_name().unwrap_or_default().as_bytes();
    if file_name != OPAQUE && path.iter().any(|part| part.as_bytes().starts_with(AUFS_INTERNAL)) {
        return Ok(());
    }
    let place = tree.locate(&path)?;
    if let Some(hidden) = file_name.strip_prefix(WHITEOUT) {
        let folder = place.parent().unwrap_or(&place);
        return match hidden {
            b"" | b"." | b".." => Err(refused("it escapes its folder, by a whiteout that names no file")),
            _ if file_name != OPAQUE => tree.whiteout(&folder.join(OsStr::from_bytes(hidden))),
            _ if folder.as_os_str().is_empty() => {
                layer.hides_lower = true;
                Ok(())
            }
            _ => tree.make_opaque(folder),
        };
    }
    let header = entry.header();
    let modified = header.mtime().ok().and_then(|time| time.try_into().ok()).unwrap_or_default();
    let attributes = Attributes { mode: header.mode().map_err(unreadable)?, modified };
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    match header.entry_type() {
        EntryType::Directory => return tree.folder(&place, attributes),
        // As the oldest tar programs wrote a folder.
        EntryType::Regular if name.ends_with(b"/") => return tree.folder(&place, attributes),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            check_not_pax_sparse(entry)?;
            tarball::copy(entry, &mut tree.file(&place)?, &place)?;
        }
        EntryType::Symlink => tree.symlink(&place, Path::new(OsStr::from_bytes(&target)))?,
        EntryType::Link => {
            let escapes =
                || format!("it escapes the layer's root through a hard link to {}", quoted(&target));
            return tree.hard_link(&place, &below_root(&target).ok_or_else(|| refused(escapes()))?);
        }
        EntryType::Fifo => tree.fifo(&place)?,
        EntryType::Char | EntryType::Block => {
            layer.devices_left_out += 1;
            return Ok(());
        }
        other => return Err(refused(format_args!("its tar type is unknown: {}", quoted([other.as_byte()])))),
    }
    tree.set_attributes(&place, attributes)
}

/// The library would take such a file's map of holes for its content.
fn check_not_pax_sparse(entry: &mut Entry) -> Result<()> {
    let mut attributes = entry.pax_extensions().map_err(unreadable)?.into_iter().flatten().flatten();
    if attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")) {
        return Err(refused("it is a sparse file in PAX form; make the layer without tar's --sparse"));
    }
    Ok(())
}

struct Meter<'a> {
    allowance: &'a Allowance,
    spent: Cell<u64>,
}

impl Meter<'_> {
    fn spend(&self, bytes: u64) -> Result<()> {
        self.allowance.spend_on_disk(bytes).map(|()| self.spent.set(self.spent.get() + bytes))
    }
}

struct Metered<'a>(Box<dyn Read>, &'a Meter<'a>);

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.spend(count as u64).map(|()| count).map_err(io::Error::other)
    }
}
