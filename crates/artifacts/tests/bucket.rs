//! Against a real S3 server: SeaweedFS, whose program `$WEED` names.
#![cfg(test)]

use std::collections::HashSet;
use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hearth_artifacts::{BucketSettings, Collected, Error, Store};
use hearth_model::{Digest, Sensitive};
use object_store::ObjectStoreExt;
use object_store::aws::AmazonS3Builder;
use tempfile::TempDir;

const LOGIN: &str = "tests";

struct Server {
    process: Child,
    folder: TempDir,
    settings: BucketSettings,
}

impl Server {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // It cannot be asked to choose its ports.
        let parts =
            ["s3", "master", "volume", "filer"].map(|it| [format!("{it}.port"), format!("{it}.port.grpc")]);
        let free = || TcpListener::bind("127.0.0.1:0").unwrap();
        let ports: Vec<_> = parts.as_flattened().iter().map(|flag| (flag, free())).collect();
        let ports: Vec<_> =
            ports.into_iter().map(|(flag, it)| (flag, it.local_addr().unwrap().port())).collect();
        let process = Command::new(std::env::var("WEED").expect("WEED names SeaweedFS's program"))
            .args([
                "server",
                "-s3",
                "-dir=.",
                "-ip=127.0.0.1",
                "-master.telemetry=false",
                "-s3.port.iceberg=0",
            ])
            .args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.electionTimeout=1s"])
            .args(["-volume.max=100", "-volume.minFreeSpace=0"])
            .args(ports.iter().map(|(flag, port)| format!("-{flag}={port}")))
            .env_clear()
            .envs([("AWS_ACCESS_KEY_ID", LOGIN), ("AWS_SECRET_ACCESS_KEY", LOGIN)])
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let settings = settings(&format!("http://127.0.0.1:{}", ports[0].1));
        let server = Self { process, folder, settings };
        // The first write makes the bucket.
        let (store, deadline) = (server.store("first"), Instant::now() + Duration::from_secs(120));
        while let Err(error) = store.put(b"first") {
            assert!(Instant::now() < deadline, "{error}");
        }
        server
    }

    /// With an empty disk.
    fn store(&self, prefix: &str) -> Store {
        self.store_with(BucketSettings { prefix: prefix.into(), ..self.settings.clone() })
    }

    fn store_with(&self, settings: BucketSettings) -> Store {
        Store::open_with_bucket(&TempDir::new_in(&self.folder).unwrap().keep(), settings).unwrap()
    }

    fn overwrite(&self, key: &str) {
        let client = AmazonS3Builder::new()
            .with_allow_http(true)
            .with_endpoint(&self.settings.endpoint)
            .with_bucket_name(&self.settings.bucket)
            .with_access_key_id(LOGIN)
            .with_secret_access_key(LOGIN);
        let (client, runtime) = (client.build().unwrap(), tokio::runtime::Runtime::new().unwrap());
        runtime.block_on(client.put(&key.into(), "other".into())).unwrap();
    }

    fn stop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn settings(endpoint: &str) -> BucketSettings {
    BucketSettings {
        endpoint: endpoint.into(),
        bucket: "code".into(),
        prefix: String::new(),
        region: String::new(),
        access_key_id: LOGIN.into(),
        secret_access_key: Sensitive(LOGIN.into()),
    }
}

fn read(store: &Store, digest: Digest) -> Vec<u8> {
    fs::read(store.materialize(digest, true).unwrap()).unwrap()
}

#[test]
fn an_endpoint_and_both_keys_are_required() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |settings| Store::open_with_bucket(folder.path(), settings).unwrap_err().to_string();
    assert!(refusal(settings("")).contains("must be a URL"));
    let keyless = BucketSettings { access_key_id: String::new(), ..settings("http://127.0.0.1:1") };
    assert!(refusal(keyless).contains("an access key id"));
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn the_bucket_is_the_truth_and_the_disk_a_cache() {
    let mut server = Server::start();
    an_empty_disk_has_all(&server);
    a_damaged_archive_is_refused_until_it_is_uploaded_again(&server);
    collection_covers_the_bucket(&server);
    what_is_needed_moves_from_the_disk_to_a_new_bucket(&server);

    let wrong = BucketSettings { secret_access_key: Sensitive("wrong".into()), ..server.settings.clone() };
    let refusal = server.store_with(wrong).put(b"code").unwrap_err().to_string();
    assert!(
        refusal.starts_with("cannot write to bucket code at") && refusal.contains("Signature"),
        "{refusal}"
    );

    let store = server.store("away");
    let (cached, other) = (store.put(b"cached").unwrap(), Digest::of(b"other"));
    server.stop();
    assert_eq!(read(&store, cached), b"cached");
    assert!(matches!(store.put(b"other"), Err(Error::Bucket { .. })) && !store.contains(other));
    // To call it missing would have its Package built again.
    assert!(store.renew(other) && matches!(store.materialize(other, true), Err(Error::Bucket { .. })));
}

fn an_empty_disk_has_all(server: &Server) {
    let (first, second) = (server.store("a/b"), server.store("a/b"));
    let in_parts: Vec<u8> = (0..9 << 20).map(|index| (index % 251) as u8).collect();
    let (small, large, key) =
        (first.put(b"small").unwrap(), first.put(&in_parts).unwrap(), Digest::of(b"key"));
    first.record_build(key, large).unwrap();
    first.record_build(key, small).unwrap();
    assert_eq!(HashSet::from_iter(second.list().unwrap()), HashSet::from([small, large]));
    assert_eq!(second.built(key), Some(small));
    assert!(read(&second, large) == in_parts);
    assert!(second.remove(small).unwrap());
    assert!(!second.renew(small) && matches!(second.materialize(small, true), Err(Error::Missing(_))));
}

fn a_damaged_archive_is_refused_until_it_is_uploaded_again(server: &Server) {
    let digest = server.store("damage").put(b"code").unwrap();
    server.overwrite(&format!("damage/blobs/{digest}"));
    let store = server.store("damage");
    assert!(store.materialize(digest, false).unwrap_err().to_string().contains("is damaged"));
    store.put(b"code").unwrap();
    assert_eq!(read(&server.store("damage"), digest), b"code");
}

fn collection_covers_the_bucket(server: &Server) {
    let (first, second) = (server.store("collect"), server.store("collect"));
    let [needed, held, unused] = ["needed", "held", "unused"].map(|it| first.put(it.as_bytes()).unwrap());
    first.record_build(needed, unused).unwrap();
    let (_hold, wanted) = (second.hold(held), HashSet::from([needed]));
    assert_eq!(second.collect(&wanted, Duration::from_secs(3600)).unwrap(), Collected::default());
    assert_eq!(second.collect(&wanted, Duration::ZERO).unwrap(), Collected { archives: 1, bytes: 6 });
    assert_eq!(HashSet::from_iter(second.list().unwrap()), HashSet::from([needed, held]));
    second.put(b"unused").unwrap();
    assert_eq!(second.built(needed), None);
    assert_eq!(server.store("first").list().unwrap().len(), 1);
}

fn what_is_needed_moves_from_the_disk_to_a_new_bucket(server: &Server) {
    let folder = tempfile::tempdir().unwrap();
    let digest = Store::open(folder.path()).unwrap().put(b"earlier").unwrap();
    let store = Store::open_with_bucket(folder.path(), server.settings.clone()).unwrap();
    store.collect(&HashSet::from([digest]), Duration::ZERO).unwrap();
    assert_eq!(read(&server.store(""), digest), b"earlier");
}
