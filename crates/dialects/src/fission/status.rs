//! What the status of each Fission kind says.

use hearth_model::{Failure, ObjectRef};

use super::PAUSE_ANNOTATION;
use crate::kubernetes::PinnedImages;
use crate::status::{Input, READY, Reason, Report, Truth, Verdict};
pub use crate::verdicts::{archive, inherited, missing, runtime, serving, trial};
use crate::verdicts::{of_newest, title};

const PACKAGE_READY: &str = "PackageReady";
const BUILDER_AVAILABLE: &str = "BuilderAvailable";

pub fn forbidden(object: &ObjectRef, from: &ObjectRef) -> Verdict {
    let message = format!(
        "{} is in another namespace, which this installation does not allow; make one in {}",
        title(object),
        from.namespace
    );
    Verdict::new(Reason::ReferenceForbidden, message)
}

/// Of an Environment whose images are run.
pub fn own_runtime(images: &PinnedImages) -> Verdict {
    let names = Vec::from_iter(images.values().map(ToString::to_string));
    Verdict::new(Reason::RuntimeReady, format!("runs {}", names.join(", ")))
}

pub fn no_package() -> Verdict {
    Verdict::new(Reason::NoBuildRequired, "a container function has no Package")
}

pub fn paused() -> Verdict {
    let message = format!(
        "waiting for the rest of a change; if `hearth apply` was interrupted, run it again, or remove the \
         annotation {PAUSE_ANNOTATION}"
    );
    Verdict::new(Reason::Paused, message)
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

/// `ready` is about the newest version; `older_serves` says that another answers in its place.
pub fn function_report(ready: Verdict, older_serves: bool, package: Verdict, inputs: Vec<Input>) -> Report {
    let ready = of_newest(ready, older_serves);
    Report { conditions: vec![(READY, ready), (PACKAGE_READY, package)], inputs, fields: Vec::new() }
}
