#![allow(clippy::unwrap_used, clippy::panic)]

use std::fs;
use std::io::{Read, Write};

use hearth_artifacts::{Error, Packing, Refusal, Repacked, Store};
use tar::{EntryType, Header};

/// Each entry has a name, a type, and its content or its link's target. The names go in unchecked.
fn tar(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, kind, text) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let is_link = kind.is_symlink() || kind.is_hard_link();
        if is_link {
            header.set_link_name_literal(text).unwrap();
        }
        let content = if is_link { "" } else { text };
        header.set_entry_type(*kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn repack(store: &Store, content: &[u8], packing: Packing) -> Result<Repacked, Error> {
    store.repack(store.put(content).unwrap(), &packing, Some(("deps.txt", b"given")))
}

#[test]
fn equal_files_are_one_artifact_in_any_packing() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let single = repack(&store, b"code", Packing::File("src/a.py".into())).unwrap();
    assert_eq!(Vec::from_iter(&single.files), ["deps.txt", "src/a.py"]);

    let plain =
        tar(&[("./src/a.py", EntryType::Regular, "code"), ("deps.txt", EntryType::Symlink, "src/a.py")]);
    let mut bzipped = Vec::new();
    bzip2::read::BzEncoder::new(&plain[..], bzip2::Compression::fast()).read_to_end(&mut bzipped).unwrap();
    for content in [gzip(&plain), bzipped, plain] {
        assert_eq!(repack(&store, &content, Packing::Tar).unwrap(), single);
    }
    let zip = fs::read(store.path(single.artifact)).unwrap();
    assert_eq!(repack(&store, &zip, Packing::Zip).unwrap(), single);
}

#[test]
fn a_hard_link_becomes_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let content = tar(&[("a", EntryType::Regular, "same"), ("b/c", EntryType::Link, "./a")]);
    let artifact = repack(&store, &content, Packing::Tar).unwrap().artifact;
    assert_eq!(fs::read(store.materialize(artifact, true).unwrap().join("b/c")).unwrap(), b"same");
}

#[test]
fn a_tar_is_held_to_the_rules_of_a_zip() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let refusal = |content: &[u8]| match repack(&store, content, Packing::Tar) {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("{other:?}"),
    };
    let one = |name, kind, text| refusal(&tar(&[(name, kind, text)]));
    assert_eq!(one("../a", EntryType::Regular, ""), Refusal::EscapingPath("../a".into()));
    assert_eq!(one("a", EntryType::Link, "../b"), Refusal::EscapingPath("../b".into()));
    assert!(matches!(one("a", EntryType::Symlink, "../b"), Refusal::EscapingLink { .. }));
    assert_eq!(one("a", EntryType::Fifo, ""), Refusal::Special("a".into()));
    assert_eq!(one("deps.txt/a", EntryType::Regular, ""), Refusal::Clash("deps.txt".into()));

    let long_name = "a".repeat(2 << 20);
    let sound = gzip(&tar(&[("a", EntryType::Regular, "code")]));
    let unreadable = [
        tar(&[("name", EntryType::GNULongName, &long_name), ("a", EntryType::Regular, "")]),
        sound[..sound.len() - 4].to_vec(),
        b"def hello(): pass\n".repeat(50),
    ];
    for content in unreadable {
        assert!(matches!(refusal(&content), Refusal::UnreadableTar(_)));
    }
}
