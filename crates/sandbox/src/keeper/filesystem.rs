//! Builds mount namespaces. Each function leaves the caller inside the one that it worked on.

use std::fs::{DirBuilder, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
    mount_change,
};
use rustix::thread::{LinkNameSpaceType, UnshareFlags};

use super::enter;
use crate::PRIVATE_FOLDERS;
use crate::error::{Error, Result, Step};
use crate::protocol::{Bind, Place, RootSpec};
use crate::sys::{self, SingleThreaded};

/// Where a new file system is put together. It need only exist, since a mount covers it.
const WORKSHOP: &str = "/tmp";
pub const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
pub const DEVICE_LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
const WRITABLE_FOLDERS: [&str; 2] = ["/dev/shm", "/tmp"];
pub const WRITABLE: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
pub const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

pub fn make_root(alone: SingleThreaded, spec: &RootSpec) -> Result<Vec<OwnedFd>> {
    if let Some(Bind { target, .. }) = spec.binds.iter().find(|bind| bind.target.starts_with("/tmp")) {
        return Err(Error(format!(
            "cannot show {}: each sandbox has its own /tmp; move it",
            target.display()
        )));
    }
    alone.unshare(UnshareFlags::NEWNS).step("make a mount namespace")?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).step("detach mounts")?;

    // The kernel mounts a new /proc only where an old one is in full view. Each sandbox covers this one.
    let same =
        DEVICES.into_iter().chain(["/proc"]).map(|path| Bind { source: path.into(), target: path.into() });
    let mut layers: Vec<(PathBuf, Option<OwnedFd>)> = Vec::new();
    for Bind { source, target } in same.chain(spec.binds.iter().cloned()) {
        layers.push((target, Some(clone_tree(&source)?)));
    }
    let lies_in_a_bind =
        |path: &&PathBuf| spec.binds.iter().any(|it| path.starts_with(&it.target) && **path != it.target);
    layers.extend(spec.hidden.iter().filter(lies_in_a_bind).map(|path| (path.clone(), None)));
    layers.sort_by(|(a, _), (b, _)| a.cmp(b));

    mount_tmpfs(Path::new(WORKSHOP), "mode=0755")?;
    for folder in PRIVATE_FOLDERS.into_iter().chain(WRITABLE_FOLDERS) {
        make_folder(&staged(folder), 0o755)?;
    }
    for (path, text) in &spec.files {
        let file = File::options().write(true).create_new(true).mode(0o644).open(staged(path));
        file.and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()))
            .step("write a file in /etc")?;
    }
    // Before the binds, so that nothing is ever made in a folder of the host.
    spec.places.iter().try_for_each(make_place)?;
    DEVICE_LINKS.into_iter().try_for_each(|(link, to)| symlink(to, staged(link))).step("link devices")?;
    for (target, tree) in layers {
        // The way to a toolchain in a home folder can be passed through, but not listed.
        let is_secluded =
            spec.hidden.iter().any(|hidden| target.starts_with(hidden) && hidden.parent().is_some());
        match tree {
            Some(tree) => attach_at_new(tree, &staged(target), if is_secluded { 0o111 } else { 0o755 })?,
            None if staged(&target).is_dir() => mount_tmpfs(&staged(target), "mode=0111")?,
            None => {}
        }
    }

    switch_root(Path::new(WORKSHOP))?;
    let root = File::open("/").step("open the new root")?;
    sys::restrict_mounts(root.as_fd(), READ_ONLY).step("make the root read-only")?;
    Ok(vec![current_namespace()?, root.into()])
}

pub fn switch_root(new: &Path) -> Result<()> {
    std::env::set_current_dir(new).step("enter the new root")?;
    rustix::process::pivot_root(".", ".").step("switch to the new root")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).step("leave the host's root")
}

