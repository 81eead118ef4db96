//! Where an archive's entries may go and its links may lead.

use std::path::{Component, Path, PathBuf};

use crate::Refusal;

const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 2048;
const MAX_DEPTH: usize = 128;

/// An entry's path below the archive's folder, or `None` if it is to be left out.
pub fn entry_path(name: &str) -> Result<Option<PathBuf>, Refusal> {
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let has_drive =
        matches!(name.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if name.starts_with(['/', '\\']) || has_drive || parts.contains(&"..") {
        return Err(Refusal::EscapingPath(name.to_owned()));
    }
    if name.len() > MAX_PATH_BYTES
        || name.contains('\0')
        || parts.len() > MAX_DEPTH
        || parts.iter().any(|part| part.len() > MAX_NAME_BYTES)
    {
        return Err(Refusal::InvalidName(name.chars().take(MAX_NAME_BYTES).collect()));
    }
    let is_left_out = matches!(parts[..], [] | ["__MACOSX", ..] | [.., ".DS_Store"]);
    Ok((!is_left_out).then(|| parts.iter().collect()))
}

/// A target may climb only at its start, through the link's own parents, which are real folders. A
/// later `..` could follow another link, and then the text would not tell where it leads.
pub fn check_link(link: &Path, target: &str) -> Result<(), Refusal> {
    let mut parts = Path::new(target).components().filter(|part| *part != Component::CurDir).peekable();
    let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    let is_path = !target.is_empty() && target.len() <= MAX_PATH_BYTES && !target.contains('\0');
    if is_path && climbs < link.components().count() && parts.all(|part| matches!(part, Component::Normal(_)))
    {
        return Ok(());
    }
    Err(Refusal::EscapingLink { entry: link.display().to_string(), target: target.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_any_system_become_relative_paths() {
        assert_eq!(entry_path(r"lib\util.py"), Ok(Some("lib/util.py".into())));
        assert_eq!(entry_path("./a//b/"), Ok(Some("a/b".into())));
        assert_eq!(entry_path("./"), Ok(None));
        assert_eq!(entry_path("__MACOSX/._main.py"), Ok(None));
        assert_eq!(entry_path("a/.DS_Store"), Ok(None));
    }

    #[test]
    fn a_name_outside_the_folder_is_refused() {
        for name in ["../a", "a/../../b", "/a", r"\a", r"..\a", r"C:\a"] {
            assert_eq!(entry_path(name), Err(Refusal::EscapingPath(name.to_owned())));
        }
        assert!(matches!(entry_path(&"a/".repeat(200)), Err(Refusal::InvalidName(_))));
    }

    #[test]
    fn a_link_stays_inside() {
        for target in ["../tool/cli.js", "./b", "../..", "."] {
            assert_eq!(check_link(Path::new("node_modules/.bin/tool"), target), Ok(()), "{target}");
        }
        for target in ["../../../a", "/a", "other-link/..", ""] {
            assert!(check_link(Path::new("node_modules/.bin/tool"), target).is_err(), "{target}");
        }
    }
}
