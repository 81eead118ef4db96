//! The part of a container's file system that is the same for every image, and so is made ahead.
//!
//! One file system in memory holds the writable layer and `/dev`, so that one size bounds them both.

use std::ffi::CStr;
use std::fs::{self, File, Permissions};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;
use rustix::thread::UnshareFlags;

use crate::SANDBOX_ID;
use crate::error::{Result, Step};
use crate::keeper::filesystem::{
    DEVICE_LINKS, DEVICES, READ_ONLY, attach, attach_at_new, clone_tree, current_namespace, make_folder,
    mount_tmpfs,
};
use crate::sys::{self, SingleThreaded};

/// A mount covers it, so it is a folder that every machine has and that never holds the data folder.
const WORKSHOP: &str = "/sys";
/// Moved into the image's root. The writable layer has a folder for each, which hides any link of the image.
pub const KERNEL_FOLDERS: [&str; 3] = ["dev", "proc", "sys"];
pub const UPPER: &str = "upper";
pub const WORK: &str = "work";
pub const ROOT: &str = "root";
pub const EMPTY: &str = "empty";

#[rustfmt::skip]
const MASKED: &[&str] = &[
    "proc/acpi", "proc/asound", "proc/interrupts", "proc/kcore", "proc/keys", "proc/latency_stats",
    "proc/sched_debug", "proc/scsi", "proc/timer_list", "proc/timer_stats",
    "sys/firmware", "sys/devices/virtual/powercap",
];
const UNWRITABLE: [&str; 5] = ["proc/bus", "proc/fs", "proc/irq", "proc/sys", "proc/sysrq-trigger"];
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV).union(MountFlags::NOEXEC);

pub fn path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(WORKSHOP).join(name)
}

/// For a process in new mount, process, network and cgroup namespaces.
pub fn furnish(cgroups: &[(String, PathBuf)]) -> Result<()> {
    // Before the workshop covers them.
    let cgroups: Vec<_> =
        cgroups.iter().map(|(name, folder)| Ok((name, clone_tree(folder)?))).collect::<Result<_>>()?;
    mount_tmpfs(Path::new(WORKSHOP), "mode=0755,nr_inodes=200k")?;
    for folder in [UPPER, WORK, ROOT, EMPTY] {
        make_folder(&path(folder), 0o755)?;
    }
    for folder in KERNEL_FOLDERS {
        make_folder(&path(folder), 0o755).and(make_folder(&path(UPPER).join(folder), 0o755))?;
    }
    make_shared_folder(&path(UPPER).join("tmp"))?;
    make_devices()?;

    mount_kernel("proc", "proc", INERT, None)?;
    mount_kernel("sysfs", "sys", INERT | MountFlags::RDONLY, None)?;
    if cgroups.iter().all(|(name, _)| !name.is_empty()) {
        mount_tmpfs(&path("sys/fs/cgroup"), "mode=0755")?;
    }
    for (name, tree) in cgroups {
        attach_at_new(tree, &path("sys/fs/cgroup").join(name), 0o755)?;
    }
    for place in MASKED.iter().map(path) {
        let Ok(about) = fs::metadata(&place) else { continue };
        show_read_only(&if about.is_dir() { path(EMPTY) } else { "/dev/null".into() }, &place)?;
    }
    for place in UNWRITABLE.map(path).iter().filter(|place| place.exists()) {
        show_read_only(place, place)?;
    }
    let sys = File::open(path("sys")).step("open /sys")?;
    sys::restrict_mounts(sys.as_fd(), READ_ONLY).step("make /sys read-only")
}

fn make_devices() -> Result<()> {
    let staged = |device: &str| path(device.trim_start_matches('/'));
    // Only a mount can be moved.
    attach(clone_tree(&path("dev"))?, &path("dev"))?;
    for device in DEVICES.into_iter().chain(["/dev/tty"]) {
        attach_at_new(clone_tree(Path::new(device))?, &staged(device), 0o755)?;
    }
    for (link, to) in DEVICE_LINKS.into_iter().chain([("/dev/ptmx", "pts/ptmx")]) {
        symlink(to, staged(link)).step("link devices")?;
    }
    make_shared_folder(&path("dev/shm"))?;
    make_folder(&path("dev/pts"), 0o755)?;
    let options = c"newinstance,ptmxmode=0666,mode=0620,max=256";
    mount_kernel("devpts", "dev/pts", MountFlags::NOSUID | MountFlags::NOEXEC, Some(options))
}

fn make_shared_folder(path: &Path) -> Result<()> {
    make_folder(path, 0o755)?;
    fs::set_permissions(path, Permissions::from_mode(0o1777)).step("open a folder to all")
}

fn mount_kernel(kind: &str, place: &str, flags: MountFlags, options: Option<&CStr>) -> Result<()> {
    rustix::mount::mount(kind, path(place), kind, flags, options).step(format_args!("mount /{place}"))
}

fn show_read_only(source: &Path, target: &Path) -> Result<()> {
    let tree = clone_tree(source)?;
    sys::restrict_mounts(tree.as_fd(), READ_ONLY).step("restrict a mount")?;
    attach(tree, target)
}

/// A mount can be cloned only from a namespace that holds it, so each has one. Leaves the caller inside.
pub fn make_memory(alone: SingleThreaded, max_bytes: u64) -> Result<Vec<OwnedFd>> {
    alone.unshare(UnshareFlags::NEWNS).step("make a mount namespace")?;
    // To the kernel, a size of 0 means no limit.
    let size = max_bytes.max(1);
    let options = format!("mode=0777,uid={SANDBOX_ID},gid={SANDBOX_ID},nr_inodes=200k,size={size}");
    mount_tmpfs(Path::new(WORKSHOP), &options)?;
    Ok(vec![current_namespace()?, File::open(WORKSHOP).step("open a volume")?.into()])
}
