//! What callers of the image store rely on, and no command shows.
#![allow(clippy::unwrap_used)]

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use hearth_artifacts::Store;
use hearth_artifacts::images::{Cause, Image, ImageSettings, Images, Keychain, Progress};
use hearth_model::{Digest, PullPolicy};
use serde_json::json;
use tempfile::TempDir;

const NAME: &str = "localhost/app:1";

fn tar(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, &*content).unwrap();
    }
    archive.into_inner().unwrap()
}

/// An image whose layers each have one empty file.
async fn import(files: &[&str]) -> (TempDir, Images, Image) {
    let folder = TempDir::new().unwrap();
    let settings = ImageSettings { owner: rustix::process::geteuid().as_raw(), max_bytes: 1 << 20 };
    let images = Images::open(&folder.path().join("images"), settings).unwrap();
    let layers: Vec<_> = files.iter().map(|file| tar([(file.to_string(), Vec::new())])).collect();
    let diff_ids: Vec<_> = layers.iter().map(|layer| format!("sha256:{}", Digest::of(layer))).collect();
    let documents = [
        ("config.json", json!({"rootfs": {"diff_ids": diff_ids}})),
        ("manifest.json", json!([{"Config": "config.json", "RepoTags": [NAME], "Layers": diff_ids}])),
    ];
    let documents = documents.map(|(path, json)| (path.to_owned(), json.to_string().into_bytes()));
    let mut upload = images.upload().await.unwrap();
    upload.write(&tar(diff_ids.into_iter().zip(layers).chain(documents))).await.unwrap();
    let image = images.import(upload, None, &Progress::default()).await.unwrap().remove(0);
    (folder, images, image)
}

#[tokio::test]
async fn lower_dirs_go_from_the_top_to_an_opaque_root_and_none_comes_twice() {
    let (_folder, _images, image) = import(&["hidden", ".wh..wh..opq", "a", "b", "a"]).await;
    let first_file = |dir| fs::read_dir(dir).unwrap().next().map(|entry| entry.unwrap().file_name());
    let files: Vec<_> = image.lower_dirs.iter().map(first_file).collect();
    assert_eq!(files, [Some("a".into()), Some("b".into()), None]);
}

#[tokio::test]
async fn an_image_stays_while_it_is_held_or_in_use_and_the_collector_leaves_it_alone() {
    let (folder, images, image) = import(&["a"]).await;
    let (name, file) = (NAME.parse().unwrap(), image.lower_dirs[0].join("a"));
    let pinned = images.resolve(&name, PullPolicy::Never, &Keychain::default()).await.unwrap();
    assert_eq!(pinned.digest(), Some(image.summary.digest));
    assert_eq!(images.prune(&HashSet::new()).unwrap().layers, 0);
    drop(image);
    assert_eq!(images.prune(&[pinned.clone()].into()).unwrap().layers, 0);
    Store::open(&folder.path().join("artifacts")).unwrap().collect(&HashSet::new(), Duration::ZERO).unwrap();
    assert!(file.exists() && images.get(&name).is_some());

    assert_eq!(images.prune(&HashSet::new()).unwrap().images, [name]);
    let gone = images.resolve(&pinned, PullPolicy::Never, &Keychain::default()).await;
    assert_eq!((gone.unwrap_err().cause, file.exists()), (Cause::Missing, false));
}
