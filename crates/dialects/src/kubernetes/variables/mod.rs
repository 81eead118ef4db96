//! A container's `env` and `envFrom`.

mod resolve;

use hearth_model::ObjectRef;
pub(crate) use resolve::{Resolver, Variables};
use serde::{Deserialize, Serialize};

use super::containers::volume::{RESOURCE_SELECTOR, ResourceSelector};
use super::containers::{check_resource, check_variable_field};
use super::wording::invalid;
use super::{CONFIG_MAPS, SECRETS};
use crate::review::Review;
use crate::shape::Shape::{Any, Flag, List, Object, Text};
use crate::shape::{Shape, field, refused};

const NAME_PATH: &str = "metadata.name";
const NAMESPACE_PATH: &str = "metadata.namespace";
const OTHER_SOURCE: &str = "is not supported; use value, secretKeyRef, configMapKeyRef or fieldRef";

const KEY_SELECTOR: Shape = Object(&[field("name", Text), field("key", Text), field("optional", Flag)]);
const SELECTOR: Shape = Object(&[field("name", Text), field("optional", Flag)]);

pub(crate) const FIELD_SELECTOR: Shape = Object(&[field("apiVersion", Text), field("fieldPath", Text)]);

const VALUE_SOURCE: Shape = Object(&[
    field("secretKeyRef", KEY_SELECTOR),
    field("configMapKeyRef", KEY_SELECTOR),
    field("fieldRef", FIELD_SELECTOR),
    refused("resourceFieldRef", Any, OTHER_SOURCE),
    refused("fileKeyRef", Any, OTHER_SOURCE),
]);

pub(crate) const ENV: Shape =
    List(&Object(&[field("name", Text), field("value", Text), field("valueFrom", VALUE_SOURCE)]));

const POD_VALUE_SOURCE: Shape = Object(&[
    field("secretKeyRef", KEY_SELECTOR),
    field("configMapKeyRef", KEY_SELECTOR),
    field("fieldRef", FIELD_SELECTOR),
    field("resourceFieldRef", RESOURCE_SELECTOR),
    refused("fileKeyRef", Any, OTHER_SOURCE),
]);

/// For a container that runs its own image, and may ask more about its pod.
pub(crate) const POD_ENV: Shape =
    List(&Object(&[field("name", Text), field("value", Text), field("valueFrom", POD_VALUE_SOURCE)]));

