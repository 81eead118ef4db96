//! Chooses the verb for a write.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};

use super::query::Query;
use super::target::Target;
use super::{body, response};
use crate::ApiServer;
use crate::object::Key;
use crate::patch::{self, PatchFormat};
use crate::rules::write::Part;
use crate::status::{ApiError, Result};
use crate::store::{Transaction, blocking};
use crate::verbs::Written;
use crate::verbs::write::Write;
use crate::view::View;

struct Call<'a> {
    server: &'a ApiServer,
    target: Target,
    query: Query,
    headers: HeaderMap,
    view: View,
}

pub async fn handle(server: &ApiServer, target: Target, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let view = View::negotiate(body::header_text(&head.headers, header::ACCEPT))?;
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let call = Call { server, target, query, headers: head.headers, view };
    match (&head.method, call.target.object.clone()) {
        (other, _) if call.target.spans_namespaces() => Err(ApiError::method_not_allowed(other)),
        (&Method::POST, None) => call.create(body).await,
        (&Method::PUT, Some((name, part))) => call.replace(name, part, body).await,
        (&Method::PATCH, Some((name, part))) => call.patch(name, part, body).await,
        (&Method::DELETE, Some((name, Part::Main))) => call.delete(&name, body).await,
        (&Method::DELETE, None) if !call.target.resource.is_namespace() => call.delete_collection(body).await,
        (other, _) => Err(ApiError::method_not_allowed(other)),
    }
}

impl Call<'_> {
    async fn create(self, body: Body) -> Result<Response> {
        let body = self.read_json(body).await?;
        self.write(move |write, transaction| write.create(transaction, &body)).await
    }

    async fn replace(self, name: String, part: Part, body: Body) -> Result<Response> {
        let body = self.read_json(body).await?;
        self.write(move |write, transaction| write.replace(transaction, &name, part, &body)).await
    }

    async fn patch(self, name: String, part: Part, body: Body) -> Result<Response> {
        let body = body::read(body, self.max_bytes()).await?;
        let media_type = body::media_type(&self.headers);
        if media_type == patch::APPLY {
            let (force, body) =
                (self.query.apply_force()?, body::yaml_as_json(body, self.max_bytes()).await?);
            return self
                .write(move |write, transaction| write.apply(transaction, &name, part, force, &body))
                .await;
        }
        let format = PatchFormat::of(&media_type, &self.target.resource)?;
        self.query.refuse_force()?;
        self.write(move |write, transaction| write.patch(transaction, &name, part, format, &body)).await
    }

    async fn delete(self, name: &str, body: Body) -> Result<Response> {
        let (key, view) = (self.key(name), self.view);
        let delete = self.query.deletion(self.target.resource.clone(), &self.read_json(body).await?)?;
        self.server.store.write(move |transaction| delete.one(transaction, &key, view)).await.map(ok)
    }

    async fn delete_collection(self, body: Body) -> Result<Response> {
        let selector = self.query.selector(&self.target)?;
        let delete = self.query.deletion(self.target.resource.clone(), &self.read_json(body).await?)?;
        delete.collection(&self.server.store, selector, self.view).await.map(ok)
    }

    fn max_bytes(&self) -> usize {
        self.target.resource.kind.max_bytes
    }

    async fn read_json(&self, body: Body) -> Result<Bytes> {
        body::read_json(&self.headers, body, self.max_bytes()).await
    }

    async fn write(
        self,
        verb: impl FnOnce(&Write, &mut Transaction) -> Result<Written> + Send + 'static,
    ) -> Result<Response> {
        let write = Write {
            registry: self.server.registry.clone(),
            resource: self.target.resource,
            namespace: self.target.namespace.unwrap_or_default(),
            manager: self.query.manager(body::header_text(&self.headers, header::USER_AGENT))?,
            validation: self.query.field_validation()?,
            dry_run: self.query.dry_run()?,
        };
        let Written { created, body, warnings } =
            self.server.store.write(move |transaction| verb(&write, transaction)).await?;
        let (code, view) = (if created { StatusCode::CREATED } else { StatusCode::OK }, self.view);
        Ok(response::json(code, blocking(move || view.object(body)).await?, &warnings))
    }

    fn key(&self, name: &str) -> Key {
        self.target.resource.key(self.target.namespace.as_deref().unwrap_or_default(), name)
    }
}

fn ok(body: impl Into<Body>) -> Response {
    response::json(StatusCode::OK, body, &[])
}
