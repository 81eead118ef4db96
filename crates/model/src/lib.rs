//! The vocabulary that every crate shares. No I/O and no Kubernetes types.
//!
//! A dialect lowers its objects to these types. Past that point nothing asks which dialect it
//! serves: whatever differs between them is a value here.

mod access;
mod address;
mod admission;
pub mod as_text;
mod autoscaling;
mod basic_auth;
mod build;
mod certificate;
mod conventions;
mod cors;
pub mod cron;
mod digest;
pub mod duration;
mod failure;
mod histogram;
mod image;
mod language;
mod measures;
mod object;
mod observation;
mod path_template;
mod pod;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod restrictions;
mod route;
mod series;
mod stored_image;
mod subscription;
mod target;
mod template;
mod trigger;
mod workload;

pub use access::{Access, BearerKeys, CALLER_HEADER, Jwt, RateKey, RateLimit};
pub use address::{is_link_local_or_metadata, is_loopback_host};
pub use admission::{FieldIssue, Findings, KindInfo};
pub use autoscaling::{Aggregation, Autoscaling, Demand};
pub use basic_auth::{BasicAuth, HashScheme, InvalidHtpasswd, PasswordHash, parse_htpasswd};
pub use build::{Build, BuilderImage, DEFAULT_BUILD, REUSE_DEPENDENCIES_ANNOTATION, Steps, Toolchain};
pub use certificate::{Certificate, Https};
pub use conventions::{Forwarding, HttpConventions, ProbeProtocol, RequestFormat, RequestLog, RequestRecord};
pub use cors::{Cors, Origins};
pub use digest::{Digest, InvalidDigest};
pub use failure::{Failure, Reason};
pub use histogram::Histogram;
pub use image::{ImageReference, InvalidImageReference, PullPolicy, canonical_registry, parse_oci_digest};
pub use language::{Language, RuntimeId, RuntimeReport};
pub use measures::{CallKind, Measures};
pub use object::ObjectRef;
pub use observation::{ContainerState, FleetState, Incident, Load, Observation, PoolObservation, Resident};
pub use path_template::{InvalidTemplate, PathTemplate, TemplateMatch};
pub use pod::{
    Check, Container, Mount, Pod, PodPool, PodVolume, Probe, Probes, Protocol, Specialization, VolumeFile,
    VolumeSource,
};
pub use restrictions::Restrictions;
pub use route::{
    Destination, HeaderChoice, Methods, PathMatch, PathRewrite, Replies, Route, RouteSink, Visibility,
    host_of_port, port_of_host,
};
pub use series::{Glance, Overview, Series};
pub use stored_image::{
    Account, ExposedPort, ImageConfig, ImageEvent, ImageProgress, ImageSummary, PruneRequest, Pruned,
    PullRequest,
};
pub use subscription::{Broker, BrokerAddress, BrokerLogin, BrokerTls, Reader, SaslMechanism, Subscription};
pub use target::{Policy, RequestLimits, Streaming, Target};
pub use template::{BuilderPool, Template};
pub use trigger::{
    Connection, Delivery, ObjectWatch, REASON_HEADER, Source, Stamp, Success, TARGET_HEADER, Trigger,
    TriggerState, backoff,
};
pub use workload::{
    Code, Convention, Handler, Limits, MountedFile, Pool, Program, Runtime, Sensitive, Volume, VolumeKind,
    Workload, WorkloadSpec,
};

/// Of an archive of code, whether it is packed, uploaded or fetched.
pub const MAX_ARCHIVE_BYTES: u64 = 512 << 20;
