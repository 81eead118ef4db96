//! Turns a Function's source, once it is in the store, into the zip that is built or served.

use hearth_artifacts::{Error, Packing, Repacked, Store};
use hearth_dialects::kubeless::code_status::missing_module;
use hearth_dialects::kubeless::{Dependencies, Form, Prepared, Source};
use hearth_dialects::status::Verdict;
use hearth_dialects::verdicts;
use hearth_model::Digest;
use hearth_telemetry::Log;

use crate::builds::on_disk;

#[derive(Clone)]
pub struct Preparation {
    pub store: Store,
    pub source: Source,
    /// Of the source's archive.
    pub content: Digest,
    /// An image may look for its module anywhere.
    pub is_for_worker: bool,
    pub log: Log,
}

impl Preparation {
    /// Ends with the code or a refusal, or fails for a cause that may pass.
    pub async fn run(self) -> Result<Result<Prepared, Verdict>, Verdict> {
        let (store, unusable) = (self.store.clone(), |cause: String| verdicts::archive(Some(Err(&cause))));
        match on_disk(&store, move |_| self.repack()).await.map_err(unusable)? {
            Ok(prepared) => Ok(prepared),
            Err(refusal @ Error::Refused(_)) => Ok(Err(unusable(refusal.to_string()))),
            Err(error) => Err(unusable(error.to_string())),
        }
    }

    fn repack(&self) -> Result<Result<Prepared, Verdict>, Error> {
        let source @ Source { form, dependencies, dependency_file, .. } = &self.source;
        let packing = match form {
            Form::File(name) => Packing::File(name.clone()),
            Form::Zip => Packing::Zip,
            Form::Tar => Packing::Tar,
        };
        let added = match dependencies {
            Dependencies::Given(text) => Some((dependency_file.as_str(), text.as_bytes())),
            Dependencies::None | Dependencies::InArchive => None,
        };
        let Repacked { artifact, files } = self.store.repack(self.content, &packing, added)?;
        let prepared = source.prepared(artifact, |path| files.contains(path));
        if source.is_for_jvm(&files) {
            return Ok(Ok(prepared));
        }
        if files.contains(dependency_file) && !prepared.has_dependencies {
            self.log.note(&format!(
                "hearth: the archive's {dependency_file} is not installed; for that, add +deps to spec.function-content-type"
            ));
        }
        Ok(missing_module(source, &prepared, &files).filter(|_| self.is_for_worker).map_or(Ok(prepared), Err))
    }
}
