//! Judges what `apply` would be given, with no server.

use hearth_dialects::fission::differences;
use serde::Serialize;

use crate::manifest::Manifest;
use crate::object::{CONFIG_MAP, NAMESPACE, SECRET};
use crate::{Input, Manifests, Place, Problem, ServerSettings, Severity};

/// Scripts read this as the JSON of `hearth check`.
#[derive(Debug, Serialize)]
pub struct Report {
    pub files: usize,
    pub objects: usize,
    pub errors: usize,
    pub warnings: usize,
    /// By file and line.
    pub findings: Vec<Finding>,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Level,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    /// True of every error, and of a warning that something is absent which `apply` needs.
    pub stops_apply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

/// Said once, however many objects it concerns.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub subject: &'static str,
    pub message: String,
    pub places: Vec<Place>,
}

/// Blocks.
pub fn check(input: &Input, settings: ServerSettings) -> Report {
    let place = settings.place().clone();
    let manifests = Manifests::judge(input, settings);
    let findings: Vec<_> = manifests.problems.iter().map(finding).collect();
    let errors = findings.iter().filter(|finding| finding.severity == Level::Error).count();
    Report {
        files: manifests.files,
        objects: manifests.documents,
        errors,
        warnings: findings.len() - errors,
        findings,
        differences: all_differences(&manifests, &place),
    }
}

fn finding(problem: &Problem) -> Finding {
    Finding {
        severity: if problem.severity == Severity::Error { Level::Error } else { Level::Warning },
        place: problem.place.clone(),
        message: problem.message.clone(),
        stops_apply: problem.stops_apply(),
    }
}

fn all_differences(manifests: &Manifests, place: &hearth_dialects::Place) -> Vec<Difference> {
    let languages = hearth_runtimes::languages();
    let mut all: Vec<Difference> = Vec::new();
    let mut add = |subject, message: &str, place| match all.iter_mut().find(|it| it.message == message) {
        Some(known) => known.places.push(place),
        None => all.push(Difference { subject, message: message.to_owned(), places: vec![place] }),
    };
    for manifest in manifests.objects.iter().filter(|it| it.is_sound && !it.key.is_of_kubeless()) {
        for difference in differences(&manifest.object, &languages, place) {
            add(difference.subject, &difference.message, manifest.origin.place(difference.field));
        }
        if is_skipped_upstream(manifest) {
            let message =
                "hearth applies them with the rest of the spec folder. `fission spec apply` skips them.";
            add("Further kinds", message, manifest.origin.place("kind"));
        }
    }
    for place in manifests.archives.exclusions() {
        add(
            "exclude",
            "What it matches is left out of the archive. Fission reads it and packs them anyway.",
            place,
        );
    }
    all
}

fn is_skipped_upstream(manifest: &Manifest) -> bool {
    let kind = manifest.key.kind;
    manifest.spec_folder.is_some()
        && ([NAMESPACE, SECRET, CONFIG_MAP].contains(&kind) || kind.kind == "CanaryConfig")
}
