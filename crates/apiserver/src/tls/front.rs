//! Tells who a request is from, and which part of the server it is for.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, StatusCode, header};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::Credentials;
use crate::ApiServer;
use crate::status::ApiError;
use crate::tokens::{self, Grant, ImageRule, Reserved, Rights, TOKENS_PATH};
use crate::web::{self, INVOKE_PATH, response};

/// Answers with [`About`]. No cluster has this path, so it also tells a client what it has reached.
pub const ABOUT_PATH: &str = "/hearth/v1/server";

/// Where the server listens, as it has bound its sockets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub gateway: SocketAddr,
    pub https: Option<SocketAddr>,
    pub api: SocketAddr,
    pub domain: Option<String>,
}

/// The operator's API as a token of this namespace, or of all, may use it.
pub type OperatorFor = Arc<dyn Fn(Option<&str>) -> Router + Send + Sync>;

/// What the listener serves beside the objects, so that a client needs no other.
#[derive(Clone)]
pub struct Front {
    pub about: Option<About>,
    /// It is given the owner's requests as they came.
    pub operator: Router,
    pub operator_for_tokens: OperatorFor,
    pub reserved: Arc<Reserved>,
    pub images: ImageRule,
}

impl Default for Front {
    fn default() -> Self {
        Self {
            about: None,
            operator: Router::new(),
            operator_for_tokens: Arc::new(|_| Router::new()),
            reserved: Arc::default(),
            images: Arc::new(|_, _| None),
        }
    }
}

#[derive(Clone)]
pub enum Caller {
    Owner,
    Holder(Arc<Grant>),
}

pub struct Desk {
    server: ApiServer,
    objects: Router,
    credentials: Credentials,
    front: Front,
}

impl Desk {
    pub fn new(server: &ApiServer, credentials: &Credentials, front: Front) -> Self {
        Self {
            server: server.clone(),
            objects: web::router(server.clone()),
            credentials: credentials.clone(),
            front,
        }
    }

    pub fn identify(&self, headers: &HeaderMap) -> Option<Caller> {
        let (scheme, presented) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("bearer") {
            return None;
        }
        if presented.as_bytes().ct_eq(self.credentials.token().as_bytes()).into() {
            return Some(Caller::Owner);
        }
        self.credentials.ledger.find(presented, Timestamp::now()).map(Caller::Holder)
    }

    pub async fn answer(&self, caller: Caller, peer: SocketAddr, mut request: Request) -> Response {
        let Front { about, operator, operator_for_tokens, reserved, images } = &self.front;
        let rights = match caller {
            Caller::Owner => None,
            Caller::Holder(grant) => Some(Rights {
                name: grant.token.name.clone(),
                namespace: grant.token.namespace.clone(),
                reserved: reserved.clone(),
                images: images.clone(),
            }),
        };
        let uri = request.uri().clone();
        let beneath = |root| uri.path().strip_prefix(root).filter(|it| it.is_empty() || it.starts_with('/'));
        if let Some(rest) = beneath(TOKENS_PATH) {
            if rights.is_some() {
                let message = "a token cannot make, list or revoke tokens; run this on the server";
                return response::refusal(StatusCode::FORBIDDEN, "Forbidden", message);
            }
            return tokens::routes::handle(&self.credentials, reserved, peer, rest, request)
                .await
                .into_response();
        }
        if beneath(INVOKE_PATH).is_some() {
            return web::invoke(&self.server, rights.as_ref(), request).await.into_response();
        }
        if uri.path() == ABOUT_PATH && request.method() == Method::GET {
            return about.as_ref().map(axum::Json).ok_or_else(ApiError::no_such_path).into_response();
        }
        let router = match (beneath("/hearth/v1").or(beneath("/v1/archive")), rights) {
            (Some(_), None) => operator.clone(),
            (Some(_), Some(rights)) => operator_for_tokens(rights.namespace.as_deref()),
            (None, None) => self.objects.clone(),
            (None, Some(rights)) => {
                request.extensions_mut().insert(rights);
                self.objects.clone()
            }
        };
        TowerToHyperService::new(router).call(request).await.into_response()
    }
}
