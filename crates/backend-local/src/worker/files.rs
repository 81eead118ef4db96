//! The files that are a worker's own: its code, its secrets and its temporary folder.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use hearth_model::{Failure, Reason, Sensitive, Volume};
use hearth_sandbox::{Access, Bind, Cell, PRIVATE_FOLDERS};
use rustix::fs::{Mode, OFlags};

use super::Assignment;
use crate::disk::is_plain;
use crate::runtime::{Prepared, Variables, View};
use crate::unavailable;

/// Up to this size, copying a file is quicker than asking the keeper to mount it.
const MAX_COPIED: u64 = 64 << 10;
const MAX_COPIED_FILES: usize = 4;
/// The code is a file or folder in this one...
const CODE_FOLDER: &str = "/userfunc";
/// ...or is this one.
const CODE_ROOT: &str = "/kubeless";
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];

pub struct Files {
    /// The folder, as the server reaches it, that stands for `/` to the worker's own files.
    top: PathBuf,
    /// Without one the worker sees `top` where it really is.
    cell: Option<Cell>,
}

/// A folder on the host that is removed when this is dropped.
pub struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

impl Files {
    pub async fn new(
        runtime: &Prepared,
        name: &str,
        volumes: &[Volume],
    ) -> Result<(Self, Access, Option<Scratch>), Failure> {
        let (files, access, scratch) = match &runtime.view {
            View::Private(root) => {
                let with_volumes = runtime.root_with(volumes).await?;
                let root = with_volumes.as_ref().unwrap_or(root);
                let (cell, access) = runtime.host.keeper.make_cell(root).await.map_err(unavailable)?;
                (Self { top: cell_folder(&cell), cell: Some(cell) }, access, None)
            }
            View::Host(readable) => {
                let files = Self { top: runtime.host.scratch.join(name), cell: None };
                let scratch = Scratch(files.top.clone());
                let access = files.make_folders(readable).map_err(unavailable)?;
                (files, access, Some(scratch))
            }
        };
        if let Some(folder) = runtime.worker.beside_code {
            let link = files.reach(CODE_FOLDER).join(folder);
            std::os::unix::fs::symlink(runtime.paths.libraries.join(folder), link).map_err(unavailable)?;
        }
        Ok((files, access, scratch))
    }

    fn make_folders(&self, readable: &[PathBuf]) -> io::Result<Access> {
        let (code, temporary) = ([CODE_FOLDER, CODE_ROOT].map(|it| self.reach(it)), self.reach("/tmp"));
        code.iter().try_for_each(fs::create_dir_all)?;
        fs::create_dir(&temporary)?;
        rustix::fs::chmod(&temporary, Mode::from_raw_mode(0o1777))?;
        Ok(host_access(readable.iter().chain(&code), &[&temporary]))
    }

    pub fn cell(&self) -> Option<&Cell> {
        self.cell.as_ref()
    }

    /// Its `/tmp`, if that is on disk. A cell's is in memory, and has a size.
    pub fn temporary_on_disk(&self) -> Option<PathBuf> {
        self.cell.is_none().then(|| self.reach("/tmp"))
    }

    /// Tells a worker that has no `/tmp` of its own where to write instead.
    pub fn variables(&self) -> Variables {
        let folder = Sensitive(self.as_seen("/tmp").to_string_lossy().into_owned());
        let names = ["HOME", "TMPDIR"].into_iter().filter(|_| self.cell.is_none());
        names.map(|name| (name.to_owned(), folder.clone())).collect()
    }

