//! Fission's API, `fission.io/v1`.

mod admission;
mod differences;
mod entrypoint;
mod images;
mod kinds;
mod lowering;
mod names;
pub mod package_status;
pub mod promotion;
pub mod rollout;
pub mod spec_folder;
pub mod status;
#[cfg(test)]
mod tests;
pub mod views;

pub(crate) use admission::admit;
pub use admission::{read_canary, read_environment, read_function, read_package, read_trigger};
pub use admission::{read_event_trigger, shut_trigger};
pub use differences::{Difference, differences};
pub use entrypoint::entrypoint_flaw;
pub use images::{RUNTIME_ANNOTATION, builder_image, language_of_image};
pub use kinds::KINDS;
pub use kinds::event_trigger::{EVENT_TRIGGERS, EventTrigger};
pub use kinds::package::deployment_patch;
pub use kinds::{
    CANARY_CONFIGS, Canary, ENVIRONMENTS, Environment, FUNCTIONS, Function, GROUP, HTTP_TRIGGERS,
    HttpTrigger, ImagePod, MAX_LITERAL_BYTES, PACKAGES, PAUSE_ANNOTATION, Package, literal_of,
};
pub use lowering::{
    TRIGGER_LABEL, Version, builder_pool, check_builder, invocation_route, pod_pool, policy, pool,
    trigger_addresses, trigger_route, unavailable_target,
};
pub(crate) use names::storage_url;
pub use names::{archive_url, invocation_path, storage_login};

pub use crate::{Archive, EventSource};
