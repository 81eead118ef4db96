//! The language's container, and what the agent puts into the volume that they share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hearth_builds::disk::{copy_tree, remove_tree, write_file};
use hearth_model::{Failure, Reason, Runtime, RuntimeReport};
use hearth_runtimes::{Paths, Toolchain, Worker, fits};
use hearth_wire::pod::{SHIM_FILE, WORKER_VOLUME};

use super::probe::{self, numbers};
use super::starter::{Door, Starter};
use crate::site::Site;

/// In hearth's image, as `scripts/image` puts them there.
const LIBRARIES: &str = "/usr/share/hearth/libraries";
const SHIM: &str = "/usr/local/bin/hearth-shim";
/// The one variant of libraries that suit every image.
const ANY_VARIANT: &str = "any";

pub struct Language {
    pub worker: &'static Worker,
    pub paths: Paths,
    /// Folders of libraries that the image has of its own.
    pub own_libraries: Vec<String>,
    pub report: RuntimeReport,
    /// Names the build of the libraries that suits the image.
    variant: String,
    container_env: BTreeMap<String, String>,
    door: Door,
    waiting: Option<Starter>,
}

impl Language {
    /// Waits for as long as the container is away.
    pub async fn connect(site: &Site, runtime: &Runtime) -> Result<Self, Failure> {
        let worker = hearth_runtimes::worker(&runtime.language)
            .ok_or_else(|| unavailable(format!("this agent has no worker for {:?}", runtime.language)))?;
        let volume = site.path(WORKER_VOLUME.1);
        let paths = Paths {
            toolchain: "/bin/sh".into(),
            worker: volume.join("worker"),
            libraries: volume.join("libraries"),
            shim: site.path(SHIM_FILE),
        };
        let cannot = |error| unavailable(format!("cannot put the worker in {}: {error}", volume.display()));
        let door = Door::open(volume.join("run")).map_err(cannot)?;
        make_once(&paths.shim, |file| copy_tree(&site.path(SHIM), file))
            .map_err(|error| unavailable(format!("cannot copy {SHIM} from hearth's image: {error}")))?;
        let write = |folder: &Path| {
            worker.files().iter().try_for_each(|(name, content)| write_file(&folder.join(name), content))
        };
        make_once(&paths.worker, write).map_err(cannot)?;

        let starter = door.next().await.map_err(unreachable)?;
        Ok(Self {
            worker,
            paths,
            own_libraries: Vec::new(),
            report: RuntimeReport { toolchain: worker.language.title.to_owned(), notes: Vec::new() },
            variant: ANY_VARIANT.to_owned(),
            container_env: starter.env.clone(),
            door,
            waiting: Some(starter),
        })
    }

    pub async fn wait_for_starter(&mut self) -> Result<(), Failure> {
        self.waiting = Some(self.starter().await?);
        Ok(())
    }

    pub async fn starter(&mut self) -> Result<Starter, Failure> {
        match self.waiting.take().filter(Starter::is_there) {
            Some(starter) => Ok(starter),
            None => self.door.next().await.map_err(unreachable),
        }
    }

    /// The container's variables, as its owner wrote them.
    pub fn env(&self) -> BTreeMap<String, String> {
        let mut env = BTreeMap::from([("LANG".to_owned(), "C.UTF-8".to_owned())]);
        env.extend(self.container_env.clone());
        env
    }

    /// Runs the catalogue's probes in the container.
    pub async fn find_toolchain(&mut self) -> Result<(), Failure> {
        let Some(toolchain) = &self.worker.toolchain else { return Ok(()) };
        let (title, minimum) = (self.worker.language.title, self.worker.language.minimum_version);
        let unsuitable = |what: String| {
            unavailable(format!(
                "hearth's worker needs {title} {minimum} or later, and the image has {what}; use another image, \
                 or annotate the Environment or Kubeless Function with `hearth/runtime: image` to run an image's \
                 own server"
            ))
        };
        let (version, executable) = match self.probe_each(toolchain).await? {
            Ok(found) => found,
            Err(cause) => return Err(unsuitable(format!("none that works ({cause})"))),
        };
        self.report.toolchain = format!("{title} {version}");
        if numbers(&version) < numbers(minimum) {
            return Err(unsuitable(version));
        }
        self.paths.toolchain = executable.clone();

        let Some(command) = &toolchain.variant_probe else { return Ok(()) };
        let output = self.ask(command, executable).await?;
        let output = output.map_err(|cause| unsuitable(format!("one that does not work ({cause})")))?;
        let (folders, rest): (Vec<_>, Vec<_>) =
            output.lines().map(str::to_owned).partition(|it| it.starts_with('/'));
        (self.own_libraries, self.variant) = (folders, rest.into_iter().next_back().unwrap_or_default());
        Ok(())
    }