/// One file system in memory backs all the folders that a cell has of its own.
pub fn make_cell(alone: SingleThreaded, root: OwnedFd, places: &[Place]) -> Result<Vec<OwnedFd>> {
    enter::namespace(root.as_fd(), Some(LinkNameSpaceType::Mount))?;
    alone.unshare(UnshareFlags::NEWNS).step("make a mount namespace")?;
    mount_tmpfs(Path::new(WORKSHOP), "mode=0755,size=512m,nr_inodes=200k")?;
    let private = File::open(WORKSHOP).step("open the sandbox's folder")?;
    let folder = |path: &str, is_writable| Place { path: path.into(), is_file: false, is_writable };
    let own = PRIVATE_FOLDERS.map(|path| folder(path, false)).into_iter();
    let own = own.chain(WRITABLE_FOLDERS.map(|path| folder(path, true)));
    let mut places: Vec<_> =
        own.filter(|it| places.iter().all(|other| other.path != it.path)).chain(places.to_vec()).collect();
    places.sort_by(|a, b| a.path.cmp(&b.path));
    places.iter().try_for_each(make_place)?;
    // All are cloned first, since covering `/tmp` hides the workshop.
    let trees: Vec<_> = places.iter().map(|place| clone_tree(&staged(&place.path))).collect::<Result<_>>()?;
    for (place, tree) in places.iter().zip(trees) {
        attach(if place.is_writable { tree } else { restricted(tree, READ_ONLY)? }, &place.path)?;
    }
    Ok(vec![current_namespace()?, private.into()])
}

fn make_place(place: &Place) -> Result<()> {
    let path = staged(&place.path);
    path.parent().into_iter().try_for_each(|parent| make_folder(parent, 0o755))?;
    if !place.is_file {
        return make_folder(&path, if place.is_writable { 0o1777 } else { 0o755 });
    }
    let file = File::options().append(true).create(true).mode(0o644).open(path);
    file.map(drop).step(format_args!("make {}", place.path.display()))
}

pub fn mount(cell: OwnedFd, bind: &Bind, mode: MountAttrFlags) -> Result<Vec<OwnedFd>> {
    let tree = restricted(clone_tree(&bind.source)?, mode)?;
    enter::namespace(cell.as_fd(), Some(LinkNameSpaceType::Mount))?;
    attach(tree, &bind.target)?;
    Ok(Vec::new())
}

fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(WORKSHOP).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

pub fn current_namespace() -> Result<OwnedFd> {
    Ok(File::open("/proc/self/ns/mnt").step("open the mount namespace")?.into())
}

pub fn make_folder(path: &Path, mode: u32) -> Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path).step(format_args!("make {}", path.display()))
}

pub fn mount_tmpfs(path: &Path, options: &str) -> Result<()> {
    let options = std::ffi::CString::new(options).step("mount a file system")?;
    rustix::mount::mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options)
        .step(format_args!("mount a file system on {}", path.display()))
}

pub fn clone_tree(source: &Path) -> Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    rustix::mount::open_tree(CWD, source, flags).step(format_args!("bind {}", source.display()))
}

pub fn restricted(tree: OwnedFd, mode: MountAttrFlags) -> Result<OwnedFd> {
    let attributes = mode | MountAttrFlags::MOUNT_ATTR_NODEV;
    sys::restrict_mounts(tree.as_fd(), attributes).step("restrict a mount")?;
    Ok(tree)
}

pub fn attach(tree: OwnedFd, target: &Path) -> Result<()> {
    rustix::mount::move_mount(&tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .step(format_args!("mount {}", target.display()))
}

/// Makes the mount point first, and its parents with `parent_mode`.
pub fn attach_at_new(tree: OwnedFd, target: &Path, parent_mode: u32) -> Result<()> {
    let tree = File::from(tree);
    if !target.exists() {
        target.parent().into_iter().try_for_each(|parent| make_folder(parent, parent_mode))?;
        let is_folder = tree.metadata().step("inspect a mount")?.is_dir();
        let made = if is_folder { std::fs::create_dir(target) } else { File::create(target).map(drop) };
        made.step(format_args!("make {}", target.display()))?;
    }
    attach(tree.into(), target)
}
