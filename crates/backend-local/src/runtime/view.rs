//! What a function sees of the host.

use std::path::{Path, PathBuf};

use hearth_model::{Volume, VolumeKind};
use hearth_runtimes::Paths;
use hearth_sandbox::{Bind, Place, RootSpec, SANDBOX_ID};

use crate::network;

/// Where the worker and its libraries appear in a sandbox.
const WORKER: &str = "/opt/hearth/worker";
const LIBRARIES: &str = "/opt/hearth/libraries";
const SHIM: &str = "/opt/hearth/hearth";

/// Programs and public data. The rest of `/etc` may hold credentials.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/mime.types",
    "/etc/protocols", "/etc/services", "/etc/fonts", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates", "/etc/crypto-policies", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
];

/// What a sandbox with a root of its own gets a stand-in for.
const HOST_ONLY: [&str; 6] =
    ["/proc", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/resolv.conf"];

pub fn system_paths() -> Vec<PathBuf> {
    SYSTEM.iter().map(PathBuf::from).filter(|path| path.exists()).collect()
}

/// What a worker may read where there is no mount namespace.
pub fn readable_paths(toolchain: &[PathBuf], shim: Option<&Path>, on_host: &Paths) -> Vec<PathBuf> {
    let own = [&*on_host.worker, &on_host.libraries].into_iter().chain(shim).map(Path::to_owned);
    system_paths()
        .into_iter()
        .chain(HOST_ONLY.map(PathBuf::from))
        .chain(toolchain.iter().cloned())
        .chain(own)
        .collect()
}

/// A private root, and where the worker's parts are in it. A toolchain keeps its path: Python, if
/// moved, silently loads another's libraries.
pub fn root(
    toolchain: &[PathBuf],
    shim: Option<&Path>,
    on_host: &Paths,
    data_dir: &Path,
    private_network: bool,
) -> (RootSpec, Paths) {
    let inside = Paths {
        toolchain: on_host.toolchain.clone(),
        worker: WORKER.into(),
        libraries: LIBRARIES.into(),
        shim: SHIM.into(),
    };
    let system = system_paths();
    let toolchain: Vec<_> = toolchain.iter().filter(|path| !system.contains(path)).cloned().collect();
    let mut binds: Vec<_> =
        system.into_iter().chain(toolchain).map(|it| Bind { source: it.clone(), target: it }).collect();
    binds.push(Bind { source: on_host.worker.clone(), target: inside.worker.clone() });
    binds.push(Bind { source: on_host.libraries.clone(), target: inside.libraries.clone() });
    binds.extend(shim.map(|source| Bind { source: source.to_owned(), target: inside.shim.clone() }));

    let host_file = |path| std::fs::read_to_string(path).unwrap_or_default();
    let (hosts, resolver) = (host_file("/etc/hosts"), host_file("/etc/resolv.conf"));
    let (hosts, resolver) = if private_network {
        (network::hosts_file(&hosts), network::resolver_file(&resolver))
    } else {
        (hosts, resolver)
    };
    let files = [
        (
            "/etc/passwd",
            format!("root:x:0:0::/:/bin/false\nfunction:x:{SANDBOX_ID}:{SANDBOX_ID}::/tmp:/bin/sh\n"),
        ),
        ("/etc/group", format!("root:x:0:\nfunction:x:{SANDBOX_ID}:\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
        ("/etc/hosts", hosts),
        ("/etc/resolv.conf", resolver),
    ];
    let homes = ["/root", "/home", "/usr/home"].map(PathBuf::from).into_iter().chain(std::env::home_dir());
    let hidden = homes.chain([data_dir.to_owned()]).collect();
    (
        RootSpec {
            binds,
            files: files.map(|(path, text)| (path.into(), text)).into(),
            hidden,
            places: Vec::new(),
        },
        inside,
    )
}

/// `root` with a place for each volume, unless one would hide or change the worker or its toolchain.
pub fn with_volumes(root: &RootSpec, volumes: &[Volume]) -> Result<RootSpec, String> {
    let place = |volume: &Volume| {
        let path = PathBuf::from(&volume.path);
        let clashes = |bind: &&Bind| match bind.target.starts_with("/etc") {
            // Data may be replaced, but nothing can be added to a folder of the host.
            true => path.starts_with(&bind.target) && !path.exists(),
            false => path.starts_with(&bind.target) || bind.target.starts_with(&path),
        };
        if let Some(bind) = root.binds.iter().find(clashes) {
            let (path, taken) = (path.display(), bind.target.display());
            return Err(format!(
                "cannot mount a volume at {path}: {taken} is this machine's; choose another path"
            ));
        }
        let (is_file, is_writable) = (volume.kind == VolumeKind::File, volume.kind == VolumeKind::Scratch);
        Ok(Place { path, is_file, is_writable })
    };
    Ok(RootSpec { places: volumes.iter().map(place).collect::<Result<_, _>>()?, ..root.clone() })
}
