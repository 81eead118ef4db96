//! Makes a backup.
//!
//! The stores of code and images are pinned before the objects are copied. So all that those objects name is
//! there, and stays until it has been read.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use hearth_artifacts::Pin;

use crate::error::{Error, Result, failed_to};
use crate::layout::{self, ARTIFACTS, CLAIMS, FORMAT, IMAGES, KEY, OBJECTS, STATE};
use crate::output::{Draft, Output};
use crate::pack::Packer;
use crate::snapshot;
use crate::stream::{Summed, Tally};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyChoice {
    /// If it is in the data folder.
    Include,
    LeaveOut,
}

#[derive(Debug, Default)]
pub struct Made {
    pub files: u64,
    /// Before compression.
    pub bytes: u64,
    pub has_key: bool,
    /// Its Secrets, since the folder has format 1.
    pub is_in_the_clear: bool,
    /// Files of volumes that were written to while they were read.
    pub changed: Few,
    /// What this user may not read, or lies too deep.
    pub left_out: Few,
}

/// A count, and the first of what was counted.
#[derive(Debug, Default)]
pub struct Few {
    pub count: u64,
    pub first: PathBuf,
}

impl Few {
    pub(crate) fn add(&mut self, path: &Path) {
        if self.count == 0 {
            self.first = path.into();
        }
        self.count += 1;
    }
}

/// Changes nothing in `folder`.
pub fn back_up(folder: &Path, output: Output, key: KeyChoice) -> Result<Made> {
    let state = folder.join(STATE);
    let is_there =
        state.join(OBJECTS).try_exists().map_err(|it| format!("{it}; run as the server's user, or root"));
    if !is_there.map_err(failed_to("read", &state))? {
        return Err(Error::NoData(folder.into()));
    }
    match output {
        Output::Stream(stream) => write(&state, &std::env::temp_dir(), stream, key),
        Output::File(place) => {
            let draft = Draft::new(place, &state)?;
            let made = write(&state, &draft.folder, &mut &draft.file, key)?;
            draft.finish().map(|()| made)
        }
    }
}

fn write(state: &Path, scratch: &Path, to: &mut dyn Write, key: KeyChoice) -> Result<Made> {
    let stores = [ARTIFACTS, IMAGES].map(|name| state.join(name));
    let pins = stores.iter().filter(|it| it.exists()).map(|it| Pin::on(it).map_err(failed_to("lock", it)));
    let pins = pins.collect::<Result<Vec<_>>>()?;
    let snapshot = snapshot::take(state, scratch)?;
    let has_key = snapshot.has_key && key == KeyChoice::Include;

    let tally = Tally::default();
    let mut gzip = GzEncoder::new(BufWriter::with_capacity(1 << 18, to), Compression::fast());
    let mut packer = Packer::begin(Summed(&mut gzip, &tally), state)?;
    for (name, file) in snapshot.databases {
        packer.add_file(Path::new(name), &file)?;
    }
    packer.add_top_files(|name| layout::is_copied(name) || (has_key && name == KEY))?;
    // What names another thing comes before it, since the other was stored first.
    packer.add_parts(ARTIFACTS, &["builds", "blobs"])?;
    packer.add_parts(IMAGES, &[FORMAT, "names", "layers"])?;
    drop(pins);
    packer.add_tree(CLAIMS)?;
    let made = packer.finish(&tally)?;
    gzip.finish().and_then(|mut rest| rest.flush()).map_err(failed_to("finish the backup of", state))?;
    Ok(Made { has_key, is_in_the_clear: snapshot.is_in_the_clear, ..made })
}
