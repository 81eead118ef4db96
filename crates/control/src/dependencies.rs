use std::collections::{HashMap, HashSet};

use hearth_model::ObjectRef;

/// Who must be looked at again when an object changes, appears or goes.
#[derive(Default)]
pub struct Dependencies {
    needs: HashMap<ObjectRef, Vec<ObjectRef>>,
    dependants: HashMap<ObjectRef, HashSet<ObjectRef>>,
}

impl Dependencies {
    /// Replaces what `object` depends on.
    pub fn set(&mut self, object: &ObjectRef, needs: Vec<ObjectRef>) {
        for former in self.needs.remove(object).unwrap_or_default() {
            if let Some(dependants) = self.dependants.get_mut(&former) {
                dependants.remove(object);
                if dependants.is_empty() {
                    self.dependants.remove(&former);
                }
            }
        }
        for need in &needs {
            self.dependants.entry(need.clone()).or_default().insert(object.clone());
        }
        if !needs.is_empty() {
            self.needs.insert(object.clone(), needs);
        }
    }

    /// Like `set`. Returns what `object` was the last to depend on.
    pub fn replace(&mut self, object: &ObjectRef, needs: Vec<ObjectRef>) -> Vec<ObjectRef> {
        let mut former = self.needs(object).to_vec();
        self.set(object, needs);
        former.retain(|need| !self.dependants.contains_key(need));
        former
    }

    /// All that anything depends on.
    pub fn needed(&self) -> impl Iterator<Item = &ObjectRef> {
        self.dependants.keys()
    }

    pub fn needs(&self, object: &ObjectRef) -> &[ObjectRef] {
        self.needs.get(object).map_or(&[], Vec::as_slice)
    }

    pub fn dependants(&self, object: &ObjectRef) -> impl Iterator<Item = &ObjectRef> {
        self.dependants.get(object).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_that_is_dropped_leaves_nothing_behind() {
        let [user, old, new] = ["user", "old", "new"].map(|name| ObjectRef::new("things", "default", name));
        let mut index = Dependencies::default();
        index.set(&user, vec![old.clone(), old.clone()]);
        assert_eq!(index.replace(&user, vec![new.clone(), old.clone()]), []);
        assert_eq!(index.replace(&user, vec![new.clone()]), std::slice::from_ref(&old));
        assert_eq!(index.dependants(&old).count(), 0);
        assert_eq!(index.dependants(&new).collect::<Vec<_>>(), [&user]);
        index.set(&user, Vec::new());
        assert!(index.needs.is_empty() && index.dependants.is_empty());
    }
}
