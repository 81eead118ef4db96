//! What the status of each Fission kind says.

use hearth_model::{Failure, Language, Methods, ObjectRef, Route, RuntimeReport};

use super::{ENVIRONMENTS, EventTrigger, FUNCTIONS, HTTP_TRIGGERS, PACKAGES, PAUSE_ANNOTATION};
use crate::kubernetes::{PinnedImages, Supply};
use crate::status::{Input, PODS_AVAILABLE, READY, Reason, Report, Truth, Verdict};

const PACKAGE_READY: &str = "PackageReady";
const BUILDER_AVAILABLE: &str = "BuilderAvailable";
const ROUTE_ADMITTED: &str = "RouteAdmitted";

/// As written in a sentence: `Package default/hello`.
fn title(object: &ObjectRef) -> String {
    let kind = match &*object.resource {
        ENVIRONMENTS => "Environment",
        PACKAGES => "Package",
        FUNCTIONS => "Function",
        HTTP_TRIGGERS => "HTTPTrigger",
        _ => return object.to_string(),
    };
    format!("{kind} {object}")
}

pub fn missing(object: &ObjectRef) -> Verdict {
    Verdict::new(Reason::ReferenceMissing, format!("{} does not exist", title(object)))
}

pub fn forbidden(object: &ObjectRef, from: &ObjectRef) -> Verdict {
    let message = format!(
        "{} is in another namespace, which this installation does not allow; make one in {}",
        title(object),
        from.namespace
    );
    Verdict::new(Reason::ReferenceForbidden, message)
}

/// The verdict on `object`, as a cause in the status of something that refers to it.
pub fn inherited(object: &ObjectRef, verdict: &Verdict) -> Verdict {
    let reason = match verdict.reason {
        _ if verdict.status != Truth::False => return verdict.clone(),
        Reason::InvalidSpec => Reason::ReferenceInvalid,
        reason => reason,
    };
    Verdict::new(reason, format!("{}: {}", title(object), verdict.message))
}

/// `outcome` is `None` while the work is under way, here and below.
pub fn runtime(
    language: &str,
    languages: &[Language],
    outcome: Option<Result<RuntimeReport, Failure>>,
) -> Verdict {
    match outcome {
        None => {
            let title =
                languages.iter().find(|known| known.name == language).map_or(language, |known| known.title);
            Verdict::new(Reason::PreparingRuntime, format!("preparing {title}"))
        }
        Some(Ok(report)) => Verdict::new(
            Reason::RuntimeReady,
            with_notes(format!("runs on {}", report.toolchain), &report.notes),
        ),
        Some(Err(failure)) => Verdict::new(Reason::RuntimeUnavailable, failure.detail),
    }
}

pub fn images(supply: Supply) -> Result<PinnedImages, Verdict> {
    match supply {
        Supply::Ready(images) => Ok(images),
        Supply::Failed { image, why } if !why.contains(&image) => {
            Err(Verdict::new(Reason::ImageUnavailable, format!("cannot get {image}: {why}")))
        }
        Supply::Failed { why, .. } => Err(Verdict::new(Reason::ImageUnavailable, why)),
        _ => Err(Verdict::new(Reason::PullingImage, supply.message())),
    }
}

/// Of an Environment whose images are run.
pub fn own_runtime(images: &PinnedImages) -> Verdict {
    let names = Vec::from_iter(images.values().map(ToString::to_string));
    Verdict::new(Reason::RuntimeReady, format!("runs {}", names.join(", ")))
}

pub fn no_package() -> Verdict {
    Verdict::new(Reason::NoBuildRequired, "a container function has no Package")
}

pub fn archive(outcome: Option<Result<(), &str>>) -> Verdict {
    match outcome {
        None => Verdict::new(Reason::CheckingArchive, "checking the archive"),
        Some(Ok(())) => Verdict::new(Reason::ArchiveReady, "the archive can be deployed"),
        Some(Err(cause)) => Verdict::new(Reason::ArchiveUnusable, cause),
    }
}

pub fn trial(failure: Option<&Failure>) -> Verdict {
    let Some(failure) = failure else { return Verdict::new(Reason::Loading, "loading the function") };
    let reason = match failure.reason {
        hearth_model::Reason::RuntimeUnavailable => Reason::RuntimeUnavailable,
        hearth_model::Reason::SpecializationTimeout => Reason::LoadTimedOut,
        _ => Reason::LoadFailed,
    };
    Verdict::new(reason, failure.detail.trim_end())
}

