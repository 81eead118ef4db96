//! What hearth's commands do against a running server. Nothing here prints: results are returned,
//! and everything else goes to a [`Progress`].

mod apply;
mod build_log;
mod builds;
mod check;
mod cluster;
mod data_dir;
mod delete;
mod deploy;
mod environment;
mod error;
mod event_triggers;
mod function;
mod images;
mod inspect;
mod invoke;
mod kubeless;
mod leaving;
mod logs;
mod manifest;
mod named;
mod object;
mod problem;
mod progress;
mod routes;
mod scaffold;
mod server;
mod serverless;
mod service;
mod source;
mod spec_folder;
mod tools;
mod url;
mod verdict;
mod wait;

pub use apply::{ApplyOptions, apply};
pub use build_log::{BuildLog, build_log, confirm_build_end};
pub use check::{Difference, Finding, Level, Report, check};
pub use cluster::Cluster;
pub use data_dir::{DataDir, Endpoints};
pub use delete::delete;
pub use deploy::{Deployment, deploy};
pub use error::{Error, Refusal, Result};
pub use event_triggers::{Firing, RecordedFailure, Replayed, Trigger, TriggerSummary, list_triggers};
pub use images::{format_bytes, import_images, list_images, prune_images, pull_image};
pub use inspect::{Described, Description, RouteDescription, Summary, describe, list};
pub use invoke::{Invocation, Reply, invoke};
pub use logs::{Log, LogStream, logs};
pub use manifest::{Input, Manifests, ServerSettings, first_flaw, is_manifests, read_text};
pub use object::DEFAULT_NAMESPACE;
pub use problem::{Place, Problem, Severity};
pub use progress::Progress;
pub use scaffold::{Scaffold, scaffold};
pub use server::Server;
pub use service::{
    ImageDeployment, RevisionDescription, ServiceDescription, ServiceLogs, TrafficDescription, deploy_image,
};
pub use source::{Choices, check_name, language_named};
pub use tools::Tools;
