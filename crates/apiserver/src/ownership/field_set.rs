//! A set of paths, as a tree. In JSON it is Kubernetes' `FieldsV1`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::place::{describe_step, field_step};

/// The key by which a path that has members beneath it is a member too.
const ITSELF: &str = ".";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, FieldSet>")]
pub struct FieldSet {
    pub(super) member: bool,
    /// None of them is empty.
    children: BTreeMap<String, FieldSet>,
}

impl FieldSet {
    pub(super) fn of_itself(member: bool) -> Self {
        Self { member, children: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(super) fn child(&self, step: &str) -> Option<&Self> {
        self.children.get(step)
    }

    pub(super) fn adopt(&mut self, step: String, child: Self) {
        if !child.is_empty() {
            self.children.insert(step, child);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.member |= other.member;
        for (step, child) in &other.children {
            self.children.entry(step.clone()).or_default().add(child);
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        self.member &= !other.member;
        self.children.retain(|step, child| {
            other.child(step).inspect(|other| child.subtract(other));
            !child.is_empty()
        });
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut shared = Self::of_itself(self.member && other.member);
        for (step, child) in &self.children {
            if let Some(other) = other.child(step) {
                shared.adopt(step.clone(), child.intersection(other));
            }
        }
        shared
    }

    /// Nobody owns an object or its `metadata` as such: only what is in them.
    pub(super) fn without_frame(mut self) -> Self {
        self.member = false;
        if let Some((step, metadata)) = self.children.remove_entry(&field_step("metadata")) {
            self.adopt(step, Self { member: false, ..metadata });
        }
        self
    }

    /// Its members, such as `.spec.secrets[name="a"].mountPath`.
    pub(super) fn paths(&self) -> Vec<String> {
        let beneath = self.children.iter().flat_map(|(step, child)| {
            let step = describe_step(step);
            child.paths().into_iter().map(move |rest| format!("{step}{rest}"))
        });
        self.member.then(String::new).into_iter().chain(beneath).collect()
    }
}

impl From<BTreeMap<String, Self>> for FieldSet {
    fn from(mut children: BTreeMap<String, Self>) -> Self {
        Self { member: children.remove(ITSELF).is_some() || children.is_empty(), children }
    }
}

impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let leaf = Self::of_itself(true);
        let itself = (self.member && !self.children.is_empty()).then_some((ITSELF, &leaf));
        let children = self.children.iter().map(|(step, child)| (step.as_str(), child));
        serializer.collect_map(itself.into_iter().chain(children))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn set(fields: Value) -> FieldSet {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_path_and_those_beneath_it_are_separate_members() {
        let written = json!({"f:a": {".": {}, "f:b": {}, "v:1": {}}});
        let mut fields = set(written.clone());
        assert_eq!(json!(fields), written);
        assert_eq!(fields.paths(), [".a", ".a.b", ".a[=1]"]);
        assert_eq!(fields.intersection(&set(json!({"f:a": {}}))).paths(), [".a"]);
        fields.subtract(&set(json!({"f:a": {".": {}, "v:1": {}}})));
        assert_eq!(json!(fields), json!({"f:a": {"f:b": {}}}));
        fields.subtract(&set(written));
        assert!(fields.is_empty());
    }
}
