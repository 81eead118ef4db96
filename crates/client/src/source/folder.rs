//! Packs a folder into a zip whose bytes depend only on names, contents and execute bits.

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hearth_model::Language;
use ignore::{DirEntry, WalkBuilder};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::archive::{self, Contents, Zip};
use super::input::{Input, Opened};
use super::languages::is_dependency_file;
use super::{Outline, check_size};
use crate::{Error, Result};

/// Has the syntax of `.gitignore`, and overrules it.
pub const IGNORE_FILE: &str = ".hearthignore";

/// What a folder holds that could be deployed, in order.
pub struct Listing {
    folder: PathBuf,
    entries: Vec<Entry>,
}

struct Entry {
    name: String,
    options: SimpleFileOptions,
    kind: Kind,
}

enum Kind {
    File { bytes: u64 },
    Folder,
    Link { target: String },
}

impl Listing {
    pub fn open(folder: &Path, data_dir: &Path) -> Result<Opened> {
        let root = folder.canonicalize().map_err(Error::reading(folder))?;
        let data_dir = data_dir.canonicalize().unwrap_or_else(|_| data_dir.to_owned());
        if root == data_dir {
            return Err(Error::input(
                format!("{} is hearth's data folder, which holds its credentials", folder.display()),
                "keep the function in a folder of its own",
            ));
        }
        let mut lister =
            Lister { root: &root, entries: Vec::new(), outline: Outline::default(), warnings: Vec::new() };
        for entry in walk(&root, data_dir) {
            let entry = entry.map_err(io::Error::other).map_err(Error::reading(folder))?;
            lister.add(&entry).map_err(Error::reading(entry.path()))?;
        }
        let Lister { entries, outline, mut warnings, .. } = lister;
        if root.join(".env").is_file() {
            warnings.push(".env is left out, since it may hold secrets; set variables with --env".into());
        }
        Ok(Opened { input: Input::Folder(Self { folder: folder.to_owned(), entries }), outline, warnings })
    }

    /// Without what the language's tools have built in it.
    pub fn zip(&self, language: &Language) -> Result<Vec<u8>> {
        let left_out = self.build_output(language);
        let is_kept = |entry: &&Entry| !left_out.iter().any(|it| Path::new(&entry.name).starts_with(it));
        let mut contents = Contents::default();
        for entry in self.entries.iter().filter(is_kept) {
            contents.add(if let Kind::File { bytes } = entry.kind { bytes } else { 0 }).map_err(
                |excess| {
                    Error::input(
                        format!("with {}, {excess}", self.folder.join(&entry.name).display()),
                        format!("list what the function does not need in {IGNORE_FILE}"),
                    )
                },
            )?;
        }
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for entry in self.entries.iter().filter(is_kept) {
            let path = self.folder.join(&entry.name);
            entry.write(&path, &mut zip).map_err(Error::reading(&path))?;
            check_size(&self.folder, archive::size(&zip))?;
        }
        let content = zip.finish().map_err(Error::reading(&self.folder))?.into_inner();
        check_size(&self.folder, content.len() as u64)?;
        Ok(content)
    }

    /// Elsewhere, a folder with such a name may well be a package.
    fn build_output(&self, language: &Language) -> Vec<PathBuf> {
        let files = self.entries.iter().filter_map(|entry| entry.name.rsplit_once('/'));
        let projects = files.filter(|(_, name)| is_dependency_file(name, language)).map(|(folder, _)| folder);
        let names = &hearth_runtimes::handlers(language.name).build_output;
        projects
            .chain([""])
            .flat_map(|project| names.iter().map(move |name| Path::new(project).join(name)))
            .collect()
    }
}

impl Entry {
    fn write(&self, path: &Path, zip: &mut Zip) -> io::Result<()> {
        match &self.kind {
            Kind::Folder => zip.add_directory(&self.name, self.options)?,
            Kind::Link { target } => zip.add_symlink(&self.name, target, self.options)?,
            Kind::File { .. } => {
                zip.start_file(&self.name, self.options)?;
                archive::copy_until_full(path, zip)?;
            }
        }
        Ok(())
    }
}

/// Of all that the file system knows of an entry, a zip gets only a file's execute bit.
pub fn entry_options(metadata: &fs::Metadata) -> SimpleFileOptions {
    let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT);
    let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    if metadata.is_file() { options.unix_permissions(mode) } else { options }
}

pub fn walk(root: &Path, data_dir: PathBuf) -> ignore::Walk {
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
                && !is_editors(entry.path())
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

/// Whether it is a swap, lock or backup file, or one that an editor makes for a moment as it saves.
pub fn is_editors(path: &Path) -> bool {
    const STARTS: [&str; 2] = [".#", ".goutputstream-"];
    const ENDS: [&str; 5] = ["~", "___jb_tmp___", "___jb_old___", ".crswap", ".kate-swp"];
    /// Vim tries whether it may create a file.
    const PROBE: &str = "4913";
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_swap = name.starts_with('.') && [".swp", ".swo", ".swx"].iter().any(|it| name.ends_with(it));
    let is_probe = name == PROBE && !path.metadata().is_ok_and(|it| it.len() > 0);
    is_swap
        || is_probe
        || (name.starts_with('#') && name.ends_with('#'))
        || STARTS.iter().any(|it| name.starts_with(it))
        || ENDS.iter().any(|it| name.ends_with(it))
}

struct Lister<'a> {
    root: &'a Path,
    entries: Vec<Entry>,
    outline: Outline,
    warnings: Vec<String>,
}

impl Lister<'_> {
    fn add(&mut self, entry: &DirEntry) -> io::Result<()> {
        let relative = entry.path().strip_prefix(self.root).map_err(io::Error::other)?;
        let metadata = fs::symlink_metadata(entry.path())?;
        let listed =
            |name: &str, kind| Entry { name: name.to_owned(), options: entry_options(&metadata), kind };
        match relative.to_str().filter(|name| !name.contains('\\')) {
            Some("") => {}
            None => self.leave_out(relative, "a zip cannot hold its name"),
            Some(name) if metadata.is_dir() => self.entries.push(listed(name, Kind::Folder)),
            Some(name) if metadata.is_symlink() => match self.link_target(entry) {
                Some(target) => {
                    self.entries.push(listed(name, Kind::Link { target }));
                    self.outline.add(name, &[]);
                }
                None => {
                    self.leave_out(relative, "it links to nothing inside the folder; copy its target there")
                }
            },
            Some(name) if metadata.is_file() => {
                self.entries.push(listed(name, Kind::File { bytes: metadata.len() }));
                self.outline.read(name, metadata.len(), File::open(entry.path())?)?;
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

    struct Packed {
        content: Vec<u8>,
        outline: Outline,
        warnings: Vec<String>,
    }

    fn pack(folder: &Path, data_dir: &Path) -> Result<Packed> {
        let Opened { input, outline, warnings } = Listing::open(folder, data_dir)?;
        let Input::Folder(listing) = input else { unreachable!() };
        Ok(Packed { content: listing.zip(&crate::language_named("python")?)?, outline, warnings })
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
