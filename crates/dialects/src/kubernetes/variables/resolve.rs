//! Turns `env` and `envFrom` into values, by Kubernetes' rules.

use std::collections::BTreeMap;

use bytes::Bytes;
use hearth_model::{ObjectRef, Sensitive};

use super::{EnvFromSource, EnvVar, NAME_PATH};
use crate::kubernetes::{Config, Configs};
use crate::status::{Reason, Verdict};

/// Also stops references to other variables from growing a value without end.
const MAX_TOTAL_BYTES: usize = 512 << 10;

pub(crate) type Variables = BTreeMap<String, Sensitive<String>>;

/// Builds up one set of variables. A later definition replaces an earlier one.
pub(crate) struct Resolver<'a> {
    configs: &'a Configs,
    namespace: &'a str,
    /// Without one, variables that ask for it are left out.
    name: Option<&'a str>,
    variables: Variables,
    bytes: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(configs: &'a Configs, namespace: &'a str, name: Option<&'a str>) -> Self {
        Self { configs, namespace, name, variables: Variables::new(), bytes: 0 }
    }

    pub fn import(&mut self, source: &EnvFromSource) -> Result<(), Verdict> {
        let Some((resource, selector)) = source.selector() else { return Ok(()) };
        let name = ObjectRef::new(resource, self.namespace, &selector.name);
        let config = match Config::find(self.configs, &name) {
            Err(_) if selector.optional => return Ok(()),
            found => found?,
        };
        for (key, content) in &config.data {
            self.set(format!("{}{key}", source.prefix), text_of(&name, key, content)?)?;
        }
        Ok(())
    }

    pub fn define(&mut self, variable: &EnvVar) -> Result<(), Verdict> {
        let value = if let Some((resource, selector)) = variable.key_selector() {
            let name = ObjectRef::new(resource, self.namespace, &selector.name);
            let content = Config::find(self.configs, &name).and_then(|config| {
                config.data.get(&selector.key).ok_or_else(|| {
                    let message = format!("{} has no key {:?}", Config::title(&name), selector.key);
                    Verdict::new(Reason::ReferenceMissing, message)
                })
            });
            match content {
                Err(_) if selector.optional => None,
                found => Some(text_of(&name, &selector.key, found?)?),
            }
        } else {
            match variable.field_path() {
                Some(NAME_PATH) => self.name.map(str::to_owned),
                Some(_) => Some(self.namespace.to_owned()),
                None => Some(self.expand(&variable.value)),
            }
        };
        value.map_or(Ok(()), |value| self.set(variable.name.clone(), value))
    }

    pub fn finish(self) -> Variables {
        self.variables
    }

    fn set(&mut self, name: String, value: String) -> Result<(), Verdict> {
        self.bytes += name.len() + value.len();
        if self.bytes > MAX_TOTAL_BYTES {
            let message = format!(
                "the variables pass {} KiB at {name}; mount large values as files",
                MAX_TOTAL_BYTES >> 10
            );
            return Err(Verdict::new(Reason::InvalidSpec, message));
        }
        self.variables.insert(name, Sensitive(value));
        Ok(())
    }

    /// `$(NAME)` becomes an earlier variable's value, or stays if there is none. `$$` is one `$`.
    pub fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while expanded.len() <= MAX_TOTAL_BYTES
            && let Some((before, after)) = rest.split_once('$')
        {
            expanded.push_str(before);
            if let Some((name, after)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
                match self.variables.get(name) {
                    Some(value) => expanded.push_str(&value.0),
                    None => expanded.extend(["$(", name, ")"]),
                }
                rest = after;
            } else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        expanded + rest
    }
}

fn text_of(config: &ObjectRef, key: &str, content: &Sensitive<Bytes>) -> Result<String, Verdict> {
    let text = str::from_utf8(&content.0).ok().filter(|text| !text.contains('\0'));
    text.map(str::to_owned).ok_or_else(|| {
        let title = Config::title(config);
        let message =
            format!("key {key:?} of {title} is not text, so it cannot be a variable; mount it as a file");
        Verdict::new(Reason::ReferenceInvalid, message)
    })
}
