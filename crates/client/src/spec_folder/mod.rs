//! Fission's spec folders: a folder with a DeploymentConfig, and all that lies beneath it.

mod archives;
mod globs;
mod packing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub use archives::{Archives, Upload};
use hearth_dialects::fission::spec_folder::{DEPLOYMENT_CONFIG, DeploymentConfig, read_deployment_config};

use crate::Problem;
use crate::manifest::origin::{self, Origin};
use crate::manifest::{clean, has_manifest_extension};

/// What Fission's client calls these.
pub const CONFIG_FILE: &str = "fission-deployment-config.yaml";
pub const IGNORE_FILE: &str = ".specignore";
const USUAL_NAME: &str = "specs";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecFolder {
    /// Absolute. `None` for a DeploymentConfig on standard input.
    pub path: Option<PathBuf>,
    pub config: DeploymentConfig,
    /// Whether all of it is in the input, and not just some files.
    pub is_whole: bool,
}

/// The spec folder that `folder` is, or that it holds as a project does.
pub fn locate(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join(USUAL_NAME)].into_iter().find(|folder| holds_config(folder))
}

fn holds_config(folder: &Path) -> bool {
    let is_config = |it: &Origin| it.text("kind") == DEPLOYMENT_CONFIG && !it.text("uid").is_empty();
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut manifests = files.filter(|file| has_manifest_extension(file) && file.is_file());
    folder.join(CONFIG_FILE).is_file()
        || manifests.any(|file| origin::read(&file).is_ok_and(|all| all.iter().any(is_config)))
}

/// What an archive's paths start from: the parent of its spec folder, or else the folder of its file.
fn project_folder(origin: &Origin, spec_folder: Option<&SpecFolder>) -> PathBuf {
    let Some(own) = &origin.folder else { return clean(Path::new(".")) };
    match spec_folder.and_then(|folder| folder.path.as_ref()) {
        Some(path) => clean(&path.join("..")),
        None if own.ends_with(USUAL_NAME) => clean(&own.join("..")),
        None => own.clone(),
    }
}

pub struct SpecFolders {
    /// The folders that were named, as opposed to files.
    given: Vec<PathBuf>,
    known: BTreeMap<Option<PathBuf>, (SpecFolder, Origin)>,
}

impl SpecFolders {
    pub fn new(paths: &[PathBuf]) -> Self {
        Self {
            given: paths.iter().filter(|path| path.is_dir()).map(|path| clean(path)).collect(),
            known: BTreeMap::new(),
        }
    }

    pub fn declare(&mut self, mut origin: Origin, problems: &mut Vec<Problem>) {
        origin.title = Some(DEPLOYMENT_CONFIG.to_owned());
        let (config, findings) = read_deployment_config(origin.to_json());
        problems.extend(origin.problems(findings));
        let (config, path) = (config.unwrap_or_default(), origin.folder.clone());
        if let Some((folder, first)) = self.known.get(&path) {
            return problems.push(origin.duplicate(first, folder.config == config, false));
        }
        let is_whole =
            path.as_ref().is_some_and(|path| self.given.iter().any(|given| path.starts_with(given)));
        self.known.insert(path.clone(), (SpecFolder { path, config, is_whole }, origin));
    }

    /// The nearest one. A file that is named alone still belongs to its folder.
    pub fn around(&mut self, origin: &Origin, problems: &mut Vec<Problem>) -> Option<SpecFolder> {
        let Some(own) = &origin.folder else {
            return self.known.get(&None).map(|(folder, _)| folder.clone());
        };
        own.ancestors().find_map(|path| {
            let key = Some(path.to_owned());
            if !self.known.contains_key(&key) && path.join(CONFIG_FILE).is_file() {
                self.declare_from(&path.join(CONFIG_FILE), problems);
            }
            self.known.get(&key).map(|(folder, _)| folder.clone())
        })
    }

    pub fn into_vec(self) -> Vec<SpecFolder> {
        self.known.into_values().map(|(folder, _)| folder).collect()
    }

    fn declare_from(&mut self, file: &Path, problems: &mut Vec<Problem>) {
        let is_in_input = self.given.iter().any(|given| file.starts_with(given));
        match origin::read(file) {
            Ok(all) => {
                all.into_iter()
                    .filter(|it| it.text("kind") == DEPLOYMENT_CONFIG)
                    .for_each(|it| self.declare(it, problems));
            }
            Err(_) if is_in_input => {}
            Err(problem) => problems.push(problem),
        }
    }
}
