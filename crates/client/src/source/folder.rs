//! Packs a folder into a zip whose bytes depend only on names, contents and execute bits.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::{Outline, Packed, check_size};
use crate::{Error, Result};

/// Has the syntax of `.gitignore`, and overrules it.
pub const IGNORE_FILE: &str = ".hearthignore";

pub fn pack(folder: &Path, data_dir: &Path) -> Result<Packed> {
    let root = folder.canonicalize().map_err(Error::reading(folder))?;
    let data_dir = data_dir.canonicalize().unwrap_or_else(|_| data_dir.to_owned());
    if root == data_dir {
        return Err(Error::input(
            format!("{} is hearth's data folder, which holds its credentials", folder.display()),
            "keep the function in a folder of its own",
        ));
    }
    let zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut packer = Packer { root: &root, zip, outline: Outline::default(), warnings: Vec::new() };
    for entry in walk(&root, data_dir) {
        let entry = entry.map_err(io::Error::other).map_err(Error::reading(folder))?;
        packer.add(&entry).map_err(Error::reading(entry.path()))?;
        check_size(folder, packer.zip.get_ref().map_or(0, Cursor::position))?;
    }
    let Packer { zip, outline, mut warnings, .. } = packer;
    let content = zip.finish().map_err(Error::reading(folder))?.into_inner();
    check_size(folder, content.len() as u64)?;
    if root.join(".env").is_file() {
        warnings.push(".env is left out, since it may hold secrets; set variables with --env".into());
    }
    Ok(Packed { content, outline, warnings })
}

/// Of all that the file system knows of an entry, a zip gets only a file's execute bit.
pub fn entry_options(metadata: &fs::Metadata) -> SimpleFileOptions {
    let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT);
    let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    if metadata.is_file() { options.unix_permissions(mode) } else { options }
}

fn walk(root: &Path, data_dir: PathBuf) -> ignore::Walk {
    // Outside a repository, only the folder's own rules count.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    WalkBuilder::new(root)
        .hidden(false)
        .ignore(false)
        .require_git(in_repository)
        .parents(in_repository)
        .git_global(in_repository)
        .add_custom_ignore_filename(IGNORE_FILE)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            entry.path() != data_dir
                && !is_private(entry.path(), entry.file_type().is_some_and(|it| it.is_dir()))
        })
        .build()
}

/// Whether it belongs to the developer's machine, and not to the code.
pub fn is_private(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let holds = |file| is_folder && path.join(file).exists();
    let is_virtual_environment = holds("pyvenv.cfg");
    let is_another_data_folder = holds("endpoints.json") && holds("kubeconfig");
    matches!(&*name, ".git" | ".env" | "__pycache__" | ".DS_Store")
        || name.starts_with(".env.")
        || is_virtual_environment
        || is_another_data_folder
}

struct Packer<'a> {
    root: &'a Path,
    zip: ZipWriter<Cursor<Vec<u8>>>,
    outline: Outline,
    warnings: Vec<String>,
}

impl Packer<'_> {
    fn add(&mut self, entry: &DirEntry) -> io::Result<()> {
        let relative = entry.path().strip_prefix(self.root).map_err(io::Error::other)?;
        let metadata = fs::symlink_metadata(entry.path())?;
        let options = entry_options(&metadata);
        match relative.to_str().filter(|name| !name.contains('\\')) {
            Some("") => {}
            None => self.leave_out(relative, "a zip cannot hold its name"),
            Some(name) if metadata.is_dir() => self.zip.add_directory(name, options)?,
            Some(name) if metadata.is_symlink() => match self.link_target(entry) {
                Some(target) => {
                    self.zip.add_symlink(name, target, options)?;
                    self.outline.add(name, &[]);
                }
                None => {
                    self.leave_out(relative, "it links to nothing inside the folder; copy its target there")
                }
            },
            Some(name) if metadata.is_file() => {
                self.zip.start_file(name, options)?;
                let mut file = File::open(entry.path())?;
                let mut text = Vec::new();
                if self.outline.wants(name, metadata.len()) {
                    file.read_to_end(&mut text)?;
                }
                io::copy(&mut text.as_slice().chain(file), &mut self.zip)?;
                self.outline.add(name, &text);
            }
            Some(_) => self.leave_out(relative, "it is not an ordinary file"),
        }
        Ok(())
    }

    /// By way of the folder's top, so that it holds wherever the folder is unpacked.
    fn link_target(&self, link: &DirEntry) -> Option<String> {
        let target = link.path().canonicalize().ok()?;
        let inside = target.strip_prefix(self.root).ok()?.to_str()?;
        Some(format!("./{}{inside}", "../".repeat(link.depth().saturating_sub(1))))
    }

    fn leave_out(&mut self, path: &Path, reason: &str) {
        self.warnings.push(format!("{} is left out: {reason}", path.display()));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::SystemTime;

    use tempfile::TempDir;

    use super::*;

    fn folder(files: &[(&str, &str)]) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn packed(folder: &TempDir) -> Packed {
        pack(folder.path(), &folder.path().join("data")).unwrap()
    }

    #[test]
    fn equal_content_makes_equal_bytes() {
        let (first, second) =
            (folder(&[("a.py", "1"), ("b/c", "2")]), folder(&[("b/c", "2"), ("a.py", "1")]));
        let file = File::open(second.path().join("a.py")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        file.set_permissions(fs::Permissions::from_mode(0o600)).unwrap();
        assert_eq!(packed(&first).content, packed(&second).content);
    }

    #[test]
    fn secrets_caches_and_ignored_files_stay_behind() {
        let left =
            [".env", "lib/.env.local", "__pycache__/a.pyc", "data/kubeconfig", "a.log", "venv/pyvenv.cfg"];
        let mut files = vec![(".gitignore", "*.log"), ("main.py", "")];
        files.extend(left.map(|name| (name, "")));
        let folder = folder(&files);
        assert_eq!(packed(&folder).outline.paths().collect::<Vec<_>>(), [".gitignore", "main.py"]);
        assert!(pack(folder.path(), folder.path()).is_err());
    }

    #[test]
    fn a_repository_s_rules_reach_into_its_folders_and_can_be_overruled() {
        let repository =
            folder(&[(".git/HEAD", ""), (".gitignore", "node_modules/"), ("f/node_modules/a.js", "")]);
        let function = repository.path().join("f");
        let outline = || pack(&function, Path::new("data")).unwrap().outline;
        assert!(outline().text("node_modules/a.js").is_none());
        fs::write(function.join(IGNORE_FILE), "!node_modules").unwrap();
        assert!(outline().text("node_modules/a.js").is_some());
    }

    #[test]
    fn only_links_within_the_folder_are_kept() {
        let (folder, elsewhere) = (folder(&[("lib/a.py", "")]), folder(&[("b.py", "")]));
        symlink(folder.path().join("lib/a.py"), folder.path().join("lib/inside")).unwrap();
        symlink(elsewhere.path().join("b.py"), folder.path().join("outside")).unwrap();
        let Packed { content, warnings, .. } = packed(&folder);
        let mut zip = zip::ZipArchive::new(Cursor::new(content)).unwrap();
        assert_eq!(io::read_to_string(zip.by_name("lib/inside").unwrap()).unwrap(), "./../lib/a.py");
        assert!(zip.by_name("outside").is_err() && warnings[0].starts_with("outside is left out"));
    }
}
