//! Finds a language's executable on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_model::Failure;
use hearth_runtimes::Worker;

use super::command::run;
use crate::unavailable;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    /// With version managers' shims and symbolic links resolved.
    pub executable: PathBuf,
    pub version: String,
}

impl Toolchain {
    /// The default one, or the closest to `wanted` if that is another.
    pub async fn find(worker: &Worker, wanted: Option<&str>) -> Result<Self, Failure> {
        let (patterns, defaults): (Vec<&str>, Vec<&str>) =
            worker.executables.iter().partition(|it| it.contains("{}"));
        let versioned = patterns.into_iter().flat_map(names_on_path);
        let (mut usable, mut too_old) = (Vec::new(), None);
        for name in defaults.into_iter().map(str::to_owned).chain(versioned) {
            let Some(found) = probe(worker, &name).await else { continue };
            if numbers(&found.version) < numbers(worker.language.minimum_version) {
                too_old.get_or_insert(found.version);
            } else if wanted.is_none_or(|wanted| found.is(wanted)) {
                return Ok(found);
            } else {
                usable.push(found);
            }
        }
        usable
            .into_iter()
            .min_by_key(|found| distance(&found.version, wanted.unwrap_or_default()))
            .ok_or_else(|| {
                let (title, minimum) = (worker.language.title, worker.language.minimum_version);
                let found = too_old.map_or("none".to_owned(), |version| format!("only {version}"));
                unavailable(format!(
                    "{title} {minimum} or later is needed, and the server's PATH has {found}; install it"
                ))
            })
    }

    pub fn is(&self, wanted: &str) -> bool {
        numbers(&self.version).starts_with(&numbers(wanted))
    }

    /// What a sandbox needs of it. The rest of its prefix, which may be a home folder, stays hidden.
    pub fn paths(&self) -> Vec<PathBuf> {
        let prefix = self.executable.parent().and_then(Path::parent);
        let folders =
            prefix.into_iter().flat_map(|prefix| ["lib", "lib64", "ssl"].map(|name| prefix.join(name)));
        folders
            .filter(|folder| folder.exists())
            .chain([self.executable.clone()])
            .chain(self.aliases())
            .collect()
    }

    /// Its other names, such as `python3`, by which a function may start it. All of `/usr` shows anyway.
    fn aliases(&self) -> Vec<PathBuf> {
        let folder = self.executable.parent().filter(|folder| !folder.starts_with("/usr"));
        let siblings = folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|it| it.path());
        siblings
            .filter(|it| it.is_symlink() && it.canonicalize().is_ok_and(|it| it == self.executable))
            .collect()
    }
}

async fn probe(worker: &Worker, name: &str) -> Option<Toolchain> {
    let command: Vec<_> = [name].iter().chain(worker.probe).map(|word| word.to_string()).collect();
    let output = run(&command, Path::new("."), PROBE_TIMEOUT).await.ok()?;
    let mut lines = output.lines();
    let version = lines.next()?.to_owned();
    Some(Toolchain { version, executable: std::fs::canonicalize(lines.next()?).ok()? })
}

/// The names on `PATH` that fit a pattern such as `python{}`.
fn names_on_path(pattern: &str) -> BTreeSet<String> {
    let prefix = pattern.trim_end_matches("{}");
    let is_version = |text: &str| text.split('.').all(|part| part.parse::<u32>().is_ok());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let entries = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.strip_prefix(prefix).is_some_and(is_version)).collect()
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

fn distance(version: &str, wanted: &str) -> Vec<u32> {
    numbers(version).into_iter().zip(numbers(wanted)).map(|(a, b)| a.abs_diff(b)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert!(numbers("3.9.18") < numbers("3.10"));
        assert!(distance("3.10.4", "3.9") < distance("3.12.0", "3.9"));
        let found = Toolchain { executable: "/usr/bin/python3".into(), version: "3.11.7".into() };
        assert!(found.is("3") && found.is("3.11") && !found.is("3.1"));
    }
}
