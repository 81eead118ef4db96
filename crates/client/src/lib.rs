//! What hearth's commands do against a running server. Nothing here prints: results are returned,
//! and everything else goes to a [`Progress`].

mod apply;
mod build_log;
mod builds;
mod check;
mod cluster;
mod data_dir;
mod declared;
mod delete;
mod deploy;
mod dev;
mod environment;
mod error;
mod event_triggers;
mod function;
mod function_logs;
mod health;
mod images;
mod inspect;
mod invoke;
mod kubeless;
mod leaving;
mod logs;
mod manifest;
mod named;
mod object;
mod printable;
mod problem;
mod progress;
mod releases;
mod routes;
mod scaffold;
mod secrets;
mod series;
mod server;
mod serverless;
mod service;
mod source;
mod spec_folder;
mod tokens;
mod tools;
mod troubles;
mod url;
mod verdict;
mod wait;

#[cfg(fuzzing)]
pub use serverless::properties as variable_properties;

pub use apply::{ApplyOptions, apply};
pub use build_log::{BuildLog, build_log, confirm_build_end};
pub use check::{Difference, Finding, Level, Report, check};
pub use cluster::Cluster;
pub use data_dir::{DataDir, Endpoints};
pub use declared::{Declared, declared};
pub use delete::delete;
pub use deploy::{Deployment, Exposure, HostChoice, SecretUse, deploy, host_name};
pub use dev::{DevEvent, DevObserver, DevOptions, Project, Session, Subject};
pub use error::{Error, Refusal, Result};
pub use event_triggers::{Firing, RecordedFailure, Replayed, Trigger, TriggerSummary, list_triggers};
pub use function_logs::FunctionLogs;
pub use health::{Health, health};
pub use hearth_telemetry::{LogQuery, Since};
pub use images::{format_bytes, import_images, list_images, prune_images, pull_image};
pub use inspect::{Described, Description, RouteDescription, Summary, describe, list};
pub use invoke::{Invocation, Reply, invoke};
pub use logs::{Log, LogStream, logs};
pub use manifest::{Input, Manifests, ServerSettings, first_flaw, is_manifests, read_text};
pub use object::DEFAULT_NAMESPACE;
pub use printable::{printable, printable_json};
pub use problem::{Place, Problem, Severity};
pub use progress::Progress;
pub use releases::{Canary, CanaryReport, CanaryState, History, Tag, Version};
pub use releases::{follow_canary, history, rollback, traffic};
pub use scaffold::{Scaffold, scaffold};
pub use secrets::{MAX_SECRET_BYTES, SecretName, SecretSummary, delete_secret, list_secrets, set_secret};
pub use series::{overview, series};
pub use server::Server;
pub use service::{
    ImageDeployment, RevisionDescription, ServiceDescription, ServiceLogs, TrafficDescription, deploy_image,
};
pub use source::{Choices, check_name, language_named};
pub use tokens::{NewToken, create_token, list_tokens, revoke_token};
pub use tools::Tools;
pub use troubles::{Trouble, troubles};
