//! Chooses the verb for a GET of objects.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::StreamExt;
use http::{StatusCode, header};

use super::query::Query;
use super::target::Target;
use super::{body, response};
use crate::ApiServer;
use crate::status::Result;
use crate::table::Form;
use crate::verbs::read;
use crate::verbs::watch::{self, Events};

pub async fn handle(server: &ApiServer, target: Target, request: Request) -> Result<Response> {
    let (head, _) = request.into_parts();
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let form =
        Form::negotiate(body::header_text(&head.headers, header::ACCEPT), query.text("includeObject"))?;
    let (source, resource) = (server.source(&target.resource), target.resource.clone());
    let body = match &target.object {
        Some((name, _)) => {
            let key = resource.key(target.namespace.as_deref().unwrap_or_default(), name);
            read::get(&source, resource, key, form).await?.into()
        }
        None if query.is_watch() => {
            let events = Events { resource, selector: query.selector(&target)?, form };
            let lines = watch::start(source, events, query.watch_options()?).await?;
            Body::from_stream(lines.map(Ok::<_, Infallible>))
        }
        None => {
            let (selector, options) = (query.selector(&target)?, query.list_options()?);
            read::list(&source, resource, selector, options, form).await?.into()
        }
    };
    Ok(response::json(StatusCode::OK, body, &[]))
}
