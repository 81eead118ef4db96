//! Turns a backup into a data folder. It is unpacked and checked beside its place, and then renamed.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown, lchown};
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use hearth_apiserver::untouched;
use hearth_artifacts::images::remove_tree;
use rustix::fs::{Mode, OFlags};

use crate::error::{Error, Result, damaged, failed_to};
use crate::formats;
use crate::hold::{self, Server};
use crate::layout::{FAILURES, KEY, OBJECTS, RESTORING, STATE};
use crate::stream::{CHECKSUM, CHECKSUM_BYTES, FORMAT, MANIFEST, Manifest, Summed, Tally};
use crate::unpack::{Owners, Unpacker};

/// The tar library keeps an entry's long name in memory, however long that claims to be.
const MAX_HEADER_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Restored {
    /// Whether it has encrypted Secrets and not their key.
    pub needs_key: bool,
}

/// `sandbox_id` is the user that a server which runs as root gives volumes and layers to.
pub fn restore(folder: &Path, backup: &mut dyn Read, sandbox_id: u32) -> Result<Restored> {
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    let owners = owners(folder, sandbox_id);
    let restored = missing.iter().rev().try_for_each(|it| create_for(it, owners));
    let restored = restored.and_then(|()| fill(folder, backup, owners));
    if restored.is_err() {
        missing.iter().for_each(|made| _ = fs::remove_dir(made));
    }
    restored
}

/// Root restores for whoever owns the place.
fn owners(folder: &Path, sandbox_id: u32) -> Owners {
    let nearest = folder.ancestors().find_map(|it| it.metadata().ok());
    match nearest.filter(|_| rustix::process::geteuid().is_root()).map(|it| (it.uid(), it.gid())) {
        None => Owners::default(),
        Some((0, _)) => Owners { server: None, trees: Some((sandbox_id, sandbox_id)) },
        other => Owners { server: other, trees: other },
    }
}

fn create_for(folder: &Path, owners: Owners) -> Result<()> {
    let (user, group) = owners.server.unzip();
    let made = DirBuilder::new().mode(0o700).create(folder).and_then(|()| lchown(folder, user, group));
    made.map_err(failed_to("create", folder))
}

fn fill(folder: &Path, backup: &mut dyn Read, owners: Owners) -> Result<Restored> {
    let (staging, state) = (folder.join(RESTORING), folder.join(STATE));
    let lock = File::open(folder).map_err(failed_to("open", folder))?;
    if !hold::is_taken(lock.try_lock(), folder)? {
        return Err(Error::Restoring(folder.into()));
    }
    check_vacant(folder)?;
    if staging.exists() {
        remove_tree(&staging).map_err(failed_to("remove", &staging))?;
    }
    let top = create_private(&staging).map_err(failed_to("create", &staging))?;
    // Whoever owns the folder above cannot turn this path aside.
    let way_in = PathBuf::from(format!("/proc/self/fd/{}", top.as_raw_fd()));
    let restored = unpack(backup, Unpacker::new(way_in, owners)).and_then(|()| examine(&staging));
    let put_in_place = || -> io::Result<()> {
        let (user, group) = owners.server.unzip();
        fchown(&top, user, group)?;
        rustix::fs::syncfs(&top)?;
        // This fails if a server has started meanwhile, since its `state` is not empty.
        fs::rename(&staging, &state)?;
        lock.sync_all()
    };
    let restored = restored.and_then(|it| put_in_place().map(|()| it).map_err(failed_to("create", &state)));
    restored.inspect_err(|_| _ = remove_tree(&staging))
}

fn check_vacant(folder: &Path) -> Result<()> {
    if matches!(hold::server_on(&folder.join(STATE))?, Server::Running) {
        return Err(Error::InUse(folder.into()));
    }
    for entry in fs::read_dir(folder).map_err(failed_to("read", folder))? {
        let name = entry.map_err(failed_to("read", folder))?.file_name();
        if name != RESTORING && name != "lost+found" {
            return Err(Error::NotEmpty { folder: folder.into(), held: name.to_string_lossy().into() });
        }
    }
    Ok(())
}

fn create_private(path: &Path) -> io::Result<File> {
    DirBuilder::new().mode(0o700).create(path)?;
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let is_own = folder.metadata()?.uid() == rustix::process::geteuid().as_raw();
    if is_own { Ok(folder) } else { Err(io::Error::other("it belongs to another user")) }
}

fn unpack(backup: &mut dyn Read, mut unpacker: Unpacker) -> Result<()> {
    let tally = Tally::default();
    let mut tar =
        tar::Archive::new(Summed(GzDecoder::new(BufReader::with_capacity(1 << 18, backup)), &tally));
    let mut entries = tar.entries().map_err(damaged)?;
    tally.ration.set(Some(MAX_HEADER_BYTES));
    let first = entries.next().and_then(|it| it.ok()).filter(|it| *it.path_bytes() == *MANIFEST.as_bytes());
    let Manifest { format: found, .. } =
        serde_json::from_reader(first.ok_or(Error::NotABackup)?).map_err(damaged)?;
    if found > FORMAT {
        return Err(Error::NewerFormat { what: "the backup".into(), found, known: FORMAT });
    }
    loop {
        tally.ration.set(Some(MAX_HEADER_BYTES));
        let mut entry =
            entries.next().ok_or_else(|| damaged("it ends before its checksum"))?.map_err(damaged)?;
        let name = entry.path().map_err(damaged)?.into_owned();
        if name == Path::new(CHECKSUM) {
            let (sum, mut stated) = (tally.sum(), Vec::new());
            entry.take(CHECKSUM_BYTES).read_to_end(&mut stated).map_err(damaged)?;
            if stated != sum.as_bytes() {
                return Err(damaged("its checksum does not match"));
            }
            break;
        }
        tally.ration.set(None);
        unpacker.add(&name, &mut entry)?;
    }
    if entries.next().transpose().map_err(damaged)?.is_some() {
        return Err(damaged("something follows its checksum"));
    }
    // gzip's own sum comes last.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    unpacker.finish()
}

fn examine(state: &Path) -> Result<Restored> {
    formats::check(state).map_err(|error| error.naming_original(state, Path::new("the backup's state")))?;
    let [objects, failures] =
        [OBJECTS, FAILURES].map(|name| untouched::open(&state.join(name)).map_err(damaged));
    let (objects, failures) = (objects?.ok_or_else(|| damaged("it holds no objects"))?, failures?);
    for database in failures.iter().chain([&objects]) {
        let verdict: String =
            database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(damaged)?;
        if verdict != "ok" {
            return Err(damaged(verdict));
        }
    }
    let encrypted =
        "SELECT 1 FROM objects, pragma_user_version WHERE resource = 'secrets' AND user_version > 1";
    let has_secrets = objects.prepare(encrypted).and_then(|mut query| query.exists([])).map_err(damaged)?;
    Ok(Restored { needs_key: has_secrets && !state.join(KEY).exists() })
}
