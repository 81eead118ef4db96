//! What only several objects together show.

use std::collections::{HashMap, HashSet};

use hearth_dialects::Place;
use hearth_dialects::fission::{self, PACKAGES};
use hearth_dialects::kubernetes::Metadata;

use super::{Manifest, ServerSettings, conflicts, kubeless, references};
use crate::object::{ENVIRONMENT, FUNCTION, Key, PACKAGE, has_archive, text};
use crate::{Problem, Severity, function, named};

/// Also marks the objects that will be stored and do nothing.
pub fn contradictions(objects: &mut [Manifest], settings: &ServerSettings) -> Vec<Problem> {
    let place = settings.place();
    let mut problems = missing_workers(objects, place);
    problems.extend(missing_builders(objects, place));
    problems.extend(bad_entrypoints(objects, place));
    problems.extend(kubeless::refused_methods(objects, &settings.kubeless));
    problems.extend(conflicts::among_routes(objects, place));
    problems
}

/// `objects` has the Environments before their users.
fn missing_workers(objects: &mut [Manifest], place: &Place) -> Vec<Problem> {
    let languages = hearth_runtimes::languages();
    let (mut unusable, mut problems) = (HashMap::new(), Vec::new());
    for Manifest { key, object, origin, is_dormant, .. } in objects {
        if key.kind == ENVIRONMENT {
            let environment = fission::read_environment(&mut object.clone(), &languages, place);
            if environment.is_ok_and(|it| it.runtime_pod.is_none() && it.runtime(&languages).is_err()) {
                unusable.insert(key.clone(), origin.place("spec.runtime.image").position());
                *is_dormant = true;
            }
            continue;
        }
        let environment = Key::referenced(ENVIRONMENT, object, "/spec/environment");
        let Some(position) = unusable.get(&environment) else { continue };
        let cause = format!("hearth has no worker for the image of {environment} ({position})");
        if key.kind == FUNCTION {
            problems.push(origin.error("spec.environment", format!("cannot run: {cause}")));
        } else if has_archive(object, "source") {
            problems.push(origin.warning("spec.environment", format!("cannot be built: {cause}")));
            *is_dormant = true;
        }
    }
    problems
}

/// The server admits a Function without knowing its language, and so finds these only when it loads the code.
fn bad_entrypoints(objects: &[Manifest], place: &Place) -> Vec<Problem> {
    let languages = hearth_runtimes::languages();
    let language = |manifest: &Manifest| {
        let environment = fission::read_environment(&mut manifest.object.clone(), &languages, place).ok()?;
        // Version 1 has no entrypoints.
        let runtime =
            environment.runtime(&languages).ok().filter(|_| manifest.object["spec"]["version"] != 1)?;
        languages.iter().find(|it| it.name == runtime.language)
    };
    let environments = objects.iter().filter(|it| it.key.kind == ENVIRONMENT);
    let of_environment: HashMap<_, _> =
        environments.filter_map(|it| Some((&it.key, language(it)?))).collect();
    let problem = |Manifest { object, origin, .. }: &Manifest| {
        let language = of_environment.get(&Key::referenced(ENVIRONMENT, object, "/spec/environment"))?;
        let entrypoint = text(object, "/spec/package/functionName");
        let flaw = fission::entrypoint_flaw(entrypoint, language.family).map(str::to_owned);
        let flaw = flaw.or_else(|| crate::source::entrypoint_flaw(entrypoint.trim(), language))?;
        Some(origin.error("spec.package.functionName", flaw))
    };
    let loads_code = |it: &&Manifest| it.key.kind == FUNCTION && function::image(&it.object).is_none();
    objects.iter().filter(|it| it.is_sound).filter(loads_code).filter_map(problem).collect()
}

/// Only a warning: the Package is built as soon as its Environment gets a builder.
fn missing_builders(objects: &[Manifest], place: &Place) -> Vec<Problem> {
    let languages = hearth_runtimes::languages();
    let by_key: HashMap<_, _> = objects.iter().map(|manifest| (&manifest.key, &manifest.object)).collect();
    let problem = |manifest: &Manifest| {
        let name = Metadata::of(PACKAGES, &manifest.object).name;
        let package = fission::read_package(&mut manifest.object.clone()).ok()?;
        package.source.as_ref().filter(|_| package.given_deployment().is_none())?;
        let wanted = package.environment(&name);
        let mut environment = (*by_key.get(&Key::of_ref(&wanted)?)?).clone();
        let environment = fission::read_environment(&mut environment, &languages, place).ok()?;
        let cause = fission::check_builder(&name, &wanted, &environment).err()?;
        Some(manifest.origin.warning("spec.source", cause.message))
    };
    objects.iter().filter(|it| it.key.kind == PACKAGE && !it.is_dormant).filter_map(problem).collect()
}

/// References that lead out of the input, and Packages of a spec folder that nothing uses.
pub fn absences(objects: &[Manifest]) -> Vec<Problem> {
    let present: HashSet<_> = objects.iter().map(|manifest| &manifest.key).collect();
    let is_whole = |manifest: &Manifest| manifest.spec_folder.as_ref().is_some_and(|folder| folder.is_whole);
    let (mut used, mut problems) = (HashSet::new(), Vec::new());
    for manifest in objects {
        for reference in references(manifest.key.kind, &manifest.object) {
            let to = reference.to;
            if !present.contains(&to) {
                let (severity, message) = if is_whole(manifest) && [PACKAGE, FUNCTION].contains(&to.kind) {
                    (Severity::Incomplete, format!("{to} is not in the spec folder, and has to be"))
                } else {
                    (Severity::Absent, format!("{to} is not in the input, so it has to be on the server"))
                };
                let message = message + &suggestion(&to, objects);
                problems.push(manifest.origin.problem(severity, &reference.field, message));
            }
            used.insert(to);
        }
    }
    let unused =
        objects.iter().filter(|it| it.key.kind == PACKAGE && is_whole(it) && !used.contains(&it.key));
    problems.extend(unused.map(|it| it.origin.warning("", "is used by no Function of the spec folder")));
    problems
}

fn suggestion(wanted: &Key, objects: &[Manifest]) -> String {
    let keys = objects.iter().map(|manifest| &manifest.key).filter(|key| key.kind == wanted.kind);
    match named::nearest(wanted, &keys.cloned().collect::<Vec<_>>()) {
        Some(key) if key.namespace == wanted.namespace => format!("; did you mean {}?", key.name),
        Some(key) if key.name == wanted.name => format!("; there is one in namespace {}", key.namespace),
        _ => String::new(),
    }
}
