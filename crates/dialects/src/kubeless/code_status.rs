//! A Function's status, which also carries across a restart what has been done with its code.

use std::collections::BTreeSet;

use hearth_model::Digest;
use serde_json::Value;

use super::{Prepared, Source};
use crate::fission::package_status::{BUILD_LOG, BUILD_STATUS, log, text};
use crate::status::{Input, READY, Reason, Report, Status, Truth, Verdict};
use crate::verdicts;

const RUNTIME_READY: &str = "RuntimeReady";
const CODE_READY: &str = "CodeReady";
const PREPARED_FROM: &str = "preparedFrom";
const PREPARED: &str = "prepared";
const HAS_DEPENDENCIES: &str = "hasDependencies";
const IS_TYPESCRIPT: &str = "isTypeScript";
const BUILT_BY: &str = "builtBy";
const BUILT: &str = "built";
const FILES_NAMED: usize = 10;

/// What came of each step, after the key of what went into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub prepared: Option<(Digest, Prepared)>,
    pub built: Option<(Digest, Digest)>,
}

impl Notes {
    pub fn of(status: &Status) -> Self {
        let digest = |field| text(status, field).parse::<Digest>().ok();
        let flag = |field| status.fields.get(field) == Some(&Value::Bool(true));
        let (has_dependencies, is_typescript) = (flag(HAS_DEPENDENCIES), flag(IS_TYPESCRIPT));
        let prepared =
            digest(PREPARED).map(|artifact| Prepared { artifact, has_dependencies, is_typescript });
        Self { prepared: digest(PREPARED_FROM).zip(prepared), built: digest(BUILT_BY).zip(digest(BUILT)) }
    }

    pub fn artifacts(&self) -> impl Iterator<Item = Digest> {
        self.prepared.map(|(_, it)| it.artifact).into_iter().chain(self.built.map(|(_, result)| result))
    }

    fn fields(&self) -> [(&'static str, Value); 6] {
        let digest = |digest: Option<Digest>| digest.map(String::from).unwrap_or_default().into();
        let ((from, prepared), (by, built)) = (self.prepared.unzip(), self.built.unzip());
        [
            (PREPARED_FROM, digest(from)),
            (PREPARED, digest(prepared.map(|it| it.artifact))),
            (HAS_DEPENDENCIES, prepared.is_some_and(|it| it.has_dependencies).into()),
            (IS_TYPESCRIPT, prepared.is_some_and(|it| it.is_typescript).into()),
            (BUILT_BY, digest(by)),
            (BUILT, digest(built)),
        ]
    }
}

/// How far a Function's code has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub artifact: Result<Digest, Verdict>,
    is_of_build: bool,
    /// `None` keeps the stored log, which is that of the build whose result is in use.
    log: Option<String>,
}

impl Standing {
    pub fn unbuilt(artifact: Result<Digest, Verdict>) -> Self {
        Self { artifact, is_of_build: false, log: Some(String::new()) }
    }

    pub fn of_build(artifact: Result<Digest, Verdict>, log: Option<String>) -> Self {
        Self { artifact, is_of_build: true, log }
    }

    fn verdict(&self) -> Verdict {
        match &self.artifact {
            Ok(_) if self.is_of_build => verdicts::built(),
            Ok(_) => Verdict::new(Reason::NoBuildRequired, "the code runs as it is"),
            Err(obstacle) => obstacle.clone(),
        }
    }

    /// In the words of a Package's.
    fn build_status(&self) -> &'static str {
        match &self.artifact {
            _ if !self.is_of_build => "",
            Ok(_) => "succeeded",
            Err(obstacle) if obstacle.status == Truth::False => "failed",
            Err(obstacle) if obstacle.reason == Reason::BuildRunning => "running",
            Err(_) => "pending",
        }
    }
}

/// The parts of the version that a Function's spec asks for.
pub struct Parts {
    /// `None` where no worker runs it.
    pub runtime: Option<Verdict>,
    /// `None` where there is no code to prepare.
    pub code: Option<Standing>,
    pub notes: Notes,
}

impl Parts {
    /// `ready` is about the newest version; `older_serves` says that another answers in its place.
    pub fn report(&self, ready: Verdict, older_serves: bool, inputs: Vec<Input>, stored: &Status) -> Report {
        let mut conditions = vec![(READY, verdicts::of_newest(ready, older_serves))];
        conditions.extend(self.runtime.clone().map(|runtime| (RUNTIME_READY, runtime)));
        conditions.extend(self.code.as_ref().map(|code| (CODE_READY, code.verdict())));
        let (build_status, build_log) = self
            .code
            .as_ref()
            .map_or(("", ""), |code| (code.build_status(), code.log.as_deref().unwrap_or(log(stored))));
        let fields = [(BUILD_STATUS, build_status.into()), (BUILD_LOG, build_log.into())];
        // A merge patch cannot leave out what has been stored.
        let is_needed = |(name, value): &(&str, Value)| {
            (value != "" && value != false) || stored.fields.contains_key(*name)
        };
        Report {
            conditions,
            inputs,
            fields: fields.into_iter().chain(self.notes.fields()).filter(is_needed).collect(),
        }
    }
}

/// A client asks so by setting `buildstatus` to `pending` and taking the conditions away.
pub fn asks_for_retry(status: &Status) -> bool {
    text(status, BUILD_STATUS) == "pending" && status.conditions.is_empty()
}

pub fn unwatched(namespace: &str) -> Verdict {
    let message = format!("functions-namespace in kubeless-config leaves out namespace {namespace}");
    Verdict::new(Reason::ReferenceForbidden, message)
}

/// Why a worker could not load code with these files, if that is certain.
pub fn missing_module(source: &Source, prepared: &Prepared, files: &BTreeSet<String>) -> Option<Verdict> {
    let is_module =
        |file: &String| file.strip_prefix(&source.module).is_some_and(|rest| rest.starts_with(['.', '/']));
    // An installation may yet bring it.
    if prepared.has_dependencies || files.iter().any(is_module) {
        return None;
    }
    let mut nearest = Vec::from_iter(files.iter().map(String::as_str));
    nearest.sort_by_key(|file| file.matches('/').count());
    let more = if nearest.len() > FILES_NAMED { ", ..." } else { "" };
    nearest.truncate(FILES_NAMED);
    let content = if files.is_empty() { "no files".to_owned() } else { nearest.join(", ") };
    let message = format!(
        "spec.handler names the module {:?}, which is not in the archive; that has {content}{more}",
        source.module
    );
    Some(verdicts::archive(Some(Err(&message))))
}
