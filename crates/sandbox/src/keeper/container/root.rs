//! Makes an image the root of this process, and mounts volumes in it.
//!
//! No path of the image is used until the host's file system is out of reach.

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};
use rustix::thread::LinkNameSpaceType;

use super::tree::{Kind, Tree, file_type};
use super::workshop::{self, EMPTY, KERNEL_FOLDERS, ROOT, UPPER, WORK};
use crate::container::{ContainerSpec, VolumeMount};
use crate::error::{Error, Result, Step};
use crate::keeper::enter;
use crate::keeper::filesystem::{READ_ONLY, WRITABLE, current_namespace, restricted, switch_root};
use crate::sys;

const NO_PRIVILEGE: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// A mount for each, attached nowhere yet.
pub fn clone_volumes(mounts: &[VolumeMount], memories: Vec<OwnedFd>) -> Result<Vec<OwnedFd>> {
    let clone = |mount: &VolumeMount| {
        let Some(index) = mount.memory else {
            let mode = if mount.read_only { READ_ONLY } else { WRITABLE };
            return restricted(clone_part(&mount.folder, mount)?, mode);
        };
        let memory = memories.get(index).ok_or_else(|| Error("too many files are open".into()))?;
        let own = current_namespace()?;
        enter::namespace(memory.as_fd(), Some(LinkNameSpaceType::Mount))?;
        let tree = clone_part(&workshop::path(&mount.folder), mount)?;
        enter::namespace(own.as_fd(), Some(LinkNameSpaceType::Mount))?;
        Ok(tree)
    };
    mounts.iter().map(clone).collect()
}

fn clone_part(folder: &Path, mount: &VolumeMount) -> Result<OwnedFd> {
    let part = mount.sub_path.as_deref().unwrap_or(Path::new(""));
    let found = Tree::at(folder)?.make(part, Kind::Either);
    let found =
        found.step(format_args!("find the subPath {} for {}", part.display(), mount.target.display()))?;
    clone_mount(&found).step(format_args!("bind the volume for {}", mount.target.display()))
}

fn clone_mount(place: &OwnedFd) -> rustix::io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    rustix::mount::open_tree(place, "", how | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE)
}

fn attach(tree: &OwnedFd, place: &OwnedFd) -> rustix::io::Result<()> {
    let by_descriptor = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    rustix::mount::move_mount(tree, "", place, "", by_descriptor)
}

pub fn enter(spec: &ContainerSpec) -> Result<Tree> {
    let size = format!("size={}", spec.writable_bytes.max(1));
    rustix::mount::mount_remount(workshop::path(""), NO_PRIVILEGE, size).step("bound the writable layer")?;
    mount_layers(spec)?;
    let root = workshop::path(ROOT);
    for folder in KERNEL_FOLDERS {
        rustix::mount::mount_move(workshop::path(folder), root.join(folder))
            .step(format_args!("mount /{folder}"))?;
    }
    switch_root(&root)?;
    Tree::at(Path::new("/"))
}

/// Names each folder by a descriptor's number: any image then fits in the options, on any kernel, and the
/// container's list of mounts shows no path of the host.
fn mount_layers(spec: &ContainerSpec) -> Result<()> {
    let empty = [workshop::path(EMPTY)];
    let layers = if spec.layers.is_empty() { &empty[..] } else { &spec.layers };
    let layers: Vec<_> = layers.iter().map(|layer| Tree::at(layer)).collect::<Result<_>>()?;
    let numbers: Vec<_> = layers.iter().map(|layer| layer.0.as_raw_fd().to_string()).collect();
    std::env::set_current_dir(workshop::path("proc/self/fd")).step("enter /proc")?;
    let (lower, upper, work) = (numbers.join(":"), workshop::path(UPPER), workshop::path(WORK));
    let options =
        format!("userxattr,lowerdir={lower},upperdir={},workdir={}", upper.display(), work.display());
    let options = CString::new(options).step("mount the image")?;
    rustix::mount::mount("overlay", workshop::path(ROOT), "overlay", NO_PRIVILEGE, &*options)
        .step("mount the image (it needs the kernel's overlay module, and a data folder that is not on one)")
}

/// Adds what the image lacks, mounts the volumes, and then makes read-only what must be.
pub fn complete(root: &Tree, spec: &ContainerSpec, volumes: Vec<OwnedFd>) -> Result<()> {
    let etc = root.make(Path::new("/etc"), Kind::Folder).step("make /etc")?;
    for (name, text) in &spec.etc {
        replace_file(&etc, name, text).step(format_args!("write /etc/{name}"))?;
    }
    if spec.read_only_root {
        // As a mount of its own, it stays writable.
        let temporary = root.open(Path::new("/tmp"), Kind::Folder);
        temporary.and_then(|place| attach(&clone_mount(&place)?, &place)).step("mount /tmp")?;
    }
    for (mount, tree) in spec.mounts.iter().zip(&volumes) {
        let kind = if file_type(tree) == Ok(FileType::Directory) { Kind::Folder } else { Kind::File };
        let attached = root.make(&mount.target, kind).and_then(|place| attach(tree, &place));
        attached.step(format_args!("mount a volume at {}", mount.target.display()))?;
    }
    let directory = &spec.invocation.directory;
    root.make(directory, Kind::Folder)
        .step(format_args!("make the working folder {}", directory.display()))?;
    if let Some(path) = &spec.message_path {
        let file = root.make(path, Kind::File).step(format_args!("make {}", path.display()))?;
        if spec.read_only_root {
            clone_mount(&file).and_then(|tree| attach(&tree, &file)).step("mount the message file")?;
        }
    }
    let read_only = spec.mounts.iter().zip(&volumes).filter(|(mount, _)| mount.read_only).map(|it| it.1);
    for mount in read_only.chain(spec.read_only_root.then_some(&root.0)) {
        sys::restrict_one_mount(mount.as_fd(), READ_ONLY).step("make a mount read-only")?;
    }
    Ok(())
}

fn replace_file(folder: &OwnedFd, name: &str, text: &str) -> std::io::Result<()> {
    // The image's may be a link.
    _ = rustix::fs::unlinkat(folder, name, AtFlags::empty());
    let new = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    File::from(rustix::fs::openat(folder, name, new, Mode::from(0o644))?).write_all(text.as_bytes())
}
