//! Reads and judges manifests. Nothing here needs a server.

mod document;
mod files;
mod identity;

use std::collections::HashMap;
use std::path::PathBuf;

use hearth_model::FieldIssue;
use serde_json::Value;

use document::Node;
pub use files::{has_manifest_extension, is_manifests};

use crate::object::{DEFAULT_NAMESPACE, Key, NAMESPACE, rank};
use crate::{Error, Problem, Result};

/// Objects that passed every check that needs no server, each after those that it may refer to.
#[derive(Debug)]
pub struct Manifests {
    pub(crate) objects: Vec<Manifest>,
    pub(crate) warnings: Vec<Problem>,
}

#[derive(Debug)]
pub(crate) struct Manifest {
    pub key: Key,
    /// Without what a server adds, and with its namespace filled in.
    pub object: Value,
    file: String,
    node: Node,
}

impl Manifests {
    /// Blocks. Objects that name no namespace get `namespace`. The error lists every problem.
    pub fn load(paths: &[PathBuf], namespace: &str, data_dir: &std::path::Path) -> Result<Self> {
        let mut reader = Reader::new(namespace);
        for path in paths {
            for file in files::find(path, data_dir)? {
                let label = files::label(&file);
                match files::read(&file) {
                    Ok(text) => reader.add_file(&label, &text),
                    Err(error) => {
                        reader.problems.push(Problem {
                            file: label,
                            line: None,
                            message: format!("cannot read it: {error}"),
                        });
                    }
                }
            }
        }
        reader.finish()
    }
}

impl Manifest {
    /// With an empty `field`, about the whole object.
    pub fn problem(&self, field: &str, message: &str) -> Problem {
        let separator = if field.is_empty() { "" } else { ": " };
        let message = format!("{}: {field}{separator}{message}", self.key);
        Problem { file: self.file.clone(), line: self.node.line_of(field), message }
    }

    /// For a text that may start with a field's path, as a server's warnings do.
    pub fn remark(&self, text: &str) -> Problem {
        let (field, message) =
            text.split_once(": ").filter(|(field, _)| !field.contains(' ')).unwrap_or(("", text));
        self.problem(field, message)
    }
}

struct Reader<'a> {
    namespace: &'a str,
    objects: Vec<Manifest>,
    places: HashMap<Key, usize>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl<'a> Reader<'a> {
    fn new(namespace: &'a str) -> Self {
        Self {
            namespace,
            objects: Vec::new(),
            places: HashMap::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn add_file(&mut self, file: &str, text: &str) {
        match document::parse(file, text) {
            Ok(documents) => documents.iter().for_each(|node| self.add_document(file, node)),
            Err(problem) => self.problems.push(problem),
        }
    }

    fn add_document(&mut self, file: &str, node: &Node) {
        if let Some(items) = node.list_items() {
            return items.iter().for_each(|item| self.add_document(file, item));
        }
        match identity::identify(node.to_json(), self.namespace) {
            Ok((key, object)) => {
                self.add_object(Manifest { key, object, file: file.to_owned(), node: node.clone() })
            }
            Err(issue) => {
                let line = node.line_of(&issue.field);
                let message = if issue.field.is_empty() { issue.message } else { issue.to_string() };
                self.problems.push(Problem { file: file.to_owned(), line, message });
            }
        }
    }

    fn add_object(&mut self, mut manifest: Manifest) {
        let languages = hearth_runtimes::languages();
        let findings = hearth_dialects::admit(&manifest.key.kind, &mut manifest.object, None, &languages);
        let place = |issue: &FieldIssue| manifest.problem(&issue.field, &issue.message);
        self.problems.extend(findings.unknown_fields.iter().chain(&findings.errors).map(place));
        let is_elsewhere = manifest.key.kind != NAMESPACE && manifest.key.namespace != self.namespace;
        if is_elsewhere && self.namespace != DEFAULT_NAMESPACE {
            let message = format!("counts, and not -n {}", self.namespace);
            self.warnings.push(manifest.problem("metadata.namespace", &message));
        }
        match self.places.get(&manifest.key).and_then(|index| self.objects.get(*index)) {
            Some(first) if first.object == manifest.object => {}
            Some(first) => {
                let line = first.node.line.map(|line| format!(":{line}")).unwrap_or_default();
                let message = format!("is defined differently at {}{line}; keep one of the two", first.file);
                self.problems.push(manifest.problem("", &message));
            }
            None => {
                self.places.insert(manifest.key.clone(), self.objects.len());
                self.objects.push(manifest);
            }
        }
    }

    fn finish(mut self) -> Result<Manifests> {
        if !self.problems.is_empty() {
            return Err(Error::Manifests(self.problems));
        }
        if self.objects.is_empty() {
            return Err(Error::input("there is nothing to apply", "the input holds only empty documents"));
        }
        self.objects.sort_by_cached_key(|manifest| rank(manifest.key.kind));
        Ok(Manifests { objects: self.objects, warnings: self.warnings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
    const TRIGGER: &str = "apiVersion: fission.io/v1\nkind: HTTPTrigger\nmetadata: {name: t}\nspec:\n  \
                           functionref: {name: f}\n  relativeurl: /t\n  methods:\n  - GET\n";

    fn read(files: &[&str]) -> Result<Manifests> {
        let mut reader = Reader::new("default");
        files.iter().zip(["a.yaml", "b.yaml"]).for_each(|(text, name)| reader.add_file(name, text));
        reader.finish()
    }

    fn problems(files: &[&str]) -> Vec<String> {
        read(files).unwrap_err().to_string().lines().skip(1).map(str::to_owned).collect()
    }

    #[test]
    fn lists_are_opened_and_objects_come_in_dependency_order() {
        let list =
            "kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s, uid: u}, status: {}}";
        let manifests = read(&[&format!("{TRIGGER}---\n{list}"), SECRET]).unwrap();
        let keys: Vec<_> = manifests.objects.iter().map(|manifest| manifest.key.to_string()).collect();
        assert_eq!(keys, ["Secret s", "HTTPTrigger t"]);
    }

    #[test]
    fn every_problem_is_named_with_file_line_and_field() {
        let problems = problems(&[&format!("{SECRET}---\n{TRIGGER}  - FETCH\n  prefx: /\n"), "a: ["]);
        assert_eq!(
            problems[0],
            "a.yaml:14: HTTPTrigger t: spec.prefx: unknown field; did you mean \"prefix\"?"
        );
        assert!(
            problems[1].starts_with("a.yaml:13: HTTPTrigger t: spec.methods[1]: must be"),
            "{problems:?}"
        );
        assert!(problems[2].starts_with("b.yaml:1: invalid YAML"), "{problems:?}");
    }

    #[test]
    fn two_different_definitions_of_one_object_are_refused() {
        let problems = problems(&[SECRET, &format!("{SECRET}stringData: {{a: b}}")]);
        assert_eq!(problems, ["b.yaml:1: Secret s: is defined differently at a.yaml:1; keep one of the two"]);
    }
}
