//! Blocking calls to an S3 server.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use futures::TryStreamExt;
use hearth_model::Sensitive;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::{Handle, Runtime};

use crate::Writer;
use crate::error::{Error, Result};

/// Each is in memory while it is sent. S3 wants at least 5 MiB.
const PART_BYTES: u64 = 8 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(900);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: usize = 3;

/// Nothing is taken from the environment, and no metadata service is asked.
#[derive(Clone, Debug)]
pub struct BucketSettings {
    /// A URL, to which the bucket's name is added as a path.
    pub endpoint: String,
    pub bucket: String,
    /// May be empty. All beneath it is this store's alone.
    pub prefix: String,
    pub region: String,
    pub access_key_id: String,
    pub secret_access_key: Sensitive<String>,
}

type Fault = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug)]
pub struct S3 {
    client: AmazonS3,
    prefix: Key,
    title: String,
    /// Of its own, so that a caller may be on any thread.
    runtime: Option<Runtime>,
    handle: Handle,
}

impl S3 {
    pub fn new(settings: BucketSettings) -> Result<Self> {
        let title = format!("bucket {} at {}", settings.bucket, settings.endpoint);
        let connect = |settings: BucketSettings| -> std::result::Result<_, Fault> {
            check(&settings)?;
            let options = ClientOptions::new()
                .with_allow_http(true)
                .with_timeout(REQUEST_TIMEOUT)
                .with_read_timeout(STALL_TIMEOUT);
            let client = AmazonS3Builder::new()
                .with_client_options(options)
                .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
                .with_endpoint(settings.endpoint)
                .with_bucket_name(settings.bucket)
                .with_region(if settings.region.is_empty() { "us-east-1" } else { &settings.region })
                .with_access_key_id(settings.access_key_id.trim())
                .with_secret_access_key(settings.secret_access_key.0.trim())
                // Not every server has it.
                .with_disable_bulk_delete(true)
                .build()?;
            let prefix = Key::parse(&settings.prefix)?;
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            Ok((client, prefix, runtime.worker_threads(1).thread_name("s3").enable_all().build()?))
        };
        match connect(settings) {
            Ok((client, prefix, runtime)) => {
                Ok(Self { client, prefix, title, handle: runtime.handle().clone(), runtime: Some(runtime) })
            }
            Err(cause) => Err(Error::Bucket { action: "use", bucket: title, cause: cause.to_string() }),
        }
    }

    pub fn key(&self, parts: &[&str]) -> Key {
        parts.iter().fold(self.prefix.clone(), |key, part| key.join(*part))
    }

    pub fn has(&self, key: Key) -> Result<bool> {
        let client = self.client.clone();
        self.wait("look in", async move { Ok(if_found(client.head(&key).await)?.is_some()) })
    }

    pub fn list(&self, folder: Key) -> Result<Vec<ObjectMeta>> {
        let objects = self.client.list(Some(&folder));
        self.wait("list", async move { Ok(objects.try_collect().await?) })
    }

    /// `None` if there is no such object.
    pub fn get(&self, key: Key, mut writer: Writer) -> Result<Option<Writer>> {
        let client = self.client.clone();
        self.wait("read from", async move {
            let Some(object) = if_found(client.get(&key).await)? else { return Ok(None) };
            let mut pieces = object.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                writer.write_all(&piece)?;
            }
            Ok(Some(writer))
        })
    }

    pub fn put(&self, key: Key, content: Option<File>) -> Result<()> {
        let client = self.client.clone();
        let next_part = move || {
            let mut part = Vec::new();
            content.iter().try_for_each(|file| file.take(PART_BYTES).read_to_end(&mut part).map(drop))?;
            Ok::<_, Fault>(part)
        };
        self.wait("write to", async move {
            let mut part = next_part()?;
            if (part.len() as u64) < PART_BYTES {
                return Ok(client.put(&key, part.into()).await.map(drop)?);
            }
            let mut upload = client.put_multipart(&key).await?;
            let sending = async {
                while !part.is_empty() {
                    upload.put_part(part.into()).await?;
                    part = next_part()?;
                }
                Ok(upload.complete().await.map(drop)?)
            };
            let sent = sending.await;
            if sent.is_err() {
                _ = upload.abort().await;
            }
            sent
        })
    }

    pub fn delete(&self, key: Key) -> Result<()> {
        let client = self.client.clone();
        self.wait("delete from", async move { Ok(if_found(client.delete(&key).await).map(drop)?) })
    }

    pub fn error(&self, action: &'static str, cause: String) -> Error {
        Error::Bucket { action, bucket: self.title.clone(), cause }
    }

    fn wait<T: Send + 'static>(
        &self,
        action: &'static str,
        call: impl Future<Output = std::result::Result<T, Fault>> + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        self.handle.spawn(async move { _ = sender.send(call.await) });
        let outcome = outcome.recv().map_err(Fault::from).flatten();
        outcome.map_err(|fault| self.error(action, explain(&*fault)))
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn check(settings: &BucketSettings) -> std::result::Result<(), &'static str> {
    let endpoint = reqwest::Url::parse(&settings.endpoint);
    if !endpoint.is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
        return Err("its endpoint must be a URL that starts with https:// or http://");
    }
    let required = [&settings.bucket, &settings.access_key_id, &settings.secret_access_key.0];
    if required.iter().any(|text| text.trim().is_empty()) {
        return Err("it needs a name, an access key id and a secret access key");
    }
    Ok(())
}

fn if_found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// The deepest cause, with S3's own sentence in place of its XML, which may quote a signature.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let deepest = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let text = deepest.to_string();
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    match element("Code") {
        Some(code) => format!("{code}: {}", element("Message").unwrap_or_default()),
        None => text.trim_end_matches([':', ' ']).to_owned(),
    }
}
