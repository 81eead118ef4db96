//! Every way a request can fail, as a Kubernetes `Status`.

use std::fmt;

use http::StatusCode;
use serde_json::{Value, json};

use crate::kind::{FieldIssue, Kind};
use crate::limits::MIB;
use crate::ownership::Conflict;

const MOST_CAUSES: usize = 100;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub code: StatusCode,
    reason: &'static str,
    message: String,
    details: Value,
    /// A misspelt field is often why a required one is missing, so refusals carry warnings too.
    pub warnings: Vec<String>,
}

impl ApiError {
    fn new(code: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into(), details: json!({}), warnings: Vec::new() }
    }

    fn about(code: StatusCode, reason: &'static str, kind: &Kind, name: &str, what: &str) -> Self {
        let message = format!("{} {name:?} {what}", kind.resource_name());
        let details = json!({"name": name, "group": kind.group, "kind": kind.plural});
        Self { details, ..Self::new(code, reason, message) }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    pub fn unauthorized() -> Self {
        let message = "the bearer token is missing or wrong; use the kubeconfig that this server wrote";
        Self::new(StatusCode::UNAUTHORIZED, "Unauthorized", message)
    }

    pub fn forbidden(kind: &Kind, name: &str, why: &str) -> Self {
        Self::about(StatusCode::FORBIDDEN, "Forbidden", kind, name, &format!("is forbidden: {why}"))
    }

    pub fn namespace_terminating(kind: &Kind, name: &str, namespace: &str) -> Self {
        let why =
            format!("unable to create new content in namespace {namespace} because it is being terminated");
        let mut error = Self::forbidden(kind, name, &why);
        error.details["causes"] =
            json!([{"reason": "NamespaceTerminating", "message": why, "field": "metadata.namespace"}]);
        error
    }

    pub fn not_found(kind: &Kind, name: &str) -> Self {
        Self::about(StatusCode::NOT_FOUND, "NotFound", kind, name, "not found")
    }

    pub fn no_such_path() -> Self {
        // Clients look for either wording: an old Serverless plugin for the second, about its Ingress.
        let message = "the server could not find the requested resource (path not found)";
        Self::new(StatusCode::NOT_FOUND, "NotFound", message)
    }

    pub fn method_not_allowed(method: &http::Method) -> Self {
        let message = format!("the server does not allow {method} on the requested resource");
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
    }

    pub fn read_only(kind: &Kind) -> Self {
        let message = format!(
            "{} are a read-only view of what is running; change the objects that declare it instead",
            kind.plural
        );
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
    }

    pub fn not_supported(what: &str, advice: &str) -> Self {
        let message = format!("{what} is not supported by hearth; {advice}");
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
    }

    pub fn not_acceptable(accept: &str) -> Self {
        let message = format!("cannot answer in {accept:?}; accept application/json");
        Self::new(StatusCode::NOT_ACCEPTABLE, "NotAcceptable", message)
    }

    pub fn already_exists(kind: &Kind, name: &str) -> Self {
        Self::about(StatusCode::CONFLICT, "AlreadyExists", kind, name, "already exists")
    }

    pub fn conflict(kind: &Kind, name: &str, why: &str) -> Self {
        let message = format!("Operation cannot be fulfilled on {} {name:?}: {why}", kind.resource_name());
        Self { message, ..Self::about(StatusCode::CONFLICT, "Conflict", kind, name, "") }
    }

    pub fn apply_conflicts(mut conflicts: Vec<Conflict>) -> Self {
        let count = conflicts.len();
        conflicts.sort_by(|a, b| a.manager.cmp(&b.manager));
        conflicts.truncate(MOST_CAUSES);
        let of_one_manager = |conflicts: &[Conflict]| {
            let fields: String = conflicts.iter().map(|it| format!("\n- {}", it.field)).collect();
            format!("conflicts with {}:{fields}", conflicts[0].manager)
        };
        let message = match conflicts.as_slice() {
            [Conflict { manager, field }] => {
                format!("Apply failed with 1 conflict: conflict with {manager}: {field}")
            }
            several => {
                let lists: Vec<_> =
                    several.chunk_by(|a, b| a.manager == b.manager).map(of_one_manager).collect();
                format!("Apply failed with {count} conflicts: {}", lists.join("\n"))
            }
        };
        let causes = conflicts.iter().map(|Conflict { manager, field }| {
            json!({"reason": "FieldManagerConflict", "field": field, "message": format!("conflict with {manager}")})
        });
        let details = json!({"causes": causes.collect::<Value>()});
        Self { details, ..Self::new(StatusCode::CONFLICT, "Conflict", message) }
    }

    /// Like [`Self::invalid`], in the kind's own wording if it has one.
    pub fn refused(kind: &Kind, name: &str, issues: &[FieldIssue]) -> Self {
        let invalid = Self::invalid(kind, name, issues);
        let Some(wording) = kind.refusal_wording else { return invalid };
        Self {
            details: invalid.details,
            ..Self::bad_request(wording(&issues[..issues.len().min(MOST_CAUSES)]))
        }
    }

    pub fn expired(version: u64) -> Self {
        let message = format!("too old resource version: {version}; list again from the start");
        Self::new(StatusCode::GONE, "Expired", message)
    }

    /// For a watch, where clients recover only from `Expired`.
    pub fn never_issued(version: u64) -> Self {
        let message = format!("resource version {version} is not from this database; list again");
        Self::new(StatusCode::GONE, "Expired", message)
    }

    pub fn too_large(what: &str, limit: usize, size: Option<usize>) -> Self {
        // Rounded up, so that it never seems to be within the limit.
        let tenths = size.map(|size| (size * 10).div_ceil(MIB));
        let size = tenths.map(|it| format!(", with {}.{} MiB", it / 10, it % 10)).unwrap_or_default();
        let message = format!(
            "{what} is larger than the limit of {} MiB{size}; keep bulk data outside the API",
            limit / MIB
        );
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge", message)
    }

    pub fn unsupported_media_type(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message)
    }

    pub fn invalid(kind: &Kind, name: &str, issues: &[FieldIssue]) -> Self {
        let subject = format!("{} {name:?}", kind.with_group(&kind.kind));
        let mut error = Self::invalid_fields(&subject, issues);
        error.details["name"] = name.into();
        error.details["group"] = kind.group.as_str().into();
        error.details["kind"] = kind.kind.as_str().into();
        error
    }

    /// For a query parameter or a patch operation.
    pub fn invalid_request(field: &str, message: impl Into<String>) -> Self {
        Self::invalid_fields("the request", &[FieldIssue::new(field, message)])
    }

    fn invalid_fields(subject: &str, issues: &[FieldIssue]) -> Self {
        let issues = issues.iter().take(MOST_CAUSES);
        let summary = issues.clone().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let causes: Vec<Value> = issues
            .map(|it| json!({"reason": "FieldValueInvalid", "field": it.field, "message": it.message}))
            .collect();
        let message = format!("{subject} is invalid: {summary}");
        Self {
            details: json!({"causes": causes}),
            ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message)
        }
    }

    pub fn busy() -> Self {
        let message = "the store is too busy to take this request; try again";
        let details = json!({"retryAfterSeconds": 1});
        Self { details, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message) }
    }

    pub fn disk_full() -> Self {
        let message = "the server's disk is full, so nothing was written; make room on it, as by deleting \
                       functions or with `hearth image prune`";
        Self::new(StatusCode::INSUFFICIENT_STORAGE, "InsufficientStorage", message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        let message = format!("Internal error occurred: {cause}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message)
    }

    pub fn timeout(message: impl Into<String>) -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", message)
    }

    pub fn version_too_large(asked: u64, current: u64) -> Self {
        let cause = json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
        let message = format!("Timeout: Too large resource version: {asked}, current: {current}");
        Self { details: json!({"causes": [cause]}), ..Self::timeout(message) }
    }

    pub fn to_status(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Status",
            "metadata": {},
            "status": "Failure",
            "code": self.code.as_u16(),
            "reason": self.reason,
            "message": self.message,
            "details": self.details,
        })
    }
}

impl From<rusqlite::Error> for ApiError {
    fn from(error: rusqlite::Error) -> Self {
        if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull) {
            return Self::disk_full();
        }
        Self::internal(format_args!("the database failed: {error}; check the disk that holds it"))
    }
}

/// The answer to a deletion that took effect at once.
pub fn deleted(kind: &Kind, name: &str, uid: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Success",
        "details": {"name": name, "group": kind.group, "kind": kind.plural, "uid": uid},
    })
}
