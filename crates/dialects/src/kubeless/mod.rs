//! Kubeless's API, `kubeless.io/v1beta1`.

mod admission;
pub mod code_status;
pub mod doorway;
pub mod export;
mod kinds;
mod lowering;
mod runner;
mod settings;
#[cfg(test)]
mod tests;
pub mod views;

pub use admission::{
    admit, holds_restriction, read_event_trigger, read_function, read_trigger, shut_trigger,
};
pub use export::Export;
pub use kinds::event_trigger::{BROKER_SECRET_ANNOTATION, EventTrigger, Functions, Selector};
pub use kinds::function::{CODE_FOLDER, Function, Handler, Setup};
pub use kinds::service::Service;
pub use kinds::source::{Dependencies, Form, Prepared, Source, linked_code, literal_of, put_code, take_code};
pub use kinds::trigger::{HttpTrigger, METHODS_ANNOTATION};
pub use kinds::{
    BUILDS, CLASS_ANNOTATION, CREATED_BY, CRON_TRIGGERS, EVENT_TRIGGERS, FUNCTIONS, GROUP, HTTP_TRIGGERS,
    KAFKA_TRIGGERS, KINDS, NATS_TRIGGERS,
};
pub use lowering::{
    Backends, Labelled, ServiceRoute, Version, add_service_failure, function_routes, gateway_addresses,
    invocation_path, trigger_route, unavailable_target,
};
pub use runner::{Phases, Runner, Worker};
pub use settings::{Catalogue, Phase, SETTINGS_NAME, SETTINGS_NAMESPACE, Settings};
