//! The operator's API for the holder of a token, whom the API's listener has authenticated.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::TryStreamExt;
use hearth_artifacts::images::Images;
use hearth_dispatch::Engine;
use hearth_model::{Digest, ImageReference, PullPolicy, PullRequest};
use serde::Deserialize;

use super::images::LINGER;
use super::scope::{self, Call};
use super::{Refusal, archive_users, archives, targets};
use crate::{Control, Scope};

#[derive(Clone)]
pub struct TokenApi {
    operator: Router,
    authorization: String,
    client: kube::Client,
    engine: Arc<dyn Engine>,
    images: Option<Images>,
}

#[derive(Deserialize)]
struct Subject {
    id: Option<Digest>,
    name: Option<ImageReference>,
}

impl Control {
    /// `operator` is the [`Control::operator_api`] that was made with `token`.
    pub fn token_api(&self, operator: Router, token: &str) -> TokenApi {
        let (client, engine, images) = (self.client.clone(), self.engine.clone(), self.images.clone());
        TokenApi { operator, authorization: format!("Bearer {token}"), client, engine, images }
    }
}

impl TokenApi {
    /// It asks for **no credential**. With no namespace, it is for a token of all.
    pub fn router(&self, namespace: Option<&str>) -> Router {
        let state = (self.clone(), namespace.map(str::to_owned));
        self.operator.clone().layer(middleware::from_fn_with_state(state, confine))
    }

    /// Why a token of this namespace may not run the image. No registry can vouch for an imported one.
    pub fn image_refusal(&self, namespace: &str, image: &str) -> Option<String> {
        let image = ImageReference::parse(image).ok()?;
        let is_foreign = match scope::holder(&image) {
            Some(holder) => holder != namespace,
            None => self.images.as_ref()?.get(&image)?.is_imported(),
        };
        let how = scope::how_to_import(namespace);
        is_foreign.then(|| format!("{image} was not imported for namespace {namespace}; use {how}"))
    }

    /// As the owner's.
    async fn pass(&self, mut request: Request, next: Next) -> Result<Response, Refusal> {
        let authorization = HeaderValue::try_from(&self.authorization).map_err(Refusal::internal)?;
        request.headers_mut().insert(AUTHORIZATION, authorization);
        Ok(next.run(request).await)
    }

    async fn require_use(&self, namespace: &str, archive: Option<Digest>) -> Result<(), Refusal> {
        let refusal =
            || forbidden(format!("this token may read only archives that namespace {namespace} uses"));
        let scope = Scope { namespaces: vec![namespace.to_owned()], ..Scope::default() };
        let user = archive_users::find_object(&self.client, &scope, archive.ok_or_else(refusal)?).await;
        user.map_err(Refusal::internal)?.map(drop).ok_or_else(refusal)
    }
}

async fn confine(
    State((api, namespace)): State<(TokenApi, Option<String>)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let call =
        scope::judge(namespace.as_deref(), request.method(), request.uri().path()).map_err(forbidden)?;
    let Some(own) = namespace.as_deref() else { return api.pass(request, next).await };
    let subject = Query::<Subject>::try_from_uri(request.uri()).map_err(Refusal::bad_request);
    match call {
        Call::Pass => {}
        Call::ListTargets => {
            let Json(mut targets) = targets::list(State(api.engine)).await;
            targets.retain(|target| &*target.name.namespace == own);
            return Ok(Json(targets).into_response());
        }
        Call::ListImages => {
            let mut images = api.images.as_ref().map(Images::list).unwrap_or_default();
            images.retain(|image| scope::holder(&image.name) == Some(own));
            return Ok(Json(images).into_response());
        }
        Call::Download => api.require_use(own, subject?.id).await?,
        Call::Import if subject?.name.as_ref().and_then(scope::holder) == Some(own) => {}
        Call::Import => {
            // Closing on a caller that is still sending would give it a broken pipe in place of the reason.
            let rest = request.into_body().into_data_stream().try_for_each(|_| async { Ok(()) });
            tokio::spawn(tokio::time::timeout(LINGER, rest));
            let how = scope::how_to_import(own);
            return Err(forbidden(format!(
                "this token may import only under its namespace's names; use {how}"
            )));
        }
        Call::Pull => request = own_pull(&api, own, request).await?,
    }
    api.pass(request, next).await
}

/// The registry is always asked, so that a stored image goes only to one who could pull it.
async fn own_pull(api: &TokenApi, own: &str, request: Request) -> Result<Request, Refusal> {
    let (mut head, body) = request.into_parts();
    let read = Json::<PullRequest>::from_request(Request::from_parts(head.clone(), body), &());
    let read = tokio::time::timeout(archives::STALL_TIMEOUT, read).await.map_err(|_| archives::stalled())?;
    let Json(asked) = read.map_err(Refusal::bad_request)?;
    if asked.namespace != own && !asked.secrets.is_empty() {
        return Err(forbidden(format!("this token is confined to namespace {own}")));
    }
    if let Some(why) = api.image_refusal(own, &asked.image.to_string()) {
        return Err(forbidden(why));
    }
    let body = serde_json::to_vec(&PullRequest { policy: PullPolicy::Always, ..asked });
    head.headers.remove(CONTENT_LENGTH);
    Ok(Request::from_parts(head, Body::from(body.map_err(Refusal::internal)?)))
}

fn forbidden(why: String) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, why)
}
