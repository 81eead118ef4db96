//! From paths to judged objects: files, then spec folders, archives, each object, and their relations.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use hearth_dialects::Reading;
use hearth_dialects::fission::spec_folder::{ARCHIVE_UPLOAD_SPEC, DEPLOYMENT_CONFIG};

use super::identity::Identified;
use super::origin::{self, Origin};
use super::settings::{self, ServerSettings};
use super::{Input, Manifest, Manifests, admission, files, identity, knative, relations};
use crate::object::{CONFIG_MAP, DEFAULT_NAMESPACE, Key, NAMESPACE, rank};
use crate::spec_folder::{CONFIG_FILE, SpecFolder, SpecFolders, Upload};
use crate::{Problem, Severity, serverless};

pub fn read(input: &Input, settings: ServerSettings) -> Manifests {
    let Input { paths, namespace, data_dir, .. } = input;
    let mut reader =
        Reader { namespace, settings, read: Manifests::default(), places: HashMap::new(), has_gaps: false };
    let documents = reader.read_files(paths, data_dir);
    let (configs, documents) = split(documents, DEPLOYMENT_CONFIG);
    let (archives, mut objects) = split(documents, ARCHIVE_UPLOAD_SPEC);
    // They may hold the settings by which the rest is judged.
    objects.sort_by_key(|origin| origin.text("kind") != CONFIG_MAP.kind);

    let mut folders = SpecFolders::new(paths);
    configs.into_iter().for_each(|origin| folders.declare(origin, &mut reader.read.problems));
    for origin in archives {
        let Manifests { archives, problems, .. } = &mut reader.read;
        let folder = folders.around(&origin, problems);
        archives.declare(origin, folder, data_dir, problems);
    }
    let mut used_options = BTreeSet::new();
    for origin in objects {
        match folders.around(&origin, &mut reader.read.problems) {
            None if serverless::is_service(origin.node()) => {
                used_options.extend(reader.add_service(&origin, input))
            }
            folder => reader.add_document(origin, folder),
        }
    }
    if !reader.has_gaps {
        reader.read.problems.extend(idle_options(input, &used_options));
    }
    reader.read.spec_folders = folders.into_vec();
    reader.finish()
}

fn split(documents: Vec<Origin>, kind: &str) -> (Vec<Origin>, Vec<Origin>) {
    // OpenShift has a DeploymentConfig too.
    let is_ours = |it: &Origin| {
        !it.text("apiVersion").contains('/') || it.text("apiVersion").starts_with("fission.io/")
    };
    documents.into_iter().partition(|it| it.text("kind") == kind && is_ours(it))
}

/// Whoever passes `--stage` may expect a second copy of the service, and get the first one replaced.
fn idle_options(input: &Input, used: &BTreeSet<String>) -> Vec<Problem> {
    let file = input.paths.first().map(|path| files::label(path)).unwrap_or_default();
    let warning = |name: &String| {
        let flag = if name == "stage" { "--stage".to_owned() } else { format!("--opt {name}") };
        let message = format!("{flag} has no effect, since no ${{opt:{name}}} in a serverless.yml reads it");
        Problem { severity: Severity::Warning, ..Problem::in_file(&file, None, message) }
    };
    input.options.keys().filter(|name| !used.contains(*name)).map(warning).collect()
}

/// A failed export leaves an empty file. Without its DeploymentConfig a spec folder would lose its objects.
fn emptiness(file: &Path, documents: &[Origin]) -> Option<Problem> {
    let problem = |message: String| Problem::in_file(&files::label(file), None, message);
    if file.ends_with(CONFIG_FILE) && documents.iter().all(|it| it.text("kind") != DEPLOYMENT_CONFIG) {
        return Some(problem(format!("holds no {DEPLOYMENT_CONFIG}; restore it, with the uid that it had")));
    }
    documents.is_empty().then(|| Problem { severity: Severity::Warning, ..problem("holds no object".into()) })
}

struct Reader<'a> {
    namespace: &'a str,
    settings: ServerSettings,
    read: Manifests,
    places: HashMap<Key, usize>,
    /// Whether something could not be read. What seems absent may then be in there.
    has_gaps: bool,
}

