//! Fission's builder protocol, which an image's own builder serves.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use hearth_builds::disk::is_plain;
use hearth_builds::limits::MAX_OUTPUT_BYTES;
use hearth_builds::{SOURCE, TEMPORARY};
use hearth_dispatch::BoxError;
use hearth_telemetry::LineWriter;
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::workspace::Workspace;

const PORT: u16 = 8001;
const RETRY: Duration = Duration::from_millis(100);
/// Long enough for the kubelet to restart a container that a build has brought down.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    #[serde(default)]
    artifact_filename: String,
    #[serde(default)]
    build_logs: String,
}

pub async fn wait_until_it_listens() -> TcpStream {
    loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, PORT)).await {
            Ok(stream) => return stream,
            Err(_) => sleep(RETRY).await,
        }
    }
}

/// Returns where the result is. The server gives its output only at the end.
pub async fn build(
    workspace: &Workspace,
    command: &[String],
    shown: &str,
    mut lines: LineWriter,
) -> Result<PathBuf, String> {
    let (status, body) = post(SOURCE, command).await.map_err(|cause| {
        format!(
            "the builder gave no answer on port {PORT} ({cause}); it may have crashed or run out of memory"
        )
    })?;
    let answer = serde_json::from_slice::<Answer>(&body);
    lines.write(answer.as_ref().map_or(&body, |answer| answer.build_logs.as_bytes()));
    match answer {
        Ok(_) if status == StatusCode::INTERNAL_SERVER_ERROR => Err(format!("`{shown}` failed")),
        _ if !status.is_success() => Err(format!("the builder answered {status}")),
        Ok(Answer { artifact_filename: name, .. }) if is_file_name(&name) => Ok(workspace.top().join(name)),
        _ => Err("the builder's answer has no artifactFilename that names a file in /packages".to_owned()),
    }
}

/// As a build of a folder that is sure to be there.
pub async fn run_quietly(workspace: &Workspace, command: &[String]) -> Result<(), String> {
    _ = fs::create_dir(workspace.top().join(TEMPORARY));
    let answer = timeout(PATIENCE, post(TEMPORARY, command)).await.map_err(|error| error.to_string())?;
    answer.map(drop).map_err(|error| error.to_string())
}

async fn post(source: &str, command: &[String]) -> Result<(StatusCode, Bytes), BoxError> {
    let order = json!({"srcPkgFilename": source, "command": command.join(" ")});
    let request = Request::post("/")
        .header(header::HOST, format!("127.0.0.1:{PORT}"))
        .header(header::CONTENT_TYPE, "application/json")
        .body(Full::new(Bytes::from(order.to_string())))?;
    let stream = timeout(PATIENCE, wait_until_it_listens()).await.map_err(|_| "nothing listens there")?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status, Limited::new(body, MAX_OUTPUT_BYTES).collect().await?.to_bytes()))
}

fn is_file_name(name: &str) -> bool {
    !name.is_empty() && !name.contains('/') && is_plain(Path::new(name))
}
