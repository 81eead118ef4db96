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
        index.set(&user, vec![new.clone()]);
        assert_eq!(index.dependants(&old).count(), 0);
        assert_eq!(index.dependants(&new).collect::<Vec<_>>(), [&user]);
        index.set(&user, Vec::new());
        assert!(index.needs.is_empty() && index.dependants.is_empty());
    }
}