impl Reader<'_> {
    fn read_files(&mut self, paths: &[PathBuf], data_dir: &Path) -> Vec<Origin> {
        let (mut seen, mut documents) = (HashSet::new(), Vec::new());
        for path in paths {
            let found =
                files::find(path, data_dir).map_err(|problem| self.give_up(problem)).unwrap_or_default();
            for file in found.iter().filter(|file| seen.insert(files::clean(file))) {
                match origin::read(file) {
                    Ok(read) => {
                        self.read.problems.extend(emptiness(file, &read));
                        documents.extend(read);
                    }
                    Err(problem) => self.give_up(problem),
                }
            }
        }
        if documents.is_empty() {
            self.read.problems.iter_mut().for_each(|problem| problem.severity = Severity::Error);
        }
        self.read.problems.extend(documents.iter().flat_map(Origin::repeated_keys));
        (self.read.files, self.read.documents) = (seen.len(), documents.len());
        documents
    }

    fn give_up(&mut self, problem: Problem) {
        self.has_gaps = true;
        self.read.problems.push(problem);
    }

    /// Returns the options that its variables have read.
    fn add_service(&mut self, origin: &Origin, input: &Input) -> BTreeSet<String> {
        let Input { namespace, data_dir, options, .. } = input;
        let context = serverless::Context {
            namespace,
            data_dir,
            options,
            catalogue: &self.settings.kubeless.catalogue,
        };
        let Some(translation) = serverless::translate(origin, &context, &mut self.read.problems) else {
            self.has_gaps = true;
            return BTreeSet::new();
        };
        self.read.documents = self.read.documents - 1 + translation.drafts.len();
        for serverless::Draft { key, object, sources, upload } in translation.drafts {
            let origin = translation.origin.with_sources(sources);
            match identity::check_key(&key, &origin) {
                Some(problem) => self.give_up(problem),
                None => {
                    let identified =
                        Identified { key, object, origin, names_namespace: true, reading: Reading::Api };
                    self.add_object(identified, None, upload);
                }
            }
        }
        self.read.services.push(translation.service);
        translation.used_options
    }

    fn add_document(&mut self, origin: Origin, folder: Option<SpecFolder>) {
        match identity::identify(origin, self.namespace, folder.is_some(), &mut self.read.problems) {
            Some(identified) => self.add_object(identified, folder, None),
            None => self.has_gaps |= self.read.problems.last().is_some_and(Problem::stops_apply),
        }
    }

    fn add_object(&mut self, identified: Identified, folder: Option<SpecFolder>, upload: Option<Upload>) {
        let Manifests { archives, problems, objects, changed_settings, .. } = &mut self.read;
        problems.extend(settings::astray(&identified));
        let mut manifest = admission::admit(identified, folder, &self.settings, archives, problems);
        manifest.uploads.extend(upload);
        changed_settings.extend(self.settings.take(&manifest.key, &manifest.object));
        let Manifest { key, origin, .. } = &manifest;
        if key.kind != NAMESPACE && key.namespace != self.namespace && self.namespace != DEFAULT_NAMESPACE {
            let (own, given) = (&key.namespace, self.namespace);
            let message = format!("puts it in {own}; -n {given} is only for objects that name no namespace");
            problems.push(origin.warning("metadata.namespace", message));
        }
        if let Some(first) = self.places.get(key).and_then(|index| objects.get(*index))
            && !knative::is_next_revision(first, &manifest)
        {
            let is_same = first.object == manifest.object;
            problems.push(origin.duplicate(&first.origin, is_same, manifest.spec_folder.is_some()));
        } else {
            self.places.insert(key.clone(), objects.len());
            objects.push(manifest);
        }
    }

    fn finish(self) -> Manifests {
        let mut read = self.read;
        read.objects.sort_by_cached_key(|manifest| rank(manifest.key.kind));
        read.problems.extend(relations::contradictions(&mut read.objects, &self.settings));
        if !self.has_gaps {
            read.problems.extend(relations::absences(&read.objects));
            read.problems.extend(read.archives.mismatches());
        }
        let mut seen = HashSet::new();
        read.problems.retain(|problem| seen.insert(problem.clone()));
        read.problems.sort_by(|a, b| (&a.place.file, a.place.line).cmp(&(&b.place.file, b.place.line)));
        read
    }
}
