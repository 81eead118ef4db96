//! The status that every kind shares, for the control plane to write and clients to read.

use std::collections::BTreeMap;

use hearth_model::{Failure, ObjectRef};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::access;

pub const READY: &str = "Ready";
/// Is there only while something stands in the way of an object's pods.
pub(crate) const PODS_AVAILABLE: &str = "PodsAvailable";

/// Room for a stack trace, well inside what Kubernetes allows a condition.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// For `Ready`: serving now, failed, or work under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Truth,
    pub observed_generation: i64,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Timestamp,
}

/// Another object, as it was when a verdict was reached from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    /// `<plural>.<group>`, or `secrets` or `configmaps`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// For kinds without a generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub missing: bool,
}

impl Input {
    pub fn missing(object: &ObjectRef) -> Self {
        Self { missing: true, ..Self::named(object) }
    }

    pub fn at_resource_version(object: &ObjectRef, resource_version: &str) -> Self {
        Self { resource_version: Some(resource_version.to_owned()), ..Self::named(object) }
    }

    pub fn at_generation(object: &ObjectRef, uid: &str, generation: i64) -> Self {
        Self { uid: Some(uid.to_owned()), generation: Some(generation), ..Self::named(object) }
    }

    fn named(object: &ObjectRef) -> Self {
        Self {
            resource: object.resource.to_string(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            ..Self::default()
        }
    }

    pub fn object(&self) -> ObjectRef {
        ObjectRef::new(&self.resource, &self.namespace, &self.name)
    }

    /// Whether the object is still as it was. `live` is `None` if it does not exist now.
    pub fn is_current(&self, live: Option<&Value>) -> bool {
        let Some(metadata) = live.map(|object| &object["metadata"]) else { return self.missing };
        !self.missing
            && self.resource_version.as_ref().is_none_or(|version| metadata["resourceVersion"] == **version)
            && self.uid.as_ref().is_none_or(|uid| metadata["uid"] == **uid)
            && self.generation.is_none_or(|generation| metadata["generation"] == generation)
    }
}

/// An object's `status`, as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub inputs: Vec<Input>,
    /// What only some kinds have.
    #[serde(flatten)]
    pub fields: BTreeMap<String, Value>,
}

impl Status {
    /// Empty if the object has none, or one that cannot be read.
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["status"]).unwrap_or_default()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// The `Ready` condition, if it is about this generation of the spec.
    pub fn ready_at(&self, generation: i64) -> Option<&Condition> {
        self.condition(READY).filter(|ready| ready.observed_generation == generation)
    }
}

/// The verdict on an object's present spec. It is stale unless each of `inputs` is current.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    pub ready: Condition,
    pub inputs: Vec<Input>,
}

/// `None` until the control plane has seen the object's present generation and access annotations.
pub fn readiness(object: &Value) -> Option<Readiness> {
    let status = Status::of(object);
    let ready = status.ready_at(object["metadata"]["generation"].as_i64().unwrap_or_default())?.clone();
    (!access::is_outdated(object)).then_some(Readiness { ready, inputs: status.inputs })
}

/// A condition, less its name and its place in time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub status: Truth,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { status: reason.truth(), reason, message: shortened(message.into()) }
    }

    /// What a request is told while this keeps a function from serving.
    pub(crate) fn as_failure(&self) -> Failure {
        let reason = match self.reason {
            Reason::RuntimeUnavailable => hearth_model::Reason::RuntimeUnavailable,
            Reason::LoadTimedOut => hearth_model::Reason::SpecializationTimeout,
            _ => hearth_model::Reason::SpecializationFailed,
        };
        let detail = match self.status {
            Truth::Unknown => format!("it is not ready yet, so try again shortly: {}", self.message),
            _ => self.message.clone(),
        };
        Failure::new(reason, detail)
    }
}

pub(crate) fn shortened(mut message: String) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push_str(" [cut short]");
    }
    message
}

