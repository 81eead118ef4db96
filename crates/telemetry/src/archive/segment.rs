//! The format of a log's files: a header, and then a line of JSON for each line.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use crate::{Filter, LogLine};

pub const FORMAT: u64 = 1;
/// A file that starts otherwise is not read, and goes when its room is needed.
pub const HEADER: &[u8] = b"{\"hearthLog\":1}\n";
/// More than the header and the longest line, however much of that is escaped.
const START_BYTES: u64 = 128 << 10;
const EXTENSION: &str = ".jsonl";
/// A line's time may come from another machine's clock than its file's.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(5);

pub fn file_name(number: u64) -> String {
    format!("{number:010}{EXTENSION}")
}

pub fn number_of(name: &str) -> Option<u64> {
    name.strip_suffix(EXTENSION)?.parse().ok().filter(|number| file_name(*number) == name)
}

/// What a file says of its own format, if it is a log's.
pub fn format_of(path: &Path) -> Option<u64> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(64).read_to_end(&mut start).ok()?;
    let digits = start.strip_prefix(b"{\"hearthLog\":")?.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// As much of a file as was written at one moment.
pub struct Extent {
    pub path: PathBuf,
    pub length: u64,
    /// Older files of its log have made room.
    pub follows_removed: bool,
}

pub struct Contents<'a> {
    bytes: Vec<u8>,
    filter: &'a Filter,
}

impl Extent {
    /// A file that has made room since that moment is empty.
    pub fn read<'a>(&self, filter: &'a Filter) -> Contents<'a> {
        let bytes = self.bytes(filter.since).unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!("cannot read the log in {}: {error}", self.path.display());
            }
            Vec::new()
        });
        Contents { bytes, filter }
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        let start = Self { path: self.path.clone(), length: self.length.min(START_BYTES), ..*self };
        start.read(&Filter::default()).lines().next().map(|line| line.time)
    }

    fn bytes(&self, since: Option<Timestamp>) -> io::Result<Vec<u8>> {
        let (file, mut bytes) = (File::open(&self.path)?, Vec::new());
        let written = Timestamp::try_from(file.metadata()?.modified()?).unwrap_or(Timestamp::MAX);
        if since.is_none_or(|since| since.duration_since(written) < CLOCK_SLACK) {
            file.take(self.length).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

impl Contents<'_> {
    /// A line that a crash has torn is left out.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = LogLine> {
        let lines = self.bytes.strip_prefix(HEADER).unwrap_or_default().split(|byte| *byte == b'\n');
        lines.filter_map(|line| serde_json::from_slice(line).ok()).filter(|line| self.filter.selects(line))
    }
}
