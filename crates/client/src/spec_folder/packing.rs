//! Makes an ArchiveUploadSpec's archive, whose bytes depend only on names, contents and execute bits.

use std::io;
use std::path::{Path, PathBuf};

use hearth_dialects::fission::spec_folder::ArchiveUploadSpec;
use walkdir::WalkDir;

use super::globs::Pattern;
use crate::manifest::clean;
use crate::manifest::origin::Origin;
use crate::source::{Entries, read_within_limit, zip_files};
use crate::{Problem, Severity};

/// With `None`, one of `problems` says why.
pub fn pack(
    spec: &ArchiveUploadSpec,
    root: &Path,
    data_dir: &Path,
    origin: &Origin,
    problems: &mut Vec<Problem>,
) -> Option<Vec<u8>> {
    let mut packer = Packer { root, data_dir: data_dir.canonicalize().ok(), origin, problems };
    let packed = packer.pack(spec);
    packed.map_err(|problem| problems.push(problem)).ok()
}

struct Packer<'a> {
    root: &'a Path,
    data_dir: Option<PathBuf>,
    origin: &'a Origin,
    problems: &'a mut Vec<Problem>,
}

impl Packer<'_> {
    fn pack(&mut self, spec: &ArchiveUploadSpec) -> Result<Vec<u8>, Problem> {
        let exclude = self.patterns("exclude", &spec.exclude)?;
        let matches = self.matches(&spec.include)?;
        let mut entries = Entries::new();
        for path in &matches {
            self.add_tree(path, &exclude, &mut entries)?;
        }
        if entries.keys().all(|name| name.ends_with('/')) {
            return Err(self.origin.problem(
                Severity::Incomplete,
                "include",
                "leaves no file for the archive",
            ));
        }
        let content = match &matches[..] {
            [only] if only.is_file() => {
                read_within_limit(only).map_err(|error| self.unreadable(only, &error))?
            }
            _ => zip_files(&entries).map_err(|(path, error)| self.unreadable(path, &error))?,
        };
        if content.is_empty() {
            return Err(self.origin.error("include", "matches one file, and that is empty"));
        }
        Ok(content)
    }

    fn patterns(&self, field: &str, texts: &[String]) -> Result<Vec<Pattern>, Problem> {
        let parse = |(index, text): (usize, &String)| {
            Pattern::parse(text).map_err(|why| self.origin.error(&format!("{field}[{index}]"), why))
        };
        texts.iter().enumerate().map(parse).collect()
    }

    fn matches(&mut self, include: &[String]) -> Result<Vec<PathBuf>, Problem> {
        let (mut matches, mut unmatched) = (Vec::new(), Vec::new());
        let folder = shown(self.root);
        for (index, (pattern, text)) in self.patterns("include", include)?.iter().zip(include).enumerate() {
            let field = format!("include[{index}]");
            let mut found =
                pattern.expand(self.root).map_err(|error| self.unreadable(&self.root.join(text), &error))?;
            // Fission puts an absolute path beneath the root too, unless it names a zip.
            if found.is_empty() && Path::new(text).is_absolute() && Path::new(text).exists() {
                found.push(clean(Path::new(text)));
            }
            if found.is_empty() {
                let hint = if text.contains('\\') { "; write / between folders" } else { "" };
                unmatched
                    .push(self.origin.warning(&field, format!("{text:?} matches nothing in {folder}{hint}")));
            }
            if text.contains("**") {
                let message =
                    "\"**\" matches one level, as in Fission; name a folder to get all that is in it";
                self.problems.push(self.origin.warning(&field, message));
            }
            matches.extend(found);
        }
        if matches.is_empty() {
            unmatched.iter_mut().for_each(|problem| problem.severity = Severity::Incomplete);
        }
        let failure = unmatched.pop_if(|_| matches.is_empty());
        self.problems.extend(unmatched);
        failure.map_or(Ok(matches), Err)
    }

    /// A match goes to the top of the zip, under its own name. Links are followed.
    fn add_tree(&mut self, top: &Path, exclude: &[Pattern], entries: &mut Entries) -> Result<(), Problem> {
        let base = top.parent().unwrap_or(top);
        let mut walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
        let is_excluded = |path: &Path| {
            let relative = path.strip_prefix(self.root).or(path.strip_prefix(base)).unwrap_or(path);
            exclude.iter().any(|pattern| pattern.covers(relative))
        };
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.path().is_some_and(is_excluded) => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(top).to_owned();
                    if error.loop_ancestor().is_none() && (path.exists() || !path.is_symlink()) {
                        return Err(self.unreadable(&path, &error.into()));
                    }
                    self.problems.push(left_out(
                        self.origin,
                        &path,
                        "it is a link that leads nowhere, or in a circle",
                    ));
                    continue;
                }
            };
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let name =
                path.strip_prefix(base).ok().and_then(Path::to_str).filter(|name| !name.contains('\\'));
            let is_data = || {
                self.data_dir
                    .as_ref()
                    .is_some_and(|data| path.canonicalize().is_ok_and(|it| it.starts_with(data)))
            };
            let obstacle = match name {
                _ if is_excluded(path) => None,
                _ if is_data() => Some("it is hearth's data, which holds its credentials"),
                _ if !is_folder && !entry.file_type().is_file() => Some("it is not an ordinary file"),
                None => Some("a zip cannot hold its name"),
                Some(name) => {
                    insert(entries, name, path, is_folder)
                        .map_err(|why| self.origin.error("include", why))?;
                    continue;
                }
            };
            self.problems.extend(obstacle.map(|why| left_out(self.origin, path, why)));
            if is_folder {
                walk.skip_current_dir();
            }
        }
        Ok(())
    }

    fn unreadable(&self, path: &Path, error: &io::Error) -> Problem {
        self.origin.error("include", format!("cannot pack {}: {error}", shown(path)))
    }
}

/// Folders of one name merge.
fn insert(entries: &mut Entries, name: &str, path: &Path, is_folder: bool) -> Result<(), String> {
    let as_folder = format!("{name}/");
    let rival = entries.get(name).or(entries.get(&as_folder).filter(|_| !is_folder));
    if let Some(rival) = rival.filter(|rival| *rival != path) {
        return Err(format!(
            "{} and {} would both be {name} in the archive; include their folders instead",
            shown(rival),
            shown(path)
        ));
    }
    entries.insert(if is_folder { as_folder } else { name.to_owned() }, path.to_owned());
    Ok(())
}

fn left_out(origin: &Origin, path: &Path, why: &str) -> Problem {
    origin.warning("include", format!("{} is left out: {why}", shown(path)))
}

/// From the working folder, where it is beneath that.
fn shown(path: &Path) -> String {
    let relative = path.strip_prefix(clean(Path::new("."))).ok().filter(|it| !it.as_os_str().is_empty());
    relative.unwrap_or(path).display().to_string()
}