    /// Puts a function's code and files in their places.
    pub async fn fill(&self, runtime: &Prepared, name: &str, assignment: &Assignment) -> Result<(), Failure> {
        let Assignment { workload, code: source } = assignment;
        let handler = crate::handler_of(workload)?;
        let code_path = &handler.code.path;
        let is_root = code_path == CODE_ROOT;
        let place = if is_root { self.reach(CODE_ROOT) } else { private_place(&self.top, code_path, &[])? };
        let cannot = |error| unavailable(format!("cannot put the function's files in place: {error}"));
        let Some(cell) = &self.cell else {
            let source = source.to_owned();
            tokio::task::spawn_blocking(move || link_tree(&source, &place))
                .await
                .map_err(unavailable)?
                .map_err(cannot)?;
            return Ok(());
        };

        let about = fs::metadata(source).map_err(cannot)?;
        if about.is_file() && about.len() <= MAX_COPIED {
            fs::write(&place, fs::read(source).map_err(cannot)?).map_err(cannot)?;
        } else if let Some(names) = is_root.then(|| few_small_files(source)).flatten() {
            let copy = |name| fs::copy(source.join(name), place.join(name)).map(drop);
            names.iter().try_for_each(copy).map_err(cannot)?;
        } else {
            if about.is_dir() { fs::create_dir_all(&place) } else { fs::write(&place, "") }
                .map_err(cannot)?;
            let bind = Bind { source: source.to_owned(), target: code_path.into() };
            runtime.host.keeper.mount(cell, bind).await.map_err(unavailable)?;
        }
        let owner = &workload.owner;
        fs::write(self.reach("/etc/podinfo/name"), format!("{}-{name}", owner.name)).map_err(cannot)?;
        fs::write(self.reach("/etc/podinfo/namespace"), &*owner.namespace).map_err(cannot)?;
        for file in &workload.files {
            let place = private_place(&self.top, &file.path, &workload.volumes)?;
            place.parent().into_iter().try_for_each(fs::create_dir_all).map_err(cannot)?;
            fs::write(place, &file.content.0).map_err(cannot)?;
        }
        Ok(())
    }

    fn reach(&self, path: &str) -> PathBuf {
        self.top.join(path.trim_start_matches('/'))
    }

    /// Where the worker finds one of its own files.
    pub fn as_seen(&self, path: &str) -> PathBuf {
        if self.cell.is_some() { path.into() } else { self.reach(path) }
    }
}

/// Where a sandbox's own file is, beneath the folder that stands for its `/`.
pub fn private_place(top: &Path, path: &str, volumes: &[Volume]) -> Result<PathBuf, Failure> {
    let is_in = |volume: &Volume| Path::new(path).strip_prefix(&volume.path).is_ok_and(is_plain);
    if !is_in_private_folder(Path::new(path)) && !volumes.iter().any(is_in) {
        let detail =
            format!("cannot mount {path}: it must be in a volume or in {}", PRIVATE_FOLDERS.join(", "));
        return Err(Failure::new(Reason::SpecializationFailed, detail));
    }
    Ok(top.join(path.trim_start_matches('/')))
}

/// Where the server reaches the folders that a cell has of its own.
pub fn cell_folder(cell: &Cell) -> PathBuf {
    format!("/proc/self/fd/{}", cell.private.as_raw_fd()).into()
}

/// For a sandbox on the host's own file system.
pub fn host_access<'a>(readable: impl Iterator<Item = &'a PathBuf>, writable: &[&Path]) -> Access {
    let open = |path: &Path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
    let read: Vec<OwnedFd> = readable.filter_map(|path| open(path)).collect();
    Access {
        read,
        write: DEVICES.map(Path::new).into_iter().chain(writable.iter().copied()).filter_map(open).collect(),
    }
}

fn is_in_private_folder(path: &Path) -> bool {
    let rests = PRIVATE_FOLDERS.iter().filter_map(|folder| path.strip_prefix(folder).ok());
    rests.into_iter().any(|rest| is_plain(rest) && rest.file_name().is_some())
}

/// The names of all that is in `folder`, if that is quicker to copy than to mount.
fn few_small_files(folder: &Path) -> Option<Vec<OsString>> {
    let (mut names, mut bytes) = (Vec::new(), 0);
    for entry in fs::read_dir(folder).ok()? {
        let entry = entry.ok()?;
        bytes += entry.metadata().ok().filter(fs::Metadata::is_file)?.len();
        names.push(entry.file_name());
        if bytes > MAX_COPIED || names.len() > MAX_COPIED_FILES {
            return None;
        }
    }
    Some(names)
}

fn link_tree(source: &Path, target: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(source)?.is_dir() {
        return fs::hard_link(source, target);
    }
    fs::create_dir_all(target)?;
    fs::read_dir(source)?.try_for_each(|entry| {
        let name = entry?.file_name();
        link_tree(&source.join(&name), &target.join(&name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_beneath_the_private_folders_are_written() {
        assert!(is_in_private_folder(Path::new("/secrets/default/db/..data")));
        for path in
            ["/secrets", "/secrets/../etc/passwd", "/secretsx/a", "/etc/passwd", "secrets/a", "/tmp/a"]
        {
            assert!(!is_in_private_folder(Path::new(path)), "{path}");
        }
    }
}
