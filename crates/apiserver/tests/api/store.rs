use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures::FutureExt;
use hearth_apiserver::{ApiServer, Kind, OpenError};
use rusqlite::Connection;
use serde_json::json;

use crate::deletion::reference;
use crate::harness::*;

#[tokio::test]
async fn objects_and_the_counter_survive_a_restart() {
    let api = Fixture::start().await;
    let kept = api.add("kept").await;
    api.add("gone").await;
    api.delete(&widget("gone")).await.ok();
    let before = api.get(WIDGETS).await.ok();

    let api = Fixture::in_folder(api.stop()).await;
    assert_eq!(api.get(WIDGETS).await.ok(), before);
    let mut behind = api.watch(WIDGETS, &format!("resourceVersion={}", version(&kept))).await;
    assert_eq!(behind.expect("ERROR").await["code"], 410);
    let mut current = api.watch(WIDGETS, &format!("resourceVersion={}", version(&before))).await;
    api.add("new").await;
    assert_eq!(version(&current.expect("ADDED new").await), version(&before) + 1);
}

#[tokio::test]
async fn a_cascade_that_was_cut_short_resumes_after_a_restart() {
    let api = Fixture::start().await;
    let root = api.add("root").await;
    api.create(SECRETS, json!({"name": "child", "ownerReferences": [reference(&root)]})).await;
    let folder = api.stop();
    // What a crash leaves between the owner's deletion and the collector's first round.
    let crash = "DELETE FROM objects WHERE name = 'root'; INSERT INTO reviews SELECT dependant FROM owners;";
    Connection::open(database(&folder)).unwrap().execute_batch(crash).unwrap();

    let api = Fixture::in_folder(folder).await;
    api.watch(SECRETS, &format!("resourceVersion={}", version(&root) + 1))
        .await
        .expect("DELETED child")
        .await;
}

#[tokio::test]
async fn a_write_whose_client_left_still_reaches_the_watches() {
    let api = Fixture::start().await;
    let mut watch = api.watch(WIDGETS, "").await;
    // One poll queues the write, and then its future is dropped.
    api.add("abandoned").now_or_never();
    let seen = watch.expect("ADDED abandoned").await;
    assert_eq!(api.get(&widget("abandoned")).await.ok(), seen);
}

#[tokio::test]
async fn every_file_is_private() {
    let api = Fixture::start().await;
    let files = fs::read_dir(api.folder.path()).unwrap();
    let modes: Vec<u32> =
        files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600; 5]);
}

#[tokio::test]
async fn a_newer_format_or_a_foreign_file_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = database(&folder);
    Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE later (x); PRAGMA user_version = 3;")
        .unwrap();
    let before = fs::read(&path).unwrap();
    assert!(matches!(open(&path).await, Err(OpenError::NewerFormat { found: 3, .. })));
    assert_eq!(fs::read(&path).unwrap(), before);

    fs::write(&path, "not a database").unwrap();
    assert!(matches!(open(&path).await, Err(OpenError::Database { .. })));
    assert_eq!(fs::read_to_string(&path).unwrap(), "not a database");
}

#[tokio::test]
async fn a_second_server_on_one_database_is_refused() {
    let api = Fixture::start().await;
    assert!(matches!(open(&database(&api.folder)).await, Err(OpenError::InUse { .. })));
}

#[test]
fn a_resource_cannot_be_registered_twice() {
    let folder = tempfile::tempdir().unwrap();
    let kinds = ["v1", "v2"].map(|version| Kind::custom("example.com", version, "Widget", "widgets"));
    assert!(matches!(
        ApiServer::open(&database(&folder), key(), kinds.into(), None),
        Err(OpenError::DuplicateKind(_))
    ));
}
