//! The owner's API for making, listing and revoking tokens.

use std::net::SocketAddr;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode, Uri};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ledger::IssueError;
use super::{Reserved, Token};
use crate::names;
use crate::status::{ApiError, Result};
use crate::store::blocking;
use crate::tls::Credentials;
use crate::web::{body, response};

pub const TOKENS_PATH: &str = "/hearth/v1/tokens";
const REQUEST_BYTES: usize = crate::limits::MIB;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TokenRequest {
    pub name: String,
    /// Null for all, which must be spelt out.
    #[serde(deserialize_with = "Option::deserialize")]
    pub namespace: Option<String>,
    pub lifetime_seconds: Option<u32>,
    /// The URL for its kubeconfig.
    pub server: String,
}

#[derive(Serialize, Deserialize)]
pub struct IssuedToken {
    pub token: Token,
    /// The only copy of the secret.
    pub kubeconfig: String,
}

/// `rest` is what follows [`TOKENS_PATH`].
pub async fn handle(
    credentials: &Credentials,
    reserved: &Reserved,
    peer: SocketAddr,
    rest: &str,
    request: Request,
) -> Result<Response> {
    let ledger = credentials.ledger.clone();
    match (request.method().clone(), rest.strip_prefix('/')) {
        (Method::GET, None) => Ok(axum::Json(ledger.list()).into_response()),
        (Method::POST, None) => {
            let asked = serde_json::from_slice(&body::read(request.into_body(), REQUEST_BYTES).await?)
                .map_err(|error| ApiError::bad_request(format!("cannot read the request: {error}")))?;
            let token = judge(&asked, reserved, Timestamp::now()).map_err(ApiError::bad_request)?;
            let stored = token.clone();
            let secret = match blocking(move || Ok(ledger.issue(stored))).await? {
                Ok(secret) => secret,
                Err(error @ IssueError::Disk(_)) => return Err(ApiError::internal(error)),
                Err(error) => return Ok(response::refusal(StatusCode::CONFLICT, "Conflict", error)),
            };
            tracing::info!(%peer, "token {} was made", token.name);
            let kubeconfig = credentials.kubeconfig_of(&token, &secret, &asked.server);
            Ok((StatusCode::CREATED, axum::Json(IssuedToken { token, kubeconfig })).into_response())
        }
        (Method::DELETE, Some(name)) => {
            let wanted = name.to_owned();
            let was_there = blocking(move || Ok(ledger.revoke(&wanted))).await?.map_err(|error| {
                ApiError::internal(format!(
                    "token {name} is refused for now, but a restart would bring it back: {error}; \
                     mend the disk, and revoke it again"
                ))
            })?;
            if !was_there {
                let message = format!("there is no token named {name}; `hearth token list` shows them");
                return Ok(response::refusal(StatusCode::NOT_FOUND, "NotFound", message));
            }
            tracing::info!(%peer, "token {name} was revoked");
            Ok(axum::Json(json!({})).into_response())
        }
        (other, _) => Err(ApiError::method_not_allowed(&other)),
    }
}

fn judge(asked: &TokenRequest, reserved: &Reserved, now: Timestamp) -> std::result::Result<Token, String> {
    let TokenRequest { name, namespace, lifetime_seconds, server } = asked;
    for text in [name].into_iter().chain(namespace) {
        names::dns_label(text).map_err(|rule| format!("the name {text:?} {rule}"))?;
    }
    if let Some(namespace) = namespace.as_ref().filter(|it| reserved.all().any(|own| own == *it)) {
        return Err(format!("namespace {namespace} is the server's own; choose another with -n"));
    }
    let is_base = |url: Uri| url.scheme_str() == Some("https") && url.path() == "/" && url.query().is_none();
    if server.contains(['@', '#']) || !server.parse().is_ok_and(is_base) {
        return Err("the server's URL must be like https://example.com:8443".into());
    }
    let created = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let expires = lifetime_seconds.map(|it| now.checked_add(SignedDuration::from_secs(it.into())));
    let expires = expires.transpose().map_err(|_| "the lifetime is too long")?;
    Ok(Token { name: name.clone(), namespace: namespace.clone(), created, expires })
}