/// Kubernetes keeps no fractions.
pub(crate) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Why a condition is as it is. Written into the status under these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Serving,
    RuntimeReady,
    ArchiveReady,
    BuildSucceeded,
    NoBuildRequired,
    RouteAdmitted,
    RolledOut,
    Pushed,
    Scheduled,
    Subscribed,
    RulesInForce,
    CertificateReady,
    RenewalFailed,

    PreparingRuntime,
    PullingImage,
    CheckingArchive,
    FetchingArchive,
    BuildPending,
    BuildRunning,
    Loading,
    Recording,
    InProgress,
    Paused,
    Pushing,
    Connecting,
    FetchingKeys,
    Ordering,

    InvalidSpec,
    ReferenceMissing,
    ReferenceForbidden,
    ReferenceInvalid,
    RuntimeUnavailable,
    ImageUnavailable,
    PodsUnavailable,
    IngressFailed,
    ServiceFailed,
    ArchiveUnusable,
    FetchFailed,
    NoBuilder,
    BuildFailed,
    PushFailed,
    LoadFailed,
    LoadTimedOut,
    RouteConflict,
    HostClaimed,
    FunctionNotServing,
    BrokerUnavailable,
    WatchFailed,
    Stalled,
    RolledBack,
    Aborted,
    NoHttps,
    NoHost,
    NoIssuer,
    OrderFailed,
    CertificateInvalid,
    CertificateExpired,
    HostNotCovered,
    OwnDomain,
}

impl Reason {
    fn truth(self) -> Truth {
        match self {
            Self::Serving | Self::RuntimeReady | Self::ArchiveReady | Self::RouteAdmitted => Truth::True,
            Self::PreparingRuntime | Self::CheckingArchive | Self::Loading | Self::Recording => {
                Truth::Unknown
            }
            Self::RolledOut | Self::Pushed | Self::Scheduled | Self::Subscribed => Truth::True,
            Self::RulesInForce | Self::CertificateReady | Self::RenewalFailed => Truth::True,
            Self::Connecting | Self::FetchingKeys | Self::Ordering => Truth::Unknown,
            Self::InProgress | Self::Paused | Self::PullingImage | Self::Pushing => Truth::Unknown,
            Self::BuildSucceeded | Self::NoBuildRequired => Truth::True,
            Self::FetchingArchive | Self::BuildPending | Self::BuildRunning => Truth::Unknown,
            _ => Truth::False,
        }
    }
}

/// All that the control plane has to say about one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub conditions: Vec<(&'static str, Verdict)>,
    pub inputs: Vec<Input>,
    pub fields: Vec<(&'static str, Value)>,
}

impl Report {
    /// The status to write, or `None` if `stored` already says the same.
    pub fn update(&self, stored: &Status, generation: i64, now: Timestamp) -> Option<Status> {
        let now = whole_second(now);
        let conditions = self.conditions.iter().map(|(kind, verdict)| {
            let unchanged = stored.condition(kind).filter(|before| before.status == verdict.status);
            Condition {
                kind: (*kind).to_owned(),
                status: verdict.status,
                observed_generation: generation,
                reason: format!("{:?}", verdict.reason),
                message: verdict.message.clone(),
                last_transition_time: unchanged.map_or(now, |before| before.last_transition_time),
            }
        });
        let mut fields = stored.fields.clone();
        // A null removes a field, so it is no change to one that is absent.
        let changes =
            self.fields.iter().filter(|(name, it)| !it.is_null() || stored.fields.contains_key(*name));
        fields.extend(changes.map(|(name, value)| ((*name).to_owned(), value.clone())));
        let status = Status {
            observed_generation: generation,
            conditions: conditions.collect(),
            inputs: self.inputs.clone(),
            fields,
        };
        (status != *stored).then_some(status)
    }
}

/// A report in the shape of one dialect's status.
pub trait Reporting: PartialEq {
    type Status;

    fn stored(object: &Value) -> Self::Status;

    /// Whether it says that requests succeed.
    fn says_ready(&self) -> bool;

    /// A merge patch for the status, or `None` if `stored` already says the same.
    fn patch(&self, stored: &Self::Status, generation: i64, now: Timestamp) -> Option<Value>;
}

impl Reporting for Report {
    type Status = Status;

    fn stored(object: &Value) -> Status {
        Status::of(object)
    }

    fn says_ready(&self) -> bool {
        self.conditions.iter().any(|(kind, verdict)| *kind == READY && verdict.status == Truth::True)
    }

    fn patch(&self, stored: &Status, generation: i64, now: Timestamp) -> Option<Value> {
        self.update(stored, generation, now).map(|status| json!(status))
    }
}
