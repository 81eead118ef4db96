//! The programs at the front of a build's `PATH`.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hearth_builds::disk::make_executable;

use super::workspace::{TOOLS, Workspace};
use crate::runtime::Prepared;

/// Fission's builders are Alpine images, whose `sh` knows `[[` and `pipefail`. Debian's does not.
const SHELLS: [&str; 3] = ["/bin/bash", "/usr/bin/bash", "/bin/sh"];

/// Public files that installers read. Under Landlock alone they would exist but be denied, and that is fatal.
const SYSTEM_FILES: [&str; 6] = [
    "/etc/debian_version",
    "/etc/lsb-release",
    "/etc/redhat-release",
    "/etc/alpine-release",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
];

/// Returns what they need of the host, beyond what a function sees.
pub fn install(workspace: &Workspace, runtime: &Prepared) -> io::Result<Vec<PathBuf>> {
    let (builder, toolchain) = (&runtime.worker.builder, &runtime.paths.toolchain);
    let place = |name: &str| workspace.on_host(TOOLS).join(name);
    for (name, script) in runtime.worker.build_scripts() {
        std::fs::write(place(name), script)?;
        make_executable(&place(name))?;
    }
    builder.aliases.iter().try_for_each(|name| symlink(toolchain, place(name)))?;
    if let Some(shell) = SHELLS.into_iter().find(|shell| Path::new(shell).exists()) {
        symlink(shell, place("sh"))?;
    }

    // Headers, for dependencies that have to be compiled.
    let mut needed = Vec::from_iter(toolchain.ancestors().nth(2).map(|prefix| prefix.join("include")));
    needed.extend(SYSTEM_FILES.iter().chain(&builder.host_paths).map(PathBuf::from));
    for name in &builder.companions {
        let Some(program) = find(name, toolchain) else { continue };
        symlink(&program, place(name))?;
        needed.extend(package_of(&program));
    }
    Ok(needed)
}

fn find(name: &str, toolchain: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = toolchain.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
    folders.find_map(|folder| folder.join(name).canonicalize().ok())
}

/// A program in a `node_modules` needs the rest of its package.
fn package_of(program: &Path) -> Option<PathBuf> {
    let is_package = |folder: &&Path| folder.parent().is_some_and(|parent| parent.ends_with("node_modules"));
    program.ancestors().find(is_package).map(Path::to_owned)
}