pub(crate) const ENV_FROM: Shape =
    List(&Object(&[field("prefix", Text), field("secretRef", SELECTOR), field("configMapRef", SELECTOR)]));

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvVar {
    pub name: String,
    value: String,
    value_from: Option<ValueSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ValueSource {
    secret_key_ref: Option<KeySelector>,
    config_map_key_ref: Option<KeySelector>,
    field_ref: Option<FieldSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_field_ref: Option<ResourceSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct KeySelector {
    name: String,
    key: String,
    optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FieldSelector {
    pub field_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvFromSource {
    prefix: String,
    secret_ref: Option<Selector>,
    config_map_ref: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Selector {
    name: String,
    optional: bool,
}

impl EnvVar {
    /// `value` may refer to earlier variables.
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned(), value_from: None }
    }

    /// `value` is taken as it is, with no reference to another variable.
    pub fn literal(name: &str, value: &str) -> Self {
        Self::new(name, &value.replace('$', "$$"))
    }

    fn key_selector(&self) -> Option<(&'static str, &KeySelector)> {
        let source = self.value_from.as_ref()?;
        either(&source.secret_key_ref, &source.config_map_key_ref)
    }

    pub fn resource_selector(&self) -> Option<&ResourceSelector> {
        self.value_from.as_ref()?.resource_field_ref.as_ref()
    }

    pub fn field_path(&self) -> Option<&str> {
        Some(&self.value_from.as_ref()?.field_ref.as_ref()?.field_path)
    }

    /// Whether its value differs from pod to pod, as those of `others` do.
    pub fn is_about_pod(&self, others: &[String]) -> bool {
        self.field_path().is_some()
            || self.resource_selector().is_some()
            || others.iter().any(|other| self.value.contains(&format!("$({other})")))
    }

    fn check(&self, path: &str, check_field: FieldCheck, review: &mut Review) {
        if self.name.is_empty() || self.name.contains(['=', '\0']) {
            review.refuse(format_args!("{path}.name"), "must be a variable's name, without \"=\"");
        }
        if self.value.contains('\0') {
            review.refuse(format_args!("{path}.value"), "must not contain a NUL character");
        }
        let Some(source) = &self.value_from else { return };
        let path = format_args!("{path}.valueFrom");
        let sources = [
            source.secret_key_ref.is_some(),
            source.config_map_key_ref.is_some(),
            source.field_ref.is_some(),
            source.resource_field_ref.is_some(),
        ];
        if !self.value.is_empty() {
            review.refuse(path, "cannot be combined with value; remove one of them");
        } else if sources.into_iter().filter(|is_set| *is_set).count() != 1 {
            review.refuse(path, "needs exactly one of secretKeyRef, configMapKeyRef and fieldRef");
        } else if self.key_selector().is_some_and(|(_, key)| key.name.is_empty() || key.key.is_empty()) {
            review.refuse(path, "needs both a name and a key");
        } else if let Some(Err(why)) = self.field_path().map(check_field) {
            review.refuse(format_args!("{path}.fieldRef.fieldPath"), why);
        } else if let Some(ResourceSelector { resource, .. }) = self.resource_selector()
            && let Err(advice) = check_resource(resource)
        {
            review.refuse(format_args!("{path}.resourceFieldRef.resource"), invalid(resource, advice));
        }
    }
}

impl EnvFromSource {
    /// Every key of a Secret or a ConfigMap.
    pub fn all_of(config: &ObjectRef) -> Self {
        let selector = Some(Selector { name: config.name.to_string(), optional: false });
        match &*config.resource {
            SECRETS => Self { secret_ref: selector, ..Self::default() },
            _ => Self { config_map_ref: selector, ..Self::default() },
        }
    }

    fn selector(&self) -> Option<(&'static str, &Selector)> {
        either(&self.secret_ref, &self.config_map_ref)
    }

    fn check(&self, path: &str, review: &mut Review) {
        let has_both = self.secret_ref.is_some() && self.config_map_ref.is_some();
        if has_both || self.selector().is_none_or(|(_, selector)| selector.name.is_empty()) {
            review.refuse(path, "needs exactly one of secretRef and configMapRef, with a name");
        }
        if self.prefix.contains(['=', '\0']) {
            review.refuse(format_args!("{path}.prefix"), "must not contain \"=\"");
        }
    }
}

fn either<'a, T>(secret: &'a Option<T>, config_map: &'a Option<T>) -> Option<(&'static str, &'a T)> {
    let secret = secret.as_ref().map(|selector| (SECRETS, selector));
    secret.or(config_map.as_ref().map(|selector| (CONFIG_MAPS, selector)))
}

/// `path` is the object that holds both lists.
pub(crate) fn check(env: &[EnvVar], env_from: &[EnvFromSource], path: &str, review: &mut Review) {
    let check_field = |field: &str| match field {
        NAME_PATH | NAMESPACE_PATH => Ok(()),
        _ => Err(format!("must be {NAME_PATH} or {NAMESPACE_PATH}")),
    };
    check_with(env, env_from, path, check_field, review);
}

/// The same for [`POD_ENV`].
pub(crate) fn check_in_pod(env: &[EnvVar], env_from: &[EnvFromSource], path: &str, review: &mut Review) {
    let check_field = |field: &str| check_variable_field(field).map_err(|advice| invalid(field, advice));
    check_with(env, env_from, path, check_field, review);
}

type FieldCheck = fn(&str) -> Result<(), String>;

fn check_with(
    env: &[EnvVar],
    env_from: &[EnvFromSource],
    path: &str,
    check_field: FieldCheck,
    review: &mut Review,
) {
    for (index, variable) in env.iter().enumerate() {
        variable.check(&format!("{path}.env[{index}]"), check_field, review);
    }
    for (index, source) in env_from.iter().enumerate() {
        source.check(&format!("{path}.envFrom[{index}]"), review);
    }
}

/// The Secrets and ConfigMaps that the variables are read from.
pub(crate) fn references(env: &[EnvVar], env_from: &[EnvFromSource], namespace: &str) -> Vec<ObjectRef> {
    let keys = env.iter().filter_map(EnvVar::key_selector).map(|(resource, key)| (resource, &key.name));
    let wholes =
        env_from.iter().filter_map(EnvFromSource::selector).map(|(resource, all)| (resource, &all.name));
    keys.chain(wholes).map(|(resource, name)| ObjectRef::new(resource, namespace, name)).collect()
}

/// Removes those that only the kubelet can work out, and adds their names to `unknown`.
pub(crate) fn leave_to_kubelet(env: &mut Vec<EnvVar>, unknown: &mut Vec<String>) {
    env.retain(|variable| {
        let is_unknown = variable.is_about_pod(unknown);
        unknown.extend(is_unknown.then(|| variable.name.clone()));
        !is_unknown
    });
}
