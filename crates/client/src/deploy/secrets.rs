//! The Secrets of `--secret`. Like variables, they last until a deployment leaves them out.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use hearth_model::Digest;
use http::StatusCode;
use serde_json::{Value, json};

use crate::object::{Key, SECRET, annotation, items, text};
use crate::secrets::{DEFAULT_KEY, SecretName, keys};
use crate::{Error, Progress, Result, Server};

/// The Secrets that `--secret` mounted, with commas between them.
pub const SECRETS_ANNOTATION: &str = "hearth/deployed-secrets";
const VOLUME_PREFIX: &str = "hearth-secret-";

/// `NAME` for files, or `VARIABLE=NAME[/KEY]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretUse {
    variable: Option<String>,
    secret: SecretName,
}

impl FromStr for SecretUse {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (variable, secret) = text.split_once('=').map_or((None, text), |(it, rest)| (Some(it), rest));
        let secret: SecretName = secret.parse()?;
        match variable {
            Some("") => Err("write it as NAME, or as VARIABLE=NAME[/KEY]"),
            None if secret.key.is_some() => Err("all keys are mounted; for one, write VARIABLE=NAME/KEY"),
            _ => Ok(Self { variable: variable.map(str::to_owned), secret }),
        }
    }
}

#[derive(Default)]
pub struct Secrets {
    pub mounts: Mounts,
    /// The `valueFrom` of each.
    pub variables: BTreeMap<String, Value>,
}

#[derive(Default)]
pub struct Mounts(BTreeSet<String>);

impl Secrets {
    /// Refuses what would not load, before anything is written. `literals` are those of `--env`.
    pub async fn find(
        server: &Server,
        namespace: &str,
        uses: &[SecretUse],
        literals: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut found = Self::default();
        for SecretUse { variable, secret } in uses {
            let key = Key::new(SECRET, namespace, &secret.name);
            let known = match server.api.get(&key).await {
                Ok(Some(object)) => Some(keys(&object)),
                Ok(None) => return Err(missing(&key, secret.key.as_deref(), format!("there is no {key}"))),
                // One may be allowed to use a Secret, and not to read it.
                Err(error) if error.has_status(StatusCode::FORBIDDEN) => None,
                Err(error) => return Err(error),
            };
            let Some(variable) = variable else {
                found.mounts.0.insert(key.name);
                continue;
            };
            let chosen = choose_key(&key, secret.key.as_deref(), known.as_deref())?;
            let source = json!({"secretKeyRef": {"name": key.name, "key": chosen}});
            if literals.contains_key(variable) || found.variables.insert(variable.clone(), source).is_some() {
                return Err(Error::input(
                    format!("variable {variable:?} is given twice"),
                    "leave one of them out",
                ));
            }
        }
        Ok(found)
    }
}

fn choose_key<'a>(secret: &Key, named: Option<&'a str>, known: Option<&'a [String]>) -> Result<&'a str> {
    let wanted = named.unwrap_or(DEFAULT_KEY);
    match known {
        Some([only]) if named.is_none() => Ok(only),
        Some(keys) if !keys.iter().any(|key| key == wanted) => Err(match named {
            None if !keys.is_empty() => Error::input(
                format!("{secret} has the keys {}", keys.join(", ")),
                format!("choose one with --secret VARIABLE={}/KEY", secret.name),
            ),
            _ => missing(secret, named, format!("{secret} has no key {wanted:?}")),
        }),
        _ => Ok(wanted),
    }
}

fn missing(secret: &Key, key: Option<&str>, message: String) -> Error {
    let name = key.map_or_else(|| secret.name.clone(), |key| format!("{}/{key}", secret.name));
    Error::input(
        message,
        format!("set it with `hearth secret set {}`", Key { name, ..secret.clone() }.arguments()),
    )
}

impl Mounts {
    pub fn annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| Vec::from_iter(self.0.iter().map(String::as_str)).join(","))
    }

    /// A Function's `secrets`: those that came from elsewhere, and then these.
    pub fn of_function(&self, live: &Value, namespace: &str) -> Option<Vec<Value>> {
        let is_own = |mount: &Value| {
            let name = text(mount, "/name");
            text(mount, "/mountPath").is_empty()
                && (self.0.contains(name) || deployed(live).any(|it| it == name))
        };
        self.merged(
            items(live, "/spec/secrets"),
            is_own,
            |name| json!({"name": name, "namespace": namespace}),
        )
    }

    pub fn volumes(&self, live: &[Value]) -> Option<Vec<Value>> {
        self.merged(
            live,
            is_own_volume,
            |name| json!({"name": volume_name(name), "secret": {"secretName": name}}),
        )
    }

    /// At the path that a function has them.
    pub fn volume_mounts(&self, live: &[Value], namespace: &str) -> Option<Vec<Value>> {
        let path = |name: &str| format!("/secrets/{namespace}/{name}");
        self.merged(
            live,
            is_own_volume,
            |name| json!({"name": volume_name(name), "mountPath": path(name), "readOnly": true}),
        )
    }

    fn merged(
        &self,
        live: &[Value],
        is_own: impl Fn(&Value) -> bool,
        own: impl Fn(&str) -> Value,
    ) -> Option<Vec<Value>> {
        let foreign = live.iter().filter(|item| !is_own(item)).cloned();
        Some(Vec::from_iter(foreign.chain(self.0.iter().map(|name| own(name))))).filter(|all| !all.is_empty())
    }

    pub fn warn_of_dropped(&self, live: Option<&Value>, progress: &dyn Progress) {
        let dropped =
            Vec::from_iter(live.into_iter().flat_map(deployed).filter(|name| !self.0.contains(*name)));
        if !dropped.is_empty() {
            let names = dropped.join(", ");
            progress.warn(&format!("no longer mounted, since this deploy has no --secret for them: {names}"));
        }
    }
}

/// A Secret's own name may be too long for a volume's, or have dots.
fn volume_name(secret: &str) -> String {
    format!("{VOLUME_PREFIX}{}", Digest::of(secret.as_bytes()).short())
}

fn is_own_volume(item: &Value) -> bool {
    text(item, "/name").starts_with(VOLUME_PREFIX)
}

fn deployed(object: &Value) -> impl Iterator<Item = &str> {
    annotation(object, SECRETS_ANNOTATION).into_iter().flat_map(|names| names.split(','))
}
