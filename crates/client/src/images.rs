//! The server's image store.

use std::path::Path;

use bytes::Bytes;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use hearth_model::{
    ImageEvent, ImageProgress, ImageReference, ImageSummary, PruneRequest, Pruned, PullRequest,
};
use http::Method;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::logs::whole_lines;
use crate::server::{Body, CALL_TIMEOUT, UPLOAD_TIMEOUT, within};
use crate::{Error, Progress, Result, Server, url};

const IMAGES: &str = "/hearth/v1/images";
const CHUNK_BYTES: usize = 256 << 10;
/// Progress is told in so many steps, since each is a line where stderr is no terminal.
const STEPS: u64 = 20;
const STEP_OF_UNKNOWN_SIZE: u64 = 64 << 20;

pub async fn list_images(server: &Server) -> Result<Vec<ImageSummary>> {
    let call = server.internal.json(server.internal.request(Method::GET, IMAGES), Body::default());
    within(CALL_TIMEOUT, &server.internal.url, call).await
}

pub async fn prune_images(server: &Server, request: &PruneRequest) -> Result<Pruned> {
    let (request, body) = post(server, "prune", request)?;
    within(UPLOAD_TIMEOUT, &server.internal.url, server.internal.json(request, body)).await
}

pub async fn pull_image(
    server: &Server,
    request: &PullRequest,
    progress: &dyn Progress,
) -> Result<Vec<ImageSummary>> {
    let doing = format!("pulling {}", request.image);
    progress.step(&doing);
    let (request, body) = post(server, "pull", request)?;
    let events =
        within(CALL_TIMEOUT, &server.internal.url, server.internal.authorized(request, body)).await?;
    follow(server, events, &doing, progress).await
}

/// `-` is standard input.
pub async fn import_images(
    server: &Server,
    path: &Path,
    name: Option<&ImageReference>,
    progress: &dyn Progress,
) -> Result<Vec<ImageSummary>> {
    let (source, size) = open(path).await?;
    // `docker save` can be silent at first for longer than the server waits.
    let mut source = BufReader::new(source);
    source.fill_buf().await.map_err(Error::reading(path))?;
    let query = name.map(|name| format!("?name={}", url::segment(&name.to_string()))).unwrap_or_default();
    let request = server.internal.request(Method::POST, &format!("{IMAGES}/import{query}"));
    let (sender, chunks) = mpsc::channel(1);
    let body = BodyExt::boxed(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))));
    let send = async {
        send_file(source, size, sender, path, progress).await?;
        tokio::time::sleep(CALL_TIMEOUT).await;
        Err(Error::Connection { url: server.internal.url.clone(), cause: "no answer to the upload".into() })
    };
    let events = tokio::select! {
        answer = server.internal.authorized(request, body) => answer,
        failure = send => failure,
    };
    follow(server, events?, &format!("unpacking {}", path.display()), progress).await
}

/// As people read it: `812 KiB`, `41.3 MiB`.
pub fn format_bytes(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes.div_ceil(1024)),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.2} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// The size is 0 for a pipe.
async fn open(path: &Path) -> Result<(Box<dyn AsyncRead + Unpin>, u64)> {
    if path == Path::new("-") {
        return Ok((Box::new(tokio::io::stdin()), 0));
    }
    let file = tokio::fs::File::open(path).await.map_err(Error::reading(path))?;
    let about = file.metadata().await.map_err(Error::reading(path))?;
    if about.is_dir() {
        let hint = "if it is an OCI layout, pack it: tar -C FOLDER -c . | hearth image import -";
        return Err(Error::input("it is a folder", hint));
    }
    Ok((Box::new(file), about.len()))
}

async fn send_file(
    mut source: impl AsyncRead + Unpin,
    size: u64,
    mut sender: mpsc::Sender<Bytes>,
    path: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    let step_bytes = if size == 0 { STEP_OF_UNKNOWN_SIZE } else { (size / STEPS).max(1 << 20) };
    let whole = if size == 0 { String::new() } else { format!(" of {}", format_bytes(size)) };
    let (mut sent, mut told) = (0, None);
    loop {
        if told.replace(sent / step_bytes) != Some(sent / step_bytes) {
            progress.step(&format!("sending {}: {}{whole}", path.display(), format_bytes(sent)));
        }
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        sent += source.read_buf(&mut chunk).await.map_err(Error::reading(path))? as u64;
        // If the server takes no more, its answer or its silence says why.
        if chunk.is_empty()
            || !matches!(tokio::time::timeout(UPLOAD_TIMEOUT, sender.send(chunk.into())).await, Ok(Ok(())))
        {
            return Ok(());
        }
    }
}

fn post(server: &Server, verb: &str, content: &impl Serialize) -> Result<(http::request::Builder, Body)> {
    let json =
        serde_json::to_vec(content).map_err(|error| Error::connection(&server.internal.url, &error))?;
    let request = server.internal.request(Method::POST, &format!("{IMAGES}/{verb}"));
    Ok((request.header(CONTENT_TYPE, "application/json"), Full::new(json.into()).boxed()))
}

/// The server reports several times a second, also while nothing moves.
async fn follow(
    server: &Server,
    mut events: Incoming,
    doing: &str,
    progress: &dyn Progress,
) -> Result<Vec<ImageSummary>> {
    let url = &server.internal.url;
    let (mut unfinished, mut told) = (Vec::new(), (0, 0, 0));
    while let Some(frame) = within(CALL_TIMEOUT, url, async { Ok(events.frame().await) }).await? {
        let data = frame.map_err(|error| Error::connection(url, &error))?.into_data().unwrap_or_default();
        for event in whole_lines(&mut unfinished, &data).map_err(|error| Error::connection(url, &error))? {
            match event {
                ImageEvent::Progress(ImageProgress { layers, layers_done, bytes, bytes_done }) => {
                    let step = (layers, layers_done, bytes_done / (bytes / STEPS).max(1));
                    if std::mem::replace(&mut told, step) != step {
                        let (done, all) = (format_bytes(bytes_done), format_bytes(bytes));
                        progress.step(&format!("{doing}: {layers_done} of {layers} layers, {done} of {all}"));
                    }
                }
                ImageEvent::Warning(text) => progress.warn(&text),
                ImageEvent::Done(images) => return Ok(images),
                ImageEvent::Failed(cause) => return Err(Error::NotReady { causes: vec![cause], hint: None }),
            }
        }
    }
    Err(Error::Connection { url: url.clone(), cause: "its answer broke off".into() })
}
