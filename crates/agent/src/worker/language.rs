//! The language's container, and what the agent puts into the volume that they share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hearth_builds::disk::{copy_tree, remove_tree, write_file};
use hearth_model::{Failure, Reason, Runtime, RuntimeReport};
use hearth_runtimes::{Paths, Starter as StarterSpec, Worker};
use hearth_wire::pod::{WORKER_FOLDER, WORKER_VOLUME};

use super::starter::{Door, Image, Starter};
use crate::site::Site;

/// In hearth's image, as `scripts/worker-libraries` makes them.
const LIBRARIES: &str = "/usr/share/hearth/libraries";

pub struct Language {
    pub worker: &'static Worker,
    pub image: Image,
    pub paths: Paths,
    pub report: RuntimeReport,
    door: Door,
    waiting: Option<Starter>,
}

impl Language {
    /// Waits for as long as the container is away.
    pub async fn connect(site: &Site, runtime: &Runtime) -> Result<Self, Failure> {
        let worker = hearth_runtimes::worker(&runtime.language)
            .ok_or_else(|| unavailable(format!("this agent has no worker for {:?}", runtime.language)))?;
        let (volume, sources) = (site.path(WORKER_VOLUME.1), site.path(WORKER_FOLDER));
        let cannot = |error| unavailable(format!("cannot put the worker in {}: {error}", volume.display()));
        let door = Door::open(volume.join("run")).map_err(cannot)?;
        let write = |folder: &Path| {
            worker.files().iter().try_for_each(|(name, content)| write_file(&folder.join(name), content))
        };
        make_once(&sources, write).map_err(cannot)?;

        let starter = door.next().await.map_err(unreachable)?;
        let image = starter.image.clone();
        let toolchain = format!("{} {}", worker.language.title, image.version);
        let paths = Paths {
            toolchain: image.executable.clone(),
            worker: sources,
            libraries: volume.join("libraries"),
        };
        let report = RuntimeReport { toolchain, notes: Vec::new() };
        Ok(Self { worker, image, paths, report, door, waiting: Some(starter) })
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
        env.extend(self.image.env.clone());
        for name in self.worker.starter.withheld_variables {
            let value = env.remove(&format!("{}{name}", StarterSpec::WITHHELD));
            env.extend(value.map(|value| (name.to_string(), value)));
        }
        env
    }

    pub fn check_version(&self) -> Result<(), Failure> {
        let minimum = self.worker.language.minimum_version;
        if numbers(&self.image.version) >= numbers(minimum) {
            return Ok(());
        }
        Err(unavailable(format!(
            "the image has {}, and hearth's worker needs {minimum} or later; use a later image, or annotate \
             the Environment or Kubeless Function with `hearth/runtime: image` to run an image's own server",
            self.report.toolchain
        )))
    }

    /// Those that hearth's image has under this name.
    pub async fn install_libraries(&mut self, site: &Site, name: &str) -> Result<(), Failure> {
        let title = self.worker.language.title;
        let variants = site.path(LIBRARIES).join(name);
        let (source, is_exact) = choose_variant(&variants, &self.image.variant).ok_or_else(|| {
            let advice = "build it with hearth's Containerfile";
            unavailable(format!("hearth's image has no {title} libraries in {LIBRARIES}; {advice}"))
        })?;
        if !is_exact {
            self.report.notes.push(format!(
                "hearth's image has no libraries for {}, so those with compiled parts cannot be imported",
                self.image.variant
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

/// The folder appears whole or not at all.
pub fn make_once(place: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    let partial = place.with_added_extension("partial");
    remove_tree(&partial)?;
    make(&partial)?;
    fs::rename(partial, place)
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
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
