//! Artifacts on their way to an agent that may have them, and from one that has built them.

use std::io::{self, Write};
use std::time::Duration;

use hearth_model::{Digest, MAX_ARCHIVE_BYTES};
use hearth_wire::tls::Stream;
use hearth_wire::{Badge, Line, LineError};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::Ending;
use crate::Cluster;

const CHUNK_BYTES: usize = 256 << 10;
const STALL: Duration = Duration::from_secs(30);
/// After the controller's restart, a download may come before the grant that the agent shows again.
const PROOF_PATIENCE: Duration = Duration::from_secs(2);
const PROOF_PERIOD: Duration = Duration::from_millis(100);

pub async fn download(
    cluster: &Cluster,
    mut line: Line<Stream>,
    badge: &Badge,
    artifact: Digest,
) -> Result<(), Ending> {
    let opened = open(cluster, badge, artifact).await;
    line.send(&opened.as_ref().map(|(_, bytes)| bytes)).await?;
    let (mut file, bytes) = opened.map_err(|why| refused(badge, &why))?;
    let (mut stream, mut chunk) =
        (line.into_stream(), Vec::with_capacity(CHUNK_BYTES.min(bytes as usize + 1)));
    while file.read_buf(&mut chunk).await? > 0 {
        without_stall(stream.write_all(&chunk)).await?;
        chunk.clear();
    }
    Ok(without_stall(stream.shutdown()).await?)
}

async fn open(cluster: &Cluster, badge: &Badge, artifact: Digest) -> Result<(File, u64), String> {
    cluster.read(|state| state.check_badge(badge))?;
    let deadline = Instant::now() + PROOF_PATIENCE;
    while !cluster.read(|state| state.may_download(&badge.pod, artifact)) {
        if Instant::now() >= deadline {
            return Err("the artifact is not that of this pod's function or build".into());
        }
        sleep(PROOF_PERIOD).await;
    }
    let store = cluster.artifacts().clone();
    let opened = blocking(move || {
        let file = std::fs::File::open(store.materialize(artifact, false).map_err(io::Error::other)?)?;
        Ok((file.metadata()?.len(), file))
    });
    opened.await.map(|(bytes, file)| (file.into(), bytes)).map_err(|error| error.to_string())
}

pub async fn upload(
    cluster: &Cluster,
    mut line: Line<Stream>,
    badge: &Badge,
    artifact: Digest,
    bytes: u64,
) -> Result<(), Ending> {
    let writer = match cluster.read(|state| state.check_badge(badge)) {
        Err(why) => Err(why.to_owned()),
        Ok(()) if !cluster.builders().may_upload(&badge.pod) => Err("this pod has no build".into()),
        Ok(()) if bytes > MAX_ARCHIVE_BYTES => {
            Err(format!("the result has {} MiB, and the limit is {}", bytes >> 20, MAX_ARCHIVE_BYTES >> 20))
        }
        Ok(()) => cluster.artifacts().writer().map_err(|error| error.to_string()),
    };
    line.send(&writer.as_ref().map(drop)).await?;
    let mut writer = writer.map_err(|why| refused(badge, &why))?;
    let (mut stream, mut left) = (line.into_stream(), bytes);
    while left > 0 {
        let mut chunk = vec![0; CHUNK_BYTES.min(left as usize)];
        left -= without_stall(stream.read_exact(&mut chunk)).await? as u64;
        let written = blocking(move || writer.write_all(&chunk).map(|()| writer)).await;
        writer = written.map_err(|error| refused(badge, &format!("its result cannot be stored: {error}")))?;
    }
    if writer.digest() != artifact {
        return Err(refused(badge, "what it sent has another sum than it said"));
    }
    let stored = blocking(move || writer.finish().map_err(io::Error::other)).await;
    stored.map_err(|error| refused(badge, &format!("its result cannot be stored: {error}")))?;
    Ok(without_stall(stream.shutdown()).await?)
}

fn refused(badge: &Badge, why: &str) -> Ending {
    Ending::Refused(format!("a transfer for {}: {why}", badge.pod))
}

async fn without_stall<T>(step: impl Future<Output = io::Result<T>>) -> Result<T, LineError> {
    Ok(timeout(STALL, step).await.map_err(|_| LineError::Silent)??)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    spawn_blocking(work).await?
}
