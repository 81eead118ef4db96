//! Finds manifest files and turns them into text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;

use crate::spec_folder::{self, CONFIG_FILE};
use crate::{Problem, serverless};

const STANDARD_INPUT: &str = "-";
const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether a path is one to apply, as opposed to code to deploy.
pub fn is_manifests(path: &Path, data_dir: &Path) -> bool {
    if path.is_dir() {
        return spec_folder::locate(path).is_some()
            || serverless::locate(path).is_some()
            || (!crate::source::holds_code(path) && find(path, data_dir).is_ok());
    }
    path == Path::new(STANDARD_INPUT) || has_manifest_extension(path)
}

/// A file is taken unless it is code. A folder gives its manifests in order, a project its specs, and a
/// service its serverless.yml.
pub fn find(path: &Path, data_dir: &Path) -> Result<Vec<PathBuf>, Problem> {
    let extension = path.extension().unwrap_or_default();
    if path.is_file() && (crate::source::is_code_file(path) || extension.eq_ignore_ascii_case("zip")) {
        return Err(Problem::in_file(
            &label(path),
            None,
            "is code, not a manifest; use `hearth deploy`".into(),
        ));
    }
    if !path.is_dir() || path == Path::new(STANDARD_INPUT) {
        return Ok(vec![path.to_owned()]);
    }
    let specs = spec_folder::locate(path);
    let may_hold_services = specs.is_none();
    let folder = specs.unwrap_or_else(|| path.to_owned());
    let problem = |message| Problem::in_file(&label(&folder), None, message);
    let data_dir = data_dir.canonicalize().ok();
    let walk = WalkBuilder::new(&folder)
        .standard_filters(false)
        .parents(true)
        .add_custom_ignore_filename(spec_folder::IGNORE_FILE)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            let is_data_dir = || data_dir.is_some() && entry.path().canonicalize().ok() == data_dir;
            !is_passed_over(entry.path()) && !is_data_dir()
        })
        .build();
    let (mut files, mut service_folder) = (Vec::new(), None);
    for entry in walk {
        let file = entry.map_err(|error| problem(format!("cannot read it: {error}")))?.into_path();
        if service_folder.as_ref().is_some_and(|folder| file.starts_with(folder)) {
            continue;
        }
        let found = if file.is_dir() {
            let service = may_hold_services.then(|| serverless::locate(&file)).flatten();
            service.inspect(|_| service_folder = Some(file))
        } else {
            Some(file).filter(|file| has_manifest_extension(file))
        };
        files.extend(found.map(|file| file.strip_prefix(".").map_or_else(|_| file.clone(), Path::to_owned)));
    }
    if files.is_empty() {
        return Err(problem(
            "has no .yaml, .yml or .json files; for source code, use `hearth deploy`".into(),
        ));
    }
    Ok(files)
}

/// Fission reads a spec folder's hidden files, so `--prune` must not take their objects for removed.
fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_litter = name.starts_with("._") || name.starts_with(".#");
    let in_spec_folder = || clean(path).ancestors().skip(1).any(|folder| folder.join(CONFIG_FILE).is_file());
    matches!(&*name, "node_modules" | ".git") || is_litter || (name.starts_with('.') && !in_spec_folder())
}

/// Absolute, and without `.` and `..`. Like Go, it does not look at links.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => _ = cleaned.pop(),
            component => cleaned.push(component),
        }
    }
    cleaned
}

/// `None` for standard input, and for a pipe such as the shell's `<(...)`.
pub fn folder_of(file: &Path) -> Option<PathBuf> {
    clean(file).parent().filter(|_| file != Path::new(STANDARD_INPUT) && file.is_file()).map(Path::to_owned)
}

/// What to call a file in messages.
pub fn label(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> io::Result<String> {
    let input: Box<dyn Read> =
        if path == Path::new(STANDARD_INPUT) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB, which is the limit; split it up",
            MAX_FILE_BYTES >> 20
        )));
    }
    to_text(bytes)
}

pub fn to_text(bytes: Vec<u8>) -> io::Result<String> {
    decode(bytes).ok_or_else(|| io::Error::other("it is not text in UTF-8 or UTF-16; save it as UTF-8"))
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).ok()?,
    };
    // Files that were joined with `cat` have a byte-order mark at the start of each part.
    Some(text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let (marked, plain) = ("\u{feff}a: é\n---\n\u{feff}b: 1", "a: é\n---\nb: 1");
        let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.into(), little(marked), little(plain), big] {
            assert_eq!(decode(bytes).as_deref(), Some(plain));
        }
        assert_eq!(decode(b"a: \xe9".into()), None);
    }

    #[test]
    fn a_folder_gives_its_manifests_unless_it_is_code() {
        let folder = tempfile::tempdir().unwrap();
        let (root, data_dir) = (folder.path(), folder.path().join("data"));
        for name in ["b/c.YML", "a.json", "notes.txt", ".github/ci.yaml", "data/endpoints.json"] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), "").unwrap();
        }
        assert_eq!(find(root, &data_dir).unwrap(), [root.join("a.json"), root.join("b/c.YML")]);
        assert!(is_manifests(root, &data_dir));
        fs::write(root.join("main.py"), "").unwrap();
        assert!(!is_manifests(root, &data_dir));
    }
}