    /// The version and path of the first of its executables that works. The inner error is the first one's.
    async fn probe_each(
        &mut self,
        toolchain: &Toolchain,
    ) -> Result<Result<(String, PathBuf), String>, Failure> {
        let mut first_error = None;
        for name in toolchain.executables.iter().filter(|name| !name.contains("{}")) {
            match self.ask(&toolchain.probe, name.into()).await?.and_then(|output| probe::parse(&output)) {
                Ok(found) => return Ok(Ok(found)),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Ok(Err(first_error.unwrap_or_default()))
    }

    /// The inner error is the command's own.
    async fn ask(&mut self, command: &[&str], toolchain: PathBuf) -> Result<Result<String, String>, Failure> {
        let command = Paths { toolchain, ..self.paths.clone() }.expand_all(command);
        let mut env = self.env();
        // They may name files that only a function brings.
        env.retain(|name, _| !fits(name, &self.worker.startup_variables));
        Ok(probe::run(self.starter().await?, command, env).await)
    }

    /// Those that hearth's image has under this name.
    pub async fn install_libraries(&mut self, site: &Site, name: &str) -> Result<(), Failure> {
        if !self.worker.installer.as_ref().is_some_and(|it| it.is_needed_in_pods) {
            return Ok(());
        }
        let title = self.worker.language.title;
        let variants = site.path(LIBRARIES).join(name);
        let (source, is_exact) = choose_variant(&variants, &self.variant).ok_or_else(|| {
            let advice = "build it with hearth's Containerfile";
            unavailable(format!("hearth's image has no {title} libraries in {LIBRARIES}; {advice}"))
        })?;
        if !is_exact {
            self.report.notes.push(format!(
                "hearth's image has no libraries for {}, so those with compiled parts cannot be imported",
                self.variant
            ));
        }
        let place = self.paths.libraries.clone();
        let copy =
            tokio::task::spawn_blocking(move || make_once(&place, |folder| copy_tree(&source, folder)));
        let copied = copy.await.map_err(io::Error::other).flatten();
        copied.map_err(|error| unavailable(format!("cannot copy the {title} libraries: {error}")))
    }
}

/// Any other still has what is not compiled. Also says whether it is the one that was asked for.
fn choose_variant(variants: &Path, wanted: &str) -> Option<(PathBuf, bool)> {
    let all = fs::read_dir(variants).ok()?.flatten().map(|entry| (entry.file_name() == wanted, entry.path()));
    all.max().map(|(is_exact, path)| (path, is_exact))
}

/// The file or folder appears whole or not at all.
pub fn make_once(place: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    let partial = place.with_added_extension("partial");
    fs::remove_file(&partial).or_else(|_| remove_tree(&partial))?;
    make(&partial)?;
    fs::rename(partial, place)
}

pub fn unreachable(error: io::Error) -> Failure {
    unavailable(format!("the agent cannot reach the language's container: {error}"))
}

pub fn unavailable(detail: String) -> Failure {
    Failure::new(Reason::RuntimeUnavailable, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_gets_its_own_variant_or_else_any() {
        let folder = tempfile::tempdir().unwrap();
        let [gnu, musl] = ["cpython-311-gnu", "cpython-311-musl"].map(|name| folder.path().join(name));
        assert_eq!(choose_variant(folder.path(), "cpython-311-gnu"), None);
        [&gnu, &musl].into_iter().for_each(|variant| fs::create_dir(variant).unwrap());
        assert_eq!(choose_variant(folder.path(), "cpython-311-gnu"), Some((gnu, true)));
        assert_eq!(choose_variant(folder.path(), "../pypy311-gnu"), Some((musl, false)));
    }
}
