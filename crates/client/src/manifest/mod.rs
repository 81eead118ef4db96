//! Reads and judges manifests. Nothing here needs a server.

mod admission;
mod conflicts;
pub(crate) mod document;
mod files;
mod identity;
mod knative;
mod kubeless;
pub(crate) mod origin;
pub(crate) mod parser;
mod reader;
mod references;
mod relations;
mod settings;
mod syntax;

use std::path::PathBuf;

pub(crate) use files::{clean, to_text};
pub use files::{has_manifest_extension, is_manifests, read as read_text};
use origin::Origin;
pub(crate) use references::references;
use serde_json::Value;
pub use settings::ServerSettings;
pub use syntax::first_flaw;

use crate::object::{Key, annotation};
use crate::serverless::{Options, SERVICE_ANNOTATION, Service};
use crate::spec_folder::{Archives, SpecFolder, Upload};
use crate::{Error, Problem, Result};

/// What a command is given to read.
#[derive(Debug, Default)]
pub struct Input {
    pub paths: Vec<PathBuf>,
    /// For objects that name none.
    pub namespace: String,
    /// It need not exist. If it does, it is neither read nor packed.
    pub data_dir: PathBuf,
    /// For the variables of a serverless.yml.
    pub options: Options,
}

/// All that some paths hold, and all that can be said about it offline.
#[derive(Debug, Default)]
pub struct Manifests {
    /// Each after those that it may refer to.
    pub(crate) objects: Vec<Manifest>,
    pub(crate) spec_folders: Vec<SpecFolder>,
    pub(crate) services: Vec<Service>,
    pub(crate) archives: Archives,
    /// By file and line.
    pub(crate) problems: Vec<Problem>,
    pub(crate) files: usize,
    pub(crate) documents: usize,
    /// The API groups whose settings will be others once this is applied.
    pub(crate) changed_settings: Vec<&'static str>,
}

#[derive(Debug)]
pub(crate) struct Manifest {
    pub key: Key,
    /// As it is sent: without what a server adds, and with its namespace and its archives filled in.
    pub object: Value,
    pub origin: Origin,
    pub spec_folder: Option<SpecFolder>,
    /// The archives that it names and does not carry.
    pub uploads: Vec<Upload>,
    /// Whether admission accepts it.
    pub is_sound: bool,
    /// It is accepted with a warning that it will not become ready, so nothing waits for it.
    pub is_dormant: bool,
}

impl Manifests {
    /// Blocks. The error lists every problem.
    pub fn load(input: &Input, settings: ServerSettings) -> Result<Self> {
        reader::read(input, settings).unless_flawed()
    }

    pub(crate) fn unless_flawed(self) -> Result<Self> {
        let errors: Vec<_> = self.problems.iter().filter(|it| it.stops_apply()).cloned().collect();
        if errors.is_empty() { Ok(self) } else { Err(Error::Manifests(errors)) }
    }

    /// Those from which code is packed. All are absolute.
    pub(crate) fn code_folders(&self) -> impl Iterator<Item = PathBuf> {
        let of_services =
            self.objects.iter().filter(|it| annotation(&it.object, SERVICE_ANNOTATION).is_some());
        of_services.filter_map(|it| it.origin.folder.clone()).chain(self.archives.roots())
    }

    /// Like [`Self::load`], but the problems are part of the result.
    pub(crate) fn judge(input: &Input, settings: ServerSettings) -> Self {
        reader::read(input, settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
    const TRIGGER: &str = "apiVersion: fission.io/v1\nkind: HTTPTrigger\nmetadata: {name: t}\nspec:\n  \
                           functionref: {name: f}\n  relativeurl: /t\n  methods:\n  - GET\n";

    fn read(files: [&str; 2]) -> std::result::Result<Manifests, Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in ["a.yaml", "b.yaml"].iter().zip(files) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let input =
            Input { paths: vec![folder.path().into()], namespace: "default".into(), ..Input::default() };
        Manifests::load(&input, ServerSettings::default()).map_err(|error| {
            let text = error.to_string().replace(&format!("{}/", folder.path().display()), "");
            text.lines().skip(1).map(str::to_owned).collect()
        })
    }

    #[test]
    fn lists_are_opened_and_objects_come_in_dependency_order() {
        let list =
            "kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s, uid: u}, status: {}}";
        let manifests = read([&format!("{TRIGGER}---\n{list}"), SECRET]).unwrap();
        let keys: Vec<_> = manifests.objects.iter().map(|manifest| manifest.key.to_string()).collect();
        assert_eq!(keys, ["Secret s", "HTTPTrigger t"]);
    }

    #[test]
    fn every_problem_is_named_with_file_line_and_field() {
        let problems = read([&format!("{SECRET}---\n{TRIGGER}  - FETCH\n  prefx: /\n"), "a: ["]).unwrap_err();
        assert!(
            problems[0].starts_with("a.yaml:13: HTTPTrigger t: spec.methods[1]: must be"),
            "{problems:?}"
        );
        assert_eq!(
            problems[1],
            "a.yaml:14: HTTPTrigger t: spec.prefx: unknown field; did you mean \"prefix\"?"
        );
        assert!(problems[2].starts_with("b.yaml:1: invalid YAML"), "{problems:?}");
    }

    #[test]
    fn a_long_run_of_comments_is_no_obstacle() {
        let commented = format!("{SECRET}stringData:\n{}  a: b\n", "  # old: value\n".repeat(2000));
        assert_eq!(read([&commented, TRIGGER]).unwrap().objects[0].object["stringData"]["a"], "b");
    }

    #[test]
    fn a_key_with_no_value_is_kept() {
        let manifests = read([&format!("{SECRET}data:\n  example.com:\n"), TRIGGER]).unwrap();
        assert_eq!(manifests.objects[0].object["data"]["example.com"], "");
    }

    #[test]
    fn two_different_definitions_of_one_object_are_refused() {
        let problems = read([SECRET, &format!("{SECRET}stringData: {{a: b}}")]).unwrap_err();
        assert_eq!(problems, ["b.yaml:1: Secret s: is defined differently at a.yaml:1; keep one of the two"]);
    }
}
