//! Which of the server's objects are a spec folder's, to replace and to prune.

use std::collections::{BTreeSet, HashSet};

use hearth_dialects::fission::spec_folder::{NAME_ANNOTATION, UID_ANNOTATION};
use serde_json::Value;

use crate::manifest::{Manifest, references};
use crate::object::{Key, NAMESPACE, annotation, kinds};
use crate::spec_folder::CONFIG_FILE;
use crate::{Error, Manifests, Problem, Progress, Result, Server};

/// A spec folder does not replace what it did not make.
pub fn trespass(manifest: &Manifest, live: &Value) -> Option<Problem> {
    let config = &manifest.spec_folder.as_ref().filter(|_| manifest.key.kind != NAMESPACE)?.config;
    let whose = match annotation(live, UID_ANNOTATION) {
        Some(uid) if uid == config.uid => return None,
        Some(uid) => format!(
            "belongs to the spec folder {:?} ({uid})",
            annotation(live, NAME_ANNOTATION).unwrap_or_default()
        ),
        None => "was not made from a spec folder".to_owned(),
    };
    Some(
        manifest
            .origin
            .error("", format!("exists already, and {whose}; rename it, or take it over with --adopt")),
    )
}

/// The objects that carry a spec folder's uid and are not in the input, each before those it refers to.
#[derive(Default)]
pub struct Stale {
    pub keys: Vec<Key>,
    /// The objects from elsewhere that refer to one of them, and to which.
    outside_users: Vec<(Key, Key)>,
    /// Namespaces that hold another copy of the folder, as `-n` makes.
    spared: BTreeSet<String>,
}

impl Stale {
    pub async fn find(server: &Server, manifests: &Manifests) -> Result<Self> {
        let uids = whole_folders(manifests)?;
        let wanted: HashSet<_> = manifests.objects.iter().map(|manifest| &manifest.key).collect();
        let mut stale = Self::default();
        for kind in kinds().filter(|kind| *kind != NAMESPACE) {
            for object in server.api.list(kind, None).await? {
                let key = Key::of(kind, &object);
                if wanted.contains(&key) {
                    continue;
                }
                if annotation(&object, UID_ANNOTATION).is_some_and(|uid| uids.contains(&uid)) {
                    stale.keys.push(key);
                } else {
                    let needs =
                        references(kind, &object).into_iter().filter(|it| stale.keys.contains(&it.to));
                    stale.outside_users.extend(needs.map(|it| (key.clone(), it.to)));
                }
            }
        }
        stale.spare_other_copies(&wanted);
        stale.keys.reverse();
        Ok(stale)
    }

    fn spare_other_copies(&mut self, wanted: &HashSet<&Key>) {
        let namespaces: HashSet<_> = wanted.iter().map(|key| key.namespace.as_str()).collect();
        let has_twin =
            |key: &Key| namespaces.iter().any(|it| wanted.contains(&Key::new(key.kind, it, &key.name)));
        let copies =
            self.keys.iter().filter(|key| !namespaces.contains(key.namespace.as_str()) && has_twin(key));
        self.spared = copies.map(|key| key.namespace.clone()).collect();
        self.keys.retain(|key| !self.spared.contains(&key.namespace));
        self.outside_users.retain(|(_, needed)| !self.spared.contains(&needed.namespace));
    }

    pub fn explain_spared(&self, progress: &dyn Progress) {
        for namespace in &self.spared {
            progress
                .warn(&format!("namespace {namespace} holds another copy of this spec folder, which stays"));
        }
    }

    /// Pruning must not break what is being applied.
    pub fn needed_by(&self, manifest: &Manifest) -> Vec<Problem> {
        let needs = references(manifest.key.kind, &manifest.object).into_iter();
        let message =
            |to| format!("{to} is no longer in the spec folder, so --prune would delete it; put it back");
        needs
            .filter(|it| self.keys.contains(&it.to))
            .map(|it| manifest.origin.error(&it.field, message(it.to)))
            .collect()
    }

    pub async fn delete(&self, server: &Server, progress: &dyn Progress) -> Result<()> {
        for key in &self.keys {
            if server.api.delete(key).await? {
                progress.note(&format!("{key} pruned"));
            }
        }
        for (user, needed) in &self.outside_users {
            progress.warn(&format!("{user} is not this spec folder's, and refers to the pruned {needed}"));
        }
        Ok(())
    }
}

/// Their uids. What a part of a folder lacks has not been removed from it.
fn whole_folders(manifests: &Manifests) -> Result<Vec<&str>> {
    let folders = &manifests.spec_folders;
    if folders.is_empty() {
        return Err(Error::input(
            "--prune needs a spec folder, and the input has no DeploymentConfig; nothing was applied",
            format!(
                "only the uid in a folder's {CONFIG_FILE} tells which objects are its own; add one, or leave out --prune"
            ),
        ));
    }
    if let Some(part) = folders.iter().find(|folder| !folder.is_whole) {
        return Err(Error::input(
            "--prune needs a whole spec folder, and the input is only a part of one; nothing was applied",
            part.path.as_ref().map_or("name the folder".into(), |path| format!("name {}", path.display())),
        ));
    }
    Ok(folders.iter().map(|folder| folder.config.uid.as_str()).collect())
}
