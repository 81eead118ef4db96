//! An object in the making, which remembers the key that each of its fields came from.

use hearth_dialects::kubeless::CREATED_BY;
use hearth_model::KindInfo;
use serde_json::{Value, json};

use super::setting::Setting;
use crate::manifest::origin::Source;
use crate::object::Key;
use crate::spec_folder::Upload;

pub struct Draft {
    pub key: Key,
    pub object: Value,
    pub sources: Vec<Source>,
    pub upload: Option<Upload>,
}

/// One entry of `functions`, and what surrounds it.
pub struct Entry<'a> {
    pub name: &'a str,
    pub own: Setting<'a>,
    pub provider: Setting<'a>,
    pub default_namespace: &'a str,
}

impl<'a> Entry<'a> {
    /// The function's own, or else the provider's.
    pub fn inherited(&self, name: &str) -> Setting<'a> {
        self.own.get(name).or(self.provider.get(name))
    }

    /// `whole` is the key that the object as a whole comes from.
    pub fn draft(&self, kind: KindInfo, name: &str, whole: &Setting) -> Draft {
        let (namespace, labels) = (self.inherited("namespace"), self.own.get("labels"));
        let key = Key::new(kind, namespace.text().as_deref().unwrap_or(self.default_namespace), name);
        let sources = vec![Source::new("", &whole.path), Source::new("metadata.name", &self.own.path)];
        let mut draft = Draft { object: key.blank(), key, sources, upload: None };
        draft.trace("metadata.namespace", &namespace);
        draft.copy("metadata.labels", &labels, labels.texts());
        draft.object["metadata"]["labels"][CREATED_BY.0] = json!(CREATED_BY.1);
        draft
    }
}

impl Draft {
    /// Sets a field such as `spec.ports[0].port`, and makes what lies on the way to it.
    pub fn put(&mut self, field: &str, value: impl Into<Value>) {
        *field.split('.').fold(&mut self.object, step) = value.into();
    }

    /// What is said about `field` is then said about `from`.
    pub fn trace(&mut self, field: &str, from: &Setting) {
        self.sources.push(Source::new(field, &from.path));
    }

    pub fn set(&mut self, field: &str, from: &Setting, value: impl Into<Value>) {
        self.put(field, value);
        self.trace(field, from);
    }

    /// For a value that has the same fields in the file as in the object.
    pub fn copy(&mut self, field: &str, from: &Setting, value: impl Into<Value>) {
        self.put(field, value);
        self.sources.push(Source { is_copy: true, ..Source::new(field, &from.path) });
    }
}

/// An index past the end of a list adds an item.
fn step<'a>(value: &'a mut Value, segment: &str) -> &'a mut Value {
    let Some((name, index)) = segment.split_once('[') else { return &mut value[segment] };
    let (list, index) = (&mut value[name], index.trim_end_matches(']').parse::<usize>().unwrap_or_default());
    let mut items = list.as_array_mut().map(std::mem::take).unwrap_or_default();
    items.resize(items.len().max(index + 1), Value::Null);
    *list = items.into();
    &mut list[index]
}
