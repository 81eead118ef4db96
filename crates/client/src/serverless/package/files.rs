//! Finds the files that a service's rules choose.

use std::path::{Component, Path};

use walkdir::WalkDir;

use super::patterns::Rules;
use crate::source::{Entries, is_private};

#[derive(Default)]
pub struct Chosen {
    pub entries: Entries,
    pub warnings: Vec<String>,
}

/// Links are followed, and a file from outside `folder` loses the `../` of its name, as in the Framework.
pub fn choose(folder: &Path, rules: &Rules, data_dir: &Path) -> Result<Chosen, String> {
    let outside = rules.0.iter().filter(|rule| rule.includes && rule.leaves_folder()).map(|rule| &*rule.base);
    let data_dir = data_dir.canonicalize().ok();
    let mut chosen = Chosen::default();
    for top in
        [Path::new("")].into_iter().chain(outside).map(|base| folder.join(base)).filter(|it| it.exists())
    {
        let mut walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let path =
                entry.as_ref().map_or_else(|error| error.path().unwrap_or(folder), |it| it.path()).to_owned();
            let relative = path.strip_prefix(folder).unwrap_or(&path);
            let is_folder = path.is_dir();
            let is_wanted = if is_folder { rules.enter(relative) } else { rules.pack(relative) };
            let file_name = relative.file_name().unwrap_or_default().to_string_lossy();
            let is_data = || {
                path.canonicalize().is_ok_and(|it| data_dir.as_ref().is_some_and(|data| it.starts_with(data)))
            };
            let obstacle = match (&entry, zip_name(relative)) {
                _ if !is_wanted && path != folder => None,
                (Err(error), _) if error.loop_ancestor().is_some() || !path.exists() => {
                    Some("it is a link that leads nowhere, or in a circle")
                }
                (Err(error), _) => return Err(format!("cannot pack the service: {error}")),
                _ if is_data() => Some("it is hearth's data, which holds its credentials"),
                _ if path != folder && is_private(&path, is_folder) && !rules.ask_for(&file_name) => {
                    file_name
                        .starts_with(".env")
                        .then_some("it may hold secrets; to pack it, name it in package.patterns")
                }
                _ if is_folder => continue,
                _ if !path.is_file() => Some("it is not an ordinary file"),
                (_, None) => Some("a zip cannot hold its name"),
                (_, Some(name)) => match chosen.entries.insert(name.clone(), path.clone()) {
                    Some(rival) if rival != path => {
                        return Err(format!("two files would both be {name} in the archive; exclude one"));
                    }
                    _ => continue,
                },
            };
            chosen.warnings.extend(obstacle.map(|why| format!("{} is left out: {why}", relative.display())));
            if is_folder && entry.is_ok() {
                walk.skip_current_dir();
            }
        }
    }
    Ok(chosen)
}

fn zip_name(relative: &Path) -> Option<String> {
    let names = relative.components().filter(|it| matches!(it, Component::Normal(_)));
    let names: Option<Vec<_>> = names.map(|it| it.as_os_str().to_str()).collect();
    Some(names?.join("/")).filter(|name| !name.contains('\\'))
}
