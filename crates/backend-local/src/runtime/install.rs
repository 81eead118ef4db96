//! Puts a worker's source and libraries in the cache, which all data folders share.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_model::{Digest, Failure};
use hearth_runtimes::files::Content;
use hearth_runtimes::{Paths, Worker};

use super::command::run;
use super::toolchain::Toolchain;
use crate::unavailable;

const INSTALL_TIMEOUT: Duration = Duration::from_secs(900);

/// Returns the folder that `{libraries}` stands for, with this machine's default toolchain.
pub async fn install_libraries(worker: &Worker, cache: &Path) -> Result<PathBuf, Failure> {
    let (toolchain, shim) =
        (Toolchain::find(worker, None).await?, std::env::current_exe().map_err(unavailable)?);
    install(worker, &toolchain, cache, &shim).await.map(|paths| paths.libraries)
}

pub async fn install(
    worker: &Worker,
    toolchain: &Toolchain,
    cache: &Path,
    shim: &Path,
) -> Result<Paths, Failure> {
    let title = worker.language.title;
    let (files, manifests) = (worker.files(), worker.manifests());
    // Workers of one folder share what they make in the same way.
    let place = |kind, files: &[(String, Content)], commands: &[Vec<&str>]| {
        let contents = Vec::from_iter(files.iter().map(|(name, bytes)| (name, Digest::of(bytes))));
        let key = Digest::of(format!("{:?}", (contents, commands, &toolchain.executable)).as_bytes()).short();
        cache.join(format!("{}-{}-{kind}-{key}", worker.folder, toolchain.version))
    };
    let paths = Paths {
        toolchain: toolchain.executable.clone(),
        worker: place("worker", &files, worker.precompile.as_slice()),
        libraries: place("libraries", &manifests, worker.installer.as_ref().map_or(&[], |it| &it.commands)),
        shim: shim.to_owned(),
    };

    let with_libraries = make_once(&paths.libraries, &manifests, async |folder: &Path| {
        let Some(installer) = &worker.installer else { return Ok(()) };
        tracing::info!(
            "installing the libraries for {title} {} (once) into {}",
            toolchain.version,
            cache.display()
        );
        let mut first_error = None;
        for command in &installer.commands {
            match run(&paths.expand_all(command), folder, INSTALL_TIMEOUT).await {
                Ok(_) => return Ok(()),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(io::Error::other(format!("{}. {}", installer.remedy, first_error.unwrap_or_default())))
    });
    with_libraries
        .await
        .map_err(|error| unavailable(format!("cannot install the {title} libraries: {error}")))?;

    let with_worker = make_once(&paths.worker, &files, async |folder: &Path| {
        let Some(command) = &worker.precompile else { return Ok(()) };
        let command = Paths { worker: folder.to_owned(), ..paths.clone() }.expand_all(command);
        run(&command, folder, INSTALL_TIMEOUT).await.map(drop).map_err(io::Error::other)
    });
    with_worker.await.map_err(|error| unavailable(format!("cannot install the {title} worker: {error}")))?;
    Ok(paths)
}

/// Makes a folder from `files` and `finish`, so that it appears whole or not at all, even with other
/// servers at the same task.
async fn make_once(
    place: &Path,
    files: &[(String, impl AsRef<[u8]>)],
    finish: impl AsyncFnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    let workshop = place.with_added_extension("partial");
    let lock = fs::create_dir_all(&workshop).and_then(|()| File::create(place.with_added_extension("lock")));
    let lock = lock.map_err(|error| {
        let advice = "set HEARTH_CACHE_DIR to a folder that can be written";
        io::Error::other(format!("cannot write to {}: {error}; {advice}", workshop.display()))
    })?;
    let lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    _ = fs::remove_dir_all(&workshop);
    if place.exists() {
        return Ok(());
    }
    // A name of its own, in case a killed server's installer is still writing to the last one.
    let folder = workshop.join(std::process::id().to_string());
    fs::create_dir_all(&folder)?;
    for (name, bytes) in files {
        let path = folder.join(name);
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(path, bytes)?;
    }
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
    finish(&folder).await?;
    let _lock = tokio::task::spawn_blocking(move || rustix::fs::syncfs(&lock).map(|()| lock)).await??;
    fs::rename(&folder, place)?;
    fs::remove_dir(&workshop)
}
