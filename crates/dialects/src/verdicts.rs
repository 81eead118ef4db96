//! What a status says of each step from a function's code to its serving, in any dialect.

use hearth_model::{Failure, Language, ObjectRef, RuntimeReport};

use crate::kubernetes::{PinnedImages, Supply};
use crate::status::{PODS_AVAILABLE, Reason, Report, Truth, Verdict};

/// Of a failed build's log, what its conditions repeat.
const QUOTED_LINES: usize = 30;
const QUOTED_BYTES: usize = 4 << 10;

/// As written in a sentence: `Package default/hello`.
pub(crate) fn title(object: &ObjectRef) -> String {
    let kind =
        crate::kinds().iter().find(|it| object.resource.split_once('.') == Some((it.plural, it.group)));
    kind.map_or_else(|| object.to_string(), |it| format!("{} {object}", it.kind))
}

pub fn missing(object: &ObjectRef) -> Verdict {
    Verdict::new(Reason::ReferenceMissing, format!("{} does not exist", title(object)))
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

pub fn fetching() -> Verdict {
    Verdict::new(Reason::FetchingArchive, "fetching the archive")
}

pub fn unfetched(cause: &str) -> Verdict {
    Verdict::new(Reason::FetchFailed, format!("{cause} (hearth keeps trying)"))
}

pub fn queued() -> Verdict {
    Verdict::new(Reason::BuildPending, "waiting for its turn to build")
}

pub fn building() -> Verdict {
    Verdict::new(Reason::BuildRunning, "building")
}

pub fn hindered(trouble: &str) -> Verdict {
    Verdict::new(Reason::BuildRunning, format!("waiting for the builder: {trouble}"))
}

pub fn built() -> Verdict {
    Verdict::new(Reason::BuildSucceeded, "the source is built")
}

pub fn build_failed(cause: &str, log: &str) -> Verdict {
    let log = log.trim_end();
    let log = &log[log.ceil_char_boundary(log.len().saturating_sub(QUOTED_BYTES))..];
    let start = log.rmatch_indices('\n').nth(QUOTED_LINES - 1).map_or(0, |(at, _)| at + 1);
    Verdict::new(Reason::BuildFailed, format!("the build failed: {cause}\n{}", &log[start..]).trim_end())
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

pub fn unrecorded(cause: &str) -> Verdict {
    Verdict::new(Reason::Recording, format!("serving, but still trying to record this version: {cause}"))
}

pub fn serving(notes: &[String]) -> Verdict {
    Verdict::new(Reason::Serving, with_notes("serving".to_owned(), notes))
}

fn with_notes(message: String, notes: &[String]) -> String {
    notes.iter().fold(message, |message, note| format!("{message}; {note}"))
}

/// `ready` is about the newest version; `older_serves` says that another answers in its place.
pub(crate) fn of_newest(mut ready: Verdict, older_serves: bool) -> Verdict {
    if older_serves && ready.status == Truth::False {
        // On the first line, where clients that show only that one will find it.
        let end = ready.message.find('\n').unwrap_or(ready.message.len());
        ready.message.insert_str(end, " (the previous version is still serving)");
    }
    ready
}

/// For a Function whose version has loaded, and so stays Ready whatever happens to single pods.
pub fn add_trouble(report: &mut Report, trouble: &Failure) {
    report
        .conditions
        .push((PODS_AVAILABLE, Verdict::new(Reason::PodsUnavailable, trouble.detail.trim_end())));
}
