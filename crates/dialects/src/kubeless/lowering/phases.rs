//! The catalogue's phases: a build, and a pod with its result at `/kubeless`.

use hearth_model::{Build, Digest, ObjectRef, Pod};

use crate::kubeless::{Phases, Prepared, Setup};
use crate::kubernetes::{Configs, PinnedImages};
use crate::status::{Reason, Verdict};

pub(super) fn with_code(pod: Pod, _artifact: Digest) -> Pod {
    pod
}

pub(super) fn build(
    setup: &Setup,
    _phases: &Phases,
    _name: &ObjectRef,
    _prepared: &Prepared,
    _images: &PinnedImages,
    _configs: &Configs,
) -> Result<Option<Build>, Verdict> {
    Err(Verdict::new(Reason::RuntimeUnavailable, format!("the phases of {} cannot run yet", setup.runtime)))
}
