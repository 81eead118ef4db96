//! Finds a language's executable on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_model::Failure;
use hearth_runtimes::Worker;

use super::command::run;
use crate::disk::outermost;
use crate::unavailable;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    /// With version managers' shims and symbolic links resolved.
    pub executable: PathBuf,
    pub version: String,
    /// What a sandbox needs of it. The rest of its prefix, which may be a home folder, stays hidden.
    pub paths: Vec<PathBuf>,
}

impl Toolchain {
    /// The default one, or the closest to `wanted` if that is another.
    pub async fn find(worker: &Worker, wanted: Option<&str>) -> Result<Self, Failure> {
        let Some(spec) = &worker.toolchain else {
            return Ok(Self { executable: "/bin/sh".into(), version: String::new(), paths: Vec::new() });
        };
        let (patterns, defaults): (Vec<&str>, Vec<&str>) =
            spec.executables.iter().partition(|it| it.contains("{}"));
        let versioned = patterns.into_iter().flat_map(names_on_path);
        let (mut usable, mut unusable) = (Vec::new(), None);
        for name in defaults.into_iter().filter(|it| is_on_path(it)).map(str::to_owned).chain(versioned) {
            match probe(&spec.probe, &name).await {
                Err(error) => {
                    _ = unusable.get_or_insert(format!("only a {name} that does not work ({error})"))
                }
                Ok(found) if numbers(&found.version) < numbers(worker.language.minimum_version) => {
                    unusable = Some(format!("only {}", found.version));
                }
                Ok(found) if wanted.is_none_or(|wanted| found.is(wanted)) => return Ok(found),
                Ok(found) => usable.push(found),
            }
        }
        let closest = usable.into_iter().min_by_key(|it| distance(&it.version, wanted.unwrap_or_default()));
        closest.ok_or_else(|| {
            let (title, minimum) = (worker.language.title, worker.language.minimum_version);
            let (found, remedy) = (unusable.as_deref().unwrap_or("none"), spec.remedy);
            unavailable(format!(
                "{title} {minimum} or later is needed, and the server's PATH has {found}; {remedy}"
            ))
        })
    }

    pub fn is(&self, wanted: &str) -> bool {
        numbers(&self.version).starts_with(&numbers(wanted))
    }
}

async fn probe(command: &[&str], name: &str) -> Result<Toolchain, String> {
    let command = Vec::from_iter(command.iter().map(|word| word.replace("{toolchain}", name)));
    let output = run(&command, Path::new("."), PROBE_TIMEOUT).await?;
    let mut lines = output.lines();
    let (version, executable) = lines.next().zip(lines.next()).ok_or("it did not tell its version")?;
    let executable = std::fs::canonicalize(executable).map_err(|error| format!("{executable}: {error}"))?;
    let prefix = executable.parent().and_then(Path::parent);
    let libraries =
        prefix.into_iter().flat_map(|prefix| ["lib", "lib64", "ssl"].map(|name| prefix.join(name)));
    let named = lines.map(PathBuf::from).filter(|path| path.is_absolute());
    let all = libraries.chain(named).chain(aliases(&executable)).chain([executable.clone()]);
    let paths = outermost(all.filter(|path| path.exists()).collect());
    Ok(Toolchain { version: version.to_owned(), executable, paths })
}

/// Its other names, such as `python3`, by which a function may start it. All of `/usr` shows anyway.
fn aliases(executable: &Path) -> Vec<PathBuf> {
    let folder = executable.parent().filter(|folder| !folder.starts_with("/usr"));
    let siblings = folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|it| it.path());
    siblings.filter(|it| it.is_symlink() && it.canonicalize().is_ok_and(|it| it == executable)).collect()
}

pub fn is_on_path(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(name).exists())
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
        let found =
            Toolchain { executable: "/usr/bin/python3".into(), version: "3.11.7".into(), paths: Vec::new() };
        assert!(found.is("3") && found.is("3.11") && !found.is("3.1"));
    }
}
