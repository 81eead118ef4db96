//! Content in files that have no name, so that not even a crash leaves one behind.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use hearth_model::Digest;
use sha2::{Digest as _, Sha256};

use super::error::{Cause, Result, off_thread};
use crate::error::failed_to;

const BATCH_BYTES: usize = 256 << 10;

/// A stretch of a file. Each clone reads on its own.
#[derive(Clone, Debug)]
pub struct Blob {
    file: Arc<File>,
    start: u64,
    size: u64,
}

impl Blob {
    pub fn whole(file: File, size: u64) -> Self {
        Self { file: file.into(), start: 0, size }
    }

    pub fn part(&self, start: u64, size: u64) -> Self {
        Self { file: self.file.clone(), start: self.start + start, size }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn digest(&self) -> Result<Digest> {
        let mut reader = Hashing::new(self.clone());
        io::copy(&mut reader, &mut io::sink()).map_err(unreadable)?;
        Ok(reader.digest())
    }

    /// Reads without blocking.
    pub fn chunks(&self) -> impl Stream<Item = Result<Vec<u8>>> + use<> {
        let blob = self.clone();
        stream::iter((0..self.size).step_by(BATCH_BYTES)).then(move |start| {
            let chunk = blob.part(start, (blob.size - start).min(BATCH_BYTES as u64));
            off_thread(move || chunk.to_vec())
        })
    }

    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.clone().read_to_end(&mut content).map_err(unreadable)?;
        Ok(content)
    }
}

fn unreadable(error: io::Error) -> super::ImageError {
    Cause::Disk.with(format_args!("cannot read a temporary file: {error}"))
}

impl Read for Blob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size.min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.start)?;
        self.start += count as u64;
        self.size -= count as u64;
        Ok(count)
    }
}

/// Gathers a blob from the network without blocking.
#[derive(Debug)]
pub struct Spool {
    file: Arc<File>,
    folder: PathBuf,
    batch: Vec<u8>,
    size: u64,
}

impl Spool {
    pub async fn new(folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        off_thread(move || Ok(Self { file: nameless(&folder)?.into(), folder, batch: Vec::new(), size: 0 }))
            .await
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.batch.extend_from_slice(bytes);
        self.size += bytes.len() as u64;
        if self.batch.len() < BATCH_BYTES { Ok(()) } else { self.flush().await }
    }

    pub async fn finish(mut self) -> Result<Blob> {
        self.flush().await?;
        Ok(Blob { file: self.file, start: 0, size: self.size })
    }

    async fn flush(&mut self) -> Result<()> {
        let (mut file, folder, batch) =
            (self.file.clone(), self.folder.clone(), std::mem::take(&mut self.batch));
        off_thread(move || Ok(file.write_all(&batch).map_err(failed_to("write to", &folder))?)).await
    }
}

pub fn nameless(folder: &Path) -> Result<File> {
    Ok(tempfile::tempfile_in(folder).map_err(failed_to("create a file in", folder))?)
}

pub struct Hashing<R> {
    source: R,
    hasher: Sha256,
}

impl<R> Hashing<R> {
    pub fn new(source: R) -> Self {
        Self { source, hasher: Sha256::new() }
    }

    pub fn digest(self) -> Digest {
        <[u8; 32]>::from(self.hasher.finalize()).into()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
