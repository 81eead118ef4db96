//! Stores what a build has left at `$DEPLOY_PKG`. None of its processes is alive by now.

use std::path::Path;

use hearth_artifacts::{Error, Listing, Store};
use hearth_model::{Build, Digest};
use hearth_telemetry::Log;

use crate::RESULT;
use crate::secrecy::Secrets;

const MAX_NAMED: usize = 10;

pub struct Finished<'a> {
    pub build: &'a Build,
    /// Of `$DEPLOY_PKG`.
    pub path: &'a Path,
    pub wrapper: Option<&'a str>,
    pub secrets: &'a Secrets,
}

pub fn store(job: &Finished, store: &Store, log: &Log) -> Result<Digest, String> {
    let path = job.path;
    let about = path.symlink_metadata().map_err(|_| {
        let advice = match job.build.command.iter().any(|word| word.contains("DEPLOY_PKG")) {
            true => "no shell reads it, so put it in a script, and name that",
            false => "end it with `cp -r $SRC_PKG $DEPLOY_PKG`",
        };
        format!("the command made nothing at $DEPLOY_PKG; {advice}")
    })?;
    if !about.is_file() && !about.is_dir() {
        return Err("$DEPLOY_PKG is a link or a device; copy the file or folder itself there".into());
    }
    if about.is_dir() && !job.build.packs_result {
        return Err(
            "$DEPLOY_PKG is a folder, but with the Environment's keeparchive it must be one file".into()
        );
    }
    // The wrapper goes back on, for entrypoints that name it.
    let name = if about.is_dir() { job.wrapper.unwrap_or_default() } else { RESULT };
    let listing = Listing::of(path, name).map_err(explain)?;
    for path in listing.left_out.iter().take(MAX_NAMED) {
        log.note(&format!(
            "hearth: {path:?} is left out: it leads outside the result, or no archive can hold it"
        ));
    }
    if let Some(more @ 1..) = listing.left_out.len().checked_sub(MAX_NAMED) {
        log.note(&format!("hearth: so are {more} more"));
    }
    for (name, path) in listing.files() {
        if job.secrets.are_in(path).map_err(|error| format!("cannot read {name} in the result: {error}"))? {
            return Err(format!(
                "{name} in the result holds a credential of the server's; have the build remove it"
            ));
        }
    }
    if job.build.packs_result { store.put_zip(&listing) } else { store.put_file(path) }.map_err(explain)
}

fn explain(error: Error) -> String {
    match error {
        Error::Refused(refusal) => format!("the result is refused, since {refusal}"),
        other => other.to_string(),
    }
}
