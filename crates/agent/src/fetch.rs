//! Puts a function's code and files into the volumes that the other containers share. Those containers run
//! already, so no link in a volume is followed.

use std::io::{self, Write};
use std::path::Path;

use hearth_artifacts::Folder;
use hearth_model::{Digest, Program, WorkloadSpec};
use hearth_wire::pod::{AGENT_VOLUME, CODE_ROOT_VOLUME, RUNTIME_VOLUMES};

use crate::site::Site;

/// In the private volume, so that it outlasts the agent's container.
const USED_MARK: &str = "used";
const IDENTITY_FOLDER: &str = "/etc/podinfo";

/// Something to be put at `path` within the volume that is mounted at `volume`.
struct Placed<'a, T> {
    volume: &'static str,
    path: &'a str,
    what: T,
}

/// Whether an earlier agent of this pod has put a function into it.
pub fn was_used(site: &Site) -> bool {
    site.path(AGENT_VOLUME.1).join(USED_MARK).exists()
}

/// Gives the pod all that the workload brings with it. Code that `was_placed` is fetched only if it has gone.
pub async fn furnish(site: &Site, workload: &WorkloadSpec, was_placed: bool) -> Result<(), String> {
    let (code, mut files) = match &workload.program {
        Program::Handler(handler) => {
            let files = workload.files.iter().filter_map(|file| by_path(&file.path, &file.content.0[..]));
            let (volume, what) = (CODE_ROOT_VOLUME.1, &handler.code);
            let as_root = (what.path == volume).then_some(Placed { volume, path: "", what });
            (as_root.or_else(|| by_path(&what.path, what)), Vec::from_iter(files))
        }
        Program::Pod(pod) => {
            let Some(it) = &pod.specialization else { return Ok(()) };
            let files = it.files.iter().filter_map(|(to, file)| by_name(to, &file.path, &file.content.0[..]));
            (by_name(&it.code_volume, &it.code.path, &it.code), Vec::from_iter(files))
        }
        Program::Remote(_) => return Err("the controller has not said what to load".to_owned()),
    };
    let code = code.ok_or("the code's path is in none of the volumes that the agent has")?;
    let identity = [("name", &site.pod.name), ("namespace", &site.pod.namespace)];
    files.extend(identity.map(|(path, text)| Placed {
        volume: IDENTITY_FOLDER,
        path,
        what: text.as_bytes(),
    }));

    let is_there = |volume: Folder| code.path.is_empty() || volume.contains(code.path.as_ref());
    let has_code = was_placed && Folder::open(&site.path(code.volume)).is_ok_and(is_there);
    let mark = site.path(AGENT_VOLUME.1).join(USED_MARK);
    std::fs::write(&mark, "").map_err(|error| format!("cannot write {}: {error}", mark.display()))?;
    for Placed { volume, path, what } in files {
        write(&site.path(volume), path.as_ref(), what)
            .map_err(|error| format!("cannot write {volume}/{path}: {error}"))?;
    }
    if has_code {
        return Ok(());
    }
    place(site, code.what.artifact, code.what.unpack, code.volume, code.path).await
}

/// Downloads an artifact, and puts it at `path` within `volume` whole or not at all. With an empty
/// path, that goes for each entry at its top.
pub async fn place(
    site: &Site,
    artifact: Digest,
    unpack: bool,
    volume: &str,
    path: &str,
) -> Result<(), String> {
    let file = tempfile::tempfile_in(site.path(AGENT_VOLUME.1))
        .map_err(|error| format!("cannot make a file in {}: {error}", AGENT_VOLUME.1))?;
    let file = site.hub.download(artifact, file).await?;
    let (top, within) = (site.path(volume), Path::new(path).to_owned());
    let put = move || -> io::Result<()> {
        let volume = Folder::open(&top)?;
        volume.folder(within.parent().unwrap_or(Path::new("")))?;
        let staged = staging_name();
        let put =
            volume.materialize(staged.as_ref(), file, unpack).map_err(io::Error::other).and_then(|()| {
                if within.as_os_str().is_empty() {
                    return spread(&volume, &top, staged.as_ref());
                }
                // What is in the way may belong to another user, and so can be moved but not removed.
                if volume.contains(&within) {
                    volume.rename(&within, &within.with_file_name(staging_name()))?;
                }
                volume.rename(staged.as_ref(), &within)
            });
        put.inspect_err(|_| _ = std::fs::remove_dir_all(top.join(&staged)))
    };
    let put = tokio::task::spawn_blocking(put).await.unwrap_or_else(|error| Err(error.into()));
    put.map_err(|error| format!("cannot put the code at {volume}/{path}: {error}"))
}

/// Moves all that is in the folder `staged` up into the volume. What an earlier try has put there stays.
fn spread(volume: &Folder, top: &Path, staged: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(top.join(staged))? {
        let name = entry?.file_name();
        if !volume.contains(name.as_ref()) {
            volume.rename(&staged.join(&name), name.as_ref())?;
        }
    }
    std::fs::remove_dir_all(top.join(staged))
}

/// Takes the place of a file or link that is there.
fn write(volume: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let (folder, staged) = (Folder::open(volume)?.folder(parent)?, staging_name());
    folder.create_file(staged.as_ref(), false)?.write_all(content)?;
    folder.rename(staged.as_ref(), name.as_ref())
}

fn staging_name() -> String {
    format!(".hearth-{:016x}", fastrand::u64(..))
}

/// `None` for what lies in a volume of the user's, which the kubelet fills.
fn by_path<T>(absolute: &str, what: T) -> Option<Placed<'_, T>> {
    let within = |(_, volume)| Some((volume, absolute.strip_prefix(volume)?.strip_prefix('/')?));
    RUNTIME_VOLUMES.into_iter().find_map(within).map(|(volume, path)| Placed { volume, path, what })
}

fn by_name<'a, T>(name: &str, path: &'a str, what: T) -> Option<Placed<'a, T>> {
    RUNTIME_VOLUMES.into_iter().find(|(it, _)| *it == name).map(|(_, volume)| Placed { volume, path, what })
}
