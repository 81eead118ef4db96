//! Artifacts from and to the controller. The files are local, so they are read and written in place.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use hearth_model::Digest;
use hearth_wire::tls::Stream;
use hearth_wire::{Hello, Line, LineError};
use sha2::{Digest as _, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::Hub;

const CHUNK_BYTES: usize = 64 << 10;
/// For one chunk.
const PATIENCE: Duration = Duration::from_secs(30);
/// For the controller to store an upload, and for it to come back.
const LONG_PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(250);
const MAX_TRIES: u32 = 5;

enum Fault {
    /// Another try may do better.
    Line(LineError),
    Final(String),
}

impl<E: Into<LineError>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Line(error.into())
    }
}

impl Hub {
    /// The file comes back verified, and at its start.
    pub async fn download(&self, artifact: Digest, into: File) -> Result<File, String> {
        let done = retry(|| self.download_once(artifact, &into)).await;
        done.map_err(|why| format!("cannot download archive {}: {why}", artifact.short()))?;
        Ok(into)
    }

    pub async fn upload(&self, path: &Path) -> Result<Digest, String> {
        let failed = |why: String| format!("cannot upload {}: {why}", path.display());
        let file = File::open(path).map_err(|error| failed(error.to_string()))?;
        let measured = tokio::task::spawn_blocking(move || measure(&file).map(|it| (file, it))).await;
        let (file, (artifact, bytes)) =
            measured.unwrap_or_else(|error| Err(error.into())).map_err(|error| failed(error.to_string()))?;
        retry(|| self.upload_once(artifact, bytes, &file)).await.map_err(failed)?;
        Ok(artifact)
    }

    async fn download_once(&self, artifact: Digest, mut file: &File) -> Result<(), Fault> {
        let mut line = self.open(&Hello::Download { badge: self.badge.clone(), artifact }).await?;
        let mut left = line.receive::<Result<u64, String>>().await?.map_err(Fault::Final)?;
        file.rewind().map_err(on_disk)?;
        let (mut stream, mut hasher, mut chunk) = (line.into_stream(), Sha256::new(), vec![0; CHUNK_BYTES]);
        while left > 0 {
            let chunk = &mut chunk[..left.min(CHUNK_BYTES as u64) as usize];
            within(PATIENCE, stream.read_exact(chunk)).await?;
            hasher.update(&chunk);
            file.write_all(chunk).map_err(on_disk)?;
            left -= chunk.len() as u64;
        }
        if digest(hasher) != artifact {
            return Err(Fault::Final("its content does not match its digest; upload it again".to_owned()));
        }
        file.rewind().map_err(on_disk)
    }

    async fn upload_once(&self, artifact: Digest, bytes: u64, mut file: &File) -> Result<(), Fault> {
        let mut line = self.open(&Hello::Upload { badge: self.badge.clone(), artifact, bytes }).await?;
        line.receive::<Result<(), String>>().await?.map_err(Fault::Final)?;
        file.rewind().map_err(on_disk)?;
        let (mut stream, mut chunk, mut left) = (line.into_stream(), vec![0; CHUNK_BYTES], bytes);
        while left > 0 {
            let chunk = &mut chunk[..left.min(CHUNK_BYTES as u64) as usize];
            file.read_exact(chunk).map_err(on_disk)?;
            within(PATIENCE, stream.write_all(chunk)).await?;
            left -= chunk.len() as u64;
        }
        within(PATIENCE, stream.flush()).await?;
        // Only a hub that has stored it closes the connection in good order.
        within(LONG_PATIENCE, stream.read(&mut chunk)).await?;
        Ok(())
    }

    /// Waits for the line, since that is how the hub knows what this pod may have.
    async fn open(&self, hello: &Hello) -> Result<Line<Stream>, Fault> {
        let (mut reached, began) = (self.reached.subscribe(), Instant::now());
        let address = timeout(LONG_PATIENCE, reached.wait_for(Option::is_some)).await.ok();
        let Some(address) = address.and_then(|address| *address.ok()?) else {
            return Err(Fault::Final(format!(
                "the controller has been away for {} s",
                began.elapsed().as_secs()
            )));
        };
        let mut line = self.connector.connect(address).await?;
        line.send(hello).await?;
        Ok(line)
    }
}

async fn retry<F: Future<Output = Result<(), Fault>>>(attempt: impl Fn() -> F) -> Result<(), String> {
    let mut tries = 1;
    loop {
        match attempt().await {
            Ok(()) => return Ok(()),
            Err(Fault::Line(_)) if tries < MAX_TRIES => tokio::time::sleep(PAUSE * tries).await,
            Err(Fault::Line(error)) => return Err(error.to_string()),
            Err(Fault::Final(why)) => return Err(why),
        }
        tries += 1;
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await?
}

fn measure(mut file: &File) -> io::Result<(Digest, u64)> {
    let (mut hasher, mut chunk, mut bytes) = (Sha256::new(), vec![0; CHUNK_BYTES], 0);
    loop {
        let length = file.read(&mut chunk)?;
        if length == 0 {
            return Ok((digest(hasher), bytes));
        }
        hasher.update(&chunk[..length]);
        bytes += length as u64;
    }
}

fn digest(hasher: Sha256) -> Digest {
    <[u8; 32]>::from(hasher.finalize()).into()
}

fn on_disk(error: io::Error) -> Fault {
    Fault::Final(format!("the pod's disk: {error}"))
}
