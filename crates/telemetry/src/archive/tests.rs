use std::fs;
use std::path::Path;

use super::*;
use crate::{Filter, LogQuery, Logs};

const SMALL: Limits = Limits { file: 8 << 10, log: 64 << 10, all: 160 << 10, reserve: 0 };

/// With no thread, so that a test says when a round is.
fn start(folder: &Path, limits: Limits) -> Logs {
    Logs::with(Archive::new(folder.into(), &["functions"], limits).0)
}

fn name(name: &str) -> ObjectRef {
    ObjectRef::new("functions", "default", name)
}

fn texts(logs: &Logs, owner: &str) -> Vec<String> {
    logs.open(&name(owner)).read(Filter::default()).0.flatten().map(|line| line.text).collect()
}

fn files(folder: &Path, owner: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join(name(owner).in_full())).into_iter().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn print(logs: &Logs, owner: &str, numbers: std::ops::Range<u32>) {
    numbers.for_each(|n| logs.open(&name(owner)).note(&format!("{n:0100}")));
    logs.store_all();
}

#[test]
fn each_line_is_read_once_whether_stored_waiting_or_yet_to_come() {
    let folder = tempfile::tempdir().unwrap();
    let logs = start(folder.path(), SMALL);
    let log = logs.open(&name("a"));
    log.note("stored");
    logs.store_all();
    assert!(log.reader(None).take().is_empty(), "a stored line takes no memory");
    log.note("waiting");
    let (backlog, mut reader) = log.read(Filter::default());
    log.note("to come");
    logs.store_all();
    let lines = backlog.flatten().chain(reader.take());
    assert_eq!(Vec::from_iter(lines.map(|line| line.text)), ["stored", "waiting", "to come"]);
}

#[test]
fn a_tail_counts_the_selected_lines_across_files() {
    let folder = tempfile::tempdir().unwrap();
    let logs = start(folder.path(), SMALL);
    print(&logs, "a", 0..200);
    logs.open(&name("a")).note("700");
    assert!(files(folder.path(), "a").len() > 3);
    let query = LogQuery { grep: Some("[05]0$".into()), ..LogQuery::default() };
    let tail = |count| {
        let (backlog, _) = logs.open(&name("a")).read(query.filter(jiff::Timestamp::now()).unwrap());
        Vec::from_iter(backlog.tail(count).flatten().map(|line| line.text.parse::<u32>().unwrap()))
    };
    assert_eq!(
        (tail(0), tail(3), tail(usize::MAX)),
        (vec![], vec![100, 150, 700], vec![0, 50, 100, 150, 700])
    );
}

#[test]
fn a_torn_end_and_another_versions_file_cost_only_themselves() {
    let folder = tempfile::tempdir().unwrap();
    for text in ["one\ntorn", "unknown", "two"] {
        let logs = start(folder.path(), SMALL);
        logs.open(&name("a")).note(text);
        logs.store_all();
    }
    let paths = files(folder.path(), "a");
    let [torn, unknown] = [0, 1].map(|index| fs::read_to_string(&paths[index]).unwrap());
    fs::write(&paths[0], [&torn[..torn.len() - 5], "\0\0\0"].concat()).unwrap();
    fs::write(&paths[1], unknown.replace("\"hearthLog\":1", "\"hearthLog\":2")).unwrap();
    assert_eq!(texts(&start(folder.path(), SMALL), "a"), ["one", "two"]);
}

#[test]
fn the_largest_logs_make_room_even_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    print(&start(folder.path(), SMALL), "quiet", 0..3);
    let loud = ["a", "b", "c", "d"];
    let room = |owner| files(folder.path(), owner).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>();
    for owner in loud {
        let logs = start(folder.path(), SMALL);
        (0..10).for_each(|round| print(&logs, owner, round * 100..(round + 1) * 100));
        assert!((16 << 10..=SMALL.log).contains(&room(owner)));
    }
    assert!(loud.map(room).iter().sum::<u64>() <= SMALL.all);
    let logs = start(folder.path(), SMALL);
    let is_trimmed = |owner| logs.open(&name(owner)).read(Filter::default()).0.kept_since().is_some();
    assert_eq!((texts(&logs, "quiet").len(), is_trimmed("quiet")), (3, false));
    for owner in loud {
        assert!(is_trimmed(owner));
        let numbers = Vec::from_iter(texts(&logs, owner).iter().map(|text| text.parse::<u32>().unwrap()));
        assert_eq!(numbers, Vec::from_iter(numbers[0]..1000));
    }
}

#[test]
fn lines_wait_in_memory_while_they_cannot_be_written() {
    let folder = tempfile::tempdir().unwrap();
    let (root, aside) = (folder.path().join("logs"), folder.path().join("aside"));
    let logs = start(&root, SMALL);
    print(&logs, "a", 0..2);
    fs::rename(&root, &aside).unwrap();
    fs::write(&root, "in the way").unwrap();
    print(&logs, "a", 2..4);
    print(&logs, "a", 4..6);
    assert_eq!(texts(&logs, "a").len(), 4);
    fs::remove_file(&root).unwrap();
    fs::rename(&aside, &root).unwrap();
    logs.store_all();
    assert_eq!(texts(&start(&root, SMALL), "a"), Vec::from_iter((0..6).map(|n| format!("{n:0100}"))));
}

#[test]
fn a_disk_that_is_nearly_full_is_left_alone_and_the_loss_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let logs = start(folder.path(), Limits { reserve: u64::MAX, ..SMALL });
    print(&logs, "a", 0..10_000);
    assert!(files(folder.path(), "a").is_empty());
    let (texts, dropped) = (texts(&logs, "a"), logs.dropped()[0].1);
    assert!(texts[0].starts_with(&format!("[{dropped} lines are left out")));
    assert_eq!(texts.len() as u64 - 1 + dropped, 10_000);
}

#[test]
fn a_deleted_functions_lines_never_show_in_its_namesake() {
    let folder = tempfile::tempdir().unwrap();
    let logs = start(folder.path(), SMALL);
    ["a", "b", "c"].into_iter().for_each(|owner| print(&logs, owner, 0..1));
    let old = logs.open(&name("a"));
    logs.remove(&name("a"));
    old.note("last words");
    old.archive().unwrap().0.store([old.clone()].into_iter());
    logs.open(&name("a")).note("new");
    assert_eq!(texts(&logs, "a"), ["new"]);

    let logs = start(folder.path(), SMALL);
    logs.keep_only(|owner| &*owner.name == "b");
    assert_eq!(["a", "b", "c"].map(|owner| texts(&logs, owner).len()), [0, 1, 0]);
    assert!(files(folder.path(), "c").is_empty());
}

#[test]
fn builds_and_names_that_are_no_folders_stay_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let logs = start(&folder.path().join("logs"), SMALL);
    for owner in [ObjectRef::new("packages", "default", "a"), name(".."), name("a/b"), name("")] {
        logs.open(&owner).note("line");
        logs.store_all();
        assert_eq!(logs.open(&owner).read(Filter::default()).0.recent().len(), 1);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