/// Of a trial that is under way, and takes long.
pub fn slow_trial(delay: &str) -> Verdict {
    Verdict::new(Reason::Loading, format!("loading the function, but {delay}"))
}

pub fn paused() -> Verdict {
    let message = format!(
        "waiting for the rest of a change; if `hearth apply` was interrupted, run it again, or remove the \
         annotation {PAUSE_ANNOTATION}"
    );
    Verdict::new(Reason::Paused, message)
}

pub fn unrecorded(cause: &str) -> Verdict {
    Verdict::new(Reason::Recording, format!("serving, but still trying to record this version: {cause}"))
}

pub fn serving(notes: &[String]) -> Verdict {
    Verdict::new(Reason::Serving, with_notes("serving".to_owned(), notes))
}

fn with_notes(message: String, notes: &[String]) -> String {
    notes.iter().fold(message, |message, note| format!("{message}; {note}"))
}

/// `pool` and `builder` are what stands in the way of their pods.
pub fn environment_report(
    ready: Verdict,
    pool: Option<&Failure>,
    builder: Option<&Failure>,
    inputs: Vec<Input>,
) -> Report {
    let unavailable = |whose, cause| Verdict::new(Reason::PodsUnavailable, format!("its {whose}: {cause}"));
    let ready = pool.filter(|_| ready.status == Truth::True).map_or(ready, |it| unavailable("pool", it));
    let builder = builder.map(|it| (BUILDER_AVAILABLE, unavailable("builder", it)));
    Report { conditions: [(READY, ready)].into_iter().chain(builder).collect(), inputs, fields: Vec::new() }
}

/// For a Function whose version has loaded, and so stays Ready whatever happens to single pods.
pub fn add_trouble(report: &mut Report, trouble: &Failure) {
    report
        .conditions
        .push((PODS_AVAILABLE, Verdict::new(Reason::PodsUnavailable, trouble.detail.trim_end())));
}

/// For an HTTPTrigger whose route is served, but not through its Ingress.
pub fn add_ingress_failure(report: &mut Report, cause: &str) {
    let ready = report.conditions.iter_mut().filter(|(kind, it)| *kind == READY && it.status != Truth::False);
    ready.for_each(|(_, verdict)| *verdict = Verdict::new(Reason::IngressFailed, cause));
}

/// `ready` is about the newest version; `older_serves` says that another answers in its place.
pub fn function_report(
    mut ready: Verdict,
    older_serves: bool,
    package: Verdict,
    inputs: Vec<Input>,
) -> Report {
    if older_serves && ready.status == Truth::False {
        // On the first line, where clients that show only that one will find it.
        let end = ready.message.find('\n').unwrap_or(ready.message.len());
        ready.message.insert_str(end, " (the previous version is still serving)");
    }
    Report { conditions: vec![(READY, ready), (PACKAGE_READY, package)], inputs, fields: Vec::new() }
}

/// `lost` says why the route is not in force. `function` is true if some version of each one serves.
pub fn trigger_report(route: &Route, lost: Option<Verdict>, function: Verdict, inputs: Vec<Input>) -> Report {
    let matches_nothing = route.methods == Methods::Only(Vec::new());
    let no_methods = || Verdict::new(Reason::InvalidSpec, "spec.methods is empty, so no request matches");
    if let Some(cause) = lost.or_else(|| matches_nothing.then(no_methods)) {
        return unrouted_trigger_report(cause, inputs);
    }
    let ready = match function.status {
        Truth::True => serving(&[]),
        Truth::Unknown => function,
        Truth::False => Verdict::new(Reason::FunctionNotServing, function.message),
    };
    let admitted = Verdict::new(Reason::RouteAdmitted, "the route is in force");
    Report { conditions: vec![(READY, ready), (ROUTE_ADMITTED, admitted)], inputs, fields: Vec::new() }
}

pub fn event_trigger_report(trigger: Result<&EventTrigger, &Verdict>) -> Report {
    let ready = trigger.map_or_else(Clone::clone, |it| Verdict::new(Reason::NotFired, it.source.not_fired()));
    Report { conditions: vec![(READY, ready)], inputs: Vec::new(), fields: Vec::new() }
}

pub fn unrouted_trigger_report(cause: Verdict, inputs: Vec<Input>) -> Report {
    Report { conditions: vec![(READY, cause.clone()), (ROUTE_ADMITTED, cause)], inputs, fields: Vec::new() }
}
