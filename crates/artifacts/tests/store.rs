#![cfg(test)]

use std::fs::{self, File, Permissions};
use std::io::{Cursor, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use hearth_artifacts::{Error, Listing, Refusal, Store};
use hearth_model::Digest;
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

fn store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    (folder, store)
}

/// Each file holds its own name.
fn zip(files: &[(&str, u32)], links: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, target) in links {
        zip.add_symlink(name, target, SimpleFileOptions::default()).unwrap();
    }
    for (name, mode) in files {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(*mode)).unwrap();
        zip.write_all(name.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

fn entries(path: &Path) -> usize {
    fs::read_dir(path).unwrap().count()
}

#[test]
fn a_blob_is_named_by_its_content_however_it_arrives() {
    let (_folder, store) = store();
    let mut writer = store.writer().unwrap();
    writer.write_all(b"ab").unwrap();
    writer.write_all(b"c").unwrap();
    let digest = writer.finish().unwrap();
    assert_eq!(digest, Digest::of(b"abc"));
    assert_eq!(store.put(b"abc").unwrap(), digest);
    assert_eq!(fs::read(store.path(digest)).unwrap(), b"abc");
}

#[test]
fn only_a_zip_that_is_to_be_unpacked_becomes_a_folder() {
    let (_folder, store) = store();
    let archive = zip(&[("a", 0o644)], &[]);
    for (content, unpack) in [(&b"PK"[..], true), (b"", true), (b"def main(): ...", true), (&archive, false)]
    {
        let file = store.materialize(store.put(content).unwrap(), unpack).unwrap();
        assert_eq!((fs::read(&file).unwrap().as_slice(), mode(&file)), (content, 0o644));
    }
    for unpack in [true, false] {
        assert!(matches!(store.materialize(Digest::of(b"absent"), unpack), Err(Error::Missing(_))));
    }
}

#[test]
fn a_folder_is_readable_by_anyone_whatever_the_zip_says() {
    let (_folder, store) = store();
    let files = [(r"lib\util.py", 0o600), ("run", 0o700), ("__MACOSX/._run", 0o644)];
    let digest = store.put(&zip(&files, &[("lib/start", "../run")])).unwrap();
    let root = store.materialize(digest, true).unwrap();
    let modes = ["", "lib", "lib/util.py", "run"].map(|path| mode(&root.join(path)));
    assert_eq!(modes, [0o755, 0o755, 0o644, 0o755]);
    assert_eq!(fs::read(root.join("lib/start")).unwrap(), b"run");
    assert_eq!(entries(&root), 2);
}

#[test]
fn a_refused_archive_leaves_nothing_behind() {
    let (folder, store) = store();
    let refusal = |content: &[u8]| match store.materialize(store.put(content).unwrap(), true) {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("{other:?}"),
    };
    assert!(matches!(refusal(&zip(&[("a", 0o644), ("../b", 0o644)], &[])), Refusal::EscapingPath(_)));
    assert!(matches!(refusal(&zip(&[], &[("up", "..")])), Refusal::EscapingLink { .. }));
    assert!(matches!(refusal(&zip(&[("here/a", 0o644)], &[("here", ".")])), Refusal::Clash(_)));
    assert!(matches!(refusal(&zip(&[("a", 0o644)], &[])[..40]), Refusal::Unreadable(_)));
    assert_eq!(entries(&folder.path().join("tmp")) + entries(&folder.path().join("unpacked")), 0);
}

#[test]
fn concurrent_callers_get_the_same_folder() {
    let (_folder, store) = store();
    let archive = zip(&[("a/b", 0o644)], &[]);
    let inode =
        || fs::metadata(store.materialize(store.put(&archive).unwrap(), true).unwrap()).unwrap().ino();
    let inodes = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(inode)).map(|t| t.join().unwrap()));
    assert_eq!(inodes, [inode(); 8]);
}

#[test]
fn opening_keeps_blobs_and_clears_unfinished_writes() {
    let (folder, store) = store();
    let digest = store.put(b"kept").unwrap();
    std::mem::forget(store.writer().unwrap());
    assert!(Store::open(folder.path()).unwrap().contains(digest));
    assert_eq!(entries(&folder.path().join("tmp")), 0);
}

#[test]
fn a_packed_folder_unpacks_to_the_same_without_what_leads_outside() {
    let ((_folder, store), made) = (store(), tempfile::tempdir().unwrap());
    let place = |name| made.path().join(name);
    fs::create_dir(place("bin")).unwrap();
    fs::write(place("run"), "code").unwrap();
    fs::set_permissions(place("run"), Permissions::from_mode(0o700)).unwrap();
    symlink("../run", place("bin/inside")).unwrap();
    symlink(made.path(), place("outside")).unwrap();
    let listing = Listing::of(made.path(), "").unwrap();
    assert_eq!(listing.left_out, [Path::new("outside")]);
    let digest = store.put_zip(&listing).unwrap();
    assert_eq!(store.put_zip(&listing).unwrap(), digest);
    let root = store.materialize(digest, true).unwrap();
    assert_eq!(
        (fs::read(root.join("bin/inside")).unwrap(), mode(&root.join("run"))),
        (b"code".into(), 0o755)
    );
    assert_eq!(entries(&root), 2);
}

#[test]
fn only_what_nothing_has_needed_for_a_while_is_collected() {
    const HOUR: Duration = Duration::from_secs(3600);
    let (folder, store) = store();
    let archive = |name| zip(&[(name, 0o644)], &[]);
    let [needed, held, uploaded_again, cached, unused] = ["a", "b", "c", "d", "e"].map(|name| {
        let digest = store.put(&archive(name)).unwrap();
        store.materialize(digest, true).unwrap();
        store.record_build(Digest::of(name.as_bytes()), digest).unwrap();
        File::open(store.path(digest)).unwrap().set_modified(SystemTime::now() - 2 * HOUR).unwrap();
        digest
    });
    let hold = store.hold(held);
    drop(store.hold(held));
    assert_eq!(store.put(&archive("c")).unwrap(), uploaded_again);
    assert_eq!(store.built(Digest::of(b"d")), Some(cached));
    assert_eq!(store.collect(&[needed].into(), HOUR).unwrap().archives, 1);
    assert!(!store.contains(unused));
    let counts = || ["blobs", "unpacked", "builds", "tmp"].map(|name| entries(&folder.path().join(name)));
    assert_eq!(counts(), [4, 4, 4, 0]);

    drop(hold);
    assert_eq!(store.collect(&[].into(), HOUR).unwrap().archives, 0);
    assert_eq!(store.collect(&[].into(), Duration::ZERO).unwrap().archives, 4);
    assert_eq!(counts(), [0; 4]);
}
