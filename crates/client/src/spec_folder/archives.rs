//! The ArchiveUploadSpecs of the input, and the `archive://` URLs that name them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use hearth_dialects::fission::spec_folder::{
    ARCHIVE_SCHEME, ARCHIVE_UPLOAD_SPEC, ArchiveUploadSpec, read_archive_upload_spec,
};
use hearth_dialects::fission::{MAX_LITERAL_BYTES, archive_url};
use hearth_model::Digest;
use serde_json::{Value, json};

use super::{SpecFolder, packing, project_folder};
use crate::manifest::clean;
use crate::manifest::origin::Origin;
use crate::object::{patched, text};
use crate::{Place, Problem, Severity};

/// Takes the place of code that is not there, so that the rest of its Package can be judged.
const STAND_IN: &[u8] = b"absent";

/// An archive that is too large for a literal.
#[derive(Clone, Debug)]
pub struct Upload {
    /// The field of the spec that names it.
    pub field: &'static str,
    pub content: Bytes,
    pub digest: Digest,
}

#[derive(Debug, Default)]
pub struct Archives {
    /// A name counts only within its spec folder.
    declared: BTreeMap<(Option<PathBuf>, String), Archive>,
    undeclared: Vec<Problem>,
}

#[derive(Debug)]
struct Archive {
    spec: ArchiveUploadSpec,
    origin: Origin,
    /// What its paths start from.
    root: PathBuf,
    content: Option<Bytes>,
    is_used: bool,
    must_be_used: bool,
}

impl Archives {
    /// Packs it, too.
    pub fn declare(
        &mut self,
        mut origin: Origin,
        folder: Option<SpecFolder>,
        data_dir: &Path,
        problems: &mut Vec<Problem>,
    ) {
        origin.title = Some(format!("{ARCHIVE_UPLOAD_SPEC} {}", origin.text("name")).trim_end().to_owned());
        let (spec, findings) = read_archive_upload_spec(origin.to_json());
        let is_sound = findings.errors.is_empty() && findings.unknown_fields.is_empty();
        problems.extend(origin.problems(findings));
        let spec = spec
            .unwrap_or_else(|| ArchiveUploadSpec { name: origin.text("name").into(), ..Default::default() });
        let key = (scope(folder.as_ref()), spec.name.clone());
        let root = |origin: &Origin| clean(&project_folder(origin, folder.as_ref()).join(&spec.rootdir));
        if let Some(first) = self.declared.get(&key) {
            let is_same = first.spec == spec && root(&first.origin) == root(&origin);
            return problems.push(origin.duplicate(&first.origin, is_same, folder.is_some()));
        }
        let content =
            is_sound.then(|| packing::pack(&spec, &root(&origin), data_dir, &origin, problems)).flatten();
        let (root, content) = (root(&origin), content.map(Bytes::from));
        let must_be_used = folder.is_some_and(|folder| folder.is_whole);
        let archive = Archive { spec, origin, root, content, is_used: false, must_be_used };
        self.declared.insert(key, archive);
    }

    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        self.declared.values().map(|archive| archive.root.clone())
    }

    /// Replaces each `archive://` URL of a Package with a literal, or with the URL of an upload.
    pub fn fill_in(
        &mut self,
        package: &mut Value,
        origin: &Origin,
        folder: Option<&SpecFolder>,
    ) -> Vec<Upload> {
        let mut uploads = Vec::new();
        for field in ["source", "deployment"] {
            let Some(archive) = package.pointer_mut(&format!("/spec/{field}")) else { continue };
            let Some(name) = text(archive, "/url").strip_prefix(ARCHIVE_SCHEME) else { continue };
            let content = match self.declared.get_mut(&(scope(folder), name.to_owned())) {
                Some(declared) => {
                    declared.is_used = true;
                    declared.content.clone()
                }
                None => {
                    let message = format!("there is no {ARCHIVE_UPLOAD_SPEC} {name} in the input");
                    self.undeclared.push(origin.problem(
                        Severity::Incomplete,
                        &format!("spec.{field}.url"),
                        message,
                    ));
                    None
                }
            };
            let content = content.unwrap_or(Bytes::from_static(STAND_IN));
            let filling = if content.len() < MAX_LITERAL_BYTES {
                json!({"type": "literal", "literal": STANDARD.encode(content), "url": null, "checksum": null})
            } else {
                let digest = Digest::of(&content);
                uploads.push(Upload { field, content, digest });
                let checksum = json!({"type": "sha256", "sum": digest});
                json!({"type": "url", "literal": null, "url": archive_url(digest), "checksum": checksum})
            };
            *archive = patched(archive.take(), &filling);
        }
        uploads
    }

    /// Those that are named and not declared, or the reverse.
    pub fn mismatches(&self) -> Vec<Problem> {
        let unused = self.declared.values().filter(|archive| !archive.is_used).map(|archive| {
            let severity = if archive.must_be_used { Severity::Incomplete } else { Severity::Warning };
            let message =
                format!("no Package names {ARCHIVE_SCHEME}{}; use it or remove it", archive.spec.name);
            archive.origin.problem(severity, "", message)
        });
        self.undeclared.iter().cloned().chain(unused).collect()
    }

    pub fn exclusions(&self) -> impl Iterator<Item = Place> {
        self.declared.values().filter(|it| !it.spec.exclude.is_empty()).map(|it| it.origin.place("exclude"))
    }
}

fn scope(folder: Option<&SpecFolder>) -> Option<PathBuf> {
    folder.and_then(|folder| folder.path.clone())
}
