//! The page's files. They are the same for everyone, and so need no login.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

use crate::refusal::Refusal;

#[derive(Embed)]
#[folder = "page"]
struct Files;

pub async fn file(path: Option<Path<String>>) -> Result<Response, Refusal> {
    let path = path.as_ref().map_or("index.html", |it| it.as_str());
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the console has no such file");
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(missing()),
    };
    Ok(([(CONTENT_TYPE, content_type)], Files::get(path).ok_or_else(missing)?.data).into_response())
}
