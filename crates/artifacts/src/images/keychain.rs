//! Registry logins from Secrets, matched to images as the kubelet matches them. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_model::{ImageReference, Sensitive, canonical_registry};
use serde_json::Value;

use super::error::{Cause, Result};

/// The logins of any number of `imagePullSecrets`.
#[derive(Clone, Debug, Default)]
pub struct Keychain(Vec<Login>);

#[derive(Clone, Debug)]
pub(super) struct Login {
    /// Any label may hold a `*`.
    registry: String,
    repository_prefix: String,
    user: String,
    /// The value of an Authorization header.
    pub basic: Sensitive<String>,
    /// `Secret <namespace>/<name>`.
    pub source: String,
}

impl Keychain {
    /// Takes a Secret as the Kubernetes API gives it. No message quotes its content.
    pub fn add_secret(&mut self, secret: &Value) -> Result<()> {
        let about = |key: &str| secret["metadata"][key].as_str().unwrap_or_default();
        let source = format!("Secret {}/{}", about("namespace"), about("name"));
        let unfit = |why: &str| {
            Cause::Denied
                .with(format_args!("{source} {why}; make it with `kubectl create secret docker-registry`"))
        };
        let forms = [(".dockerconfigjson", "/auths"), (".dockercfg", "")];
        let found = forms.iter().find_map(|(key, place)| Some((secret["data"][key].as_str()?, place)));
        let (encoded, place) = found.ok_or_else(|| unfit("has no key .dockerconfigjson"))?;
        let config: Option<Value> = decode(encoded).and_then(|json| serde_json::from_slice(&json).ok());
        let entries = config.as_ref().and_then(|config| config.pointer(place)?.as_object());
        let before = self.0.len();
        for (key, entry) in entries.ok_or_else(|| unfit("does not hold Docker's JSON with \"auths\""))? {
            let text = |field: &str| entry[field].as_str().unwrap_or_default();
            let pair = match (text("auth"), text("username"), text("password")) {
                ("", "", "") => continue,
                ("", user, password) => format!("{user}:{password}").into_bytes(),
                (auth, ..) => decode(auth)
                    .filter(|pair| pair.contains(&b':'))
                    .ok_or_else(|| unfit("has an \"auth\" that is not user:password in base64"))?,
            };
            let (registry, repository_prefix) = scope(key);
            let user =
                String::from_utf8_lossy(pair.split(|byte| *byte == b':').next().unwrap_or_default()).into();
            let basic = Sensitive(format!("Basic {}", BASE64_STANDARD.encode(pair)));
            self.0.push(Login { registry, repository_prefix, user, basic, source: source.clone() });
        }
        if self.0.len() == before {
            return Err(unfit("holds no password, as when Docker keeps those in a credential helper"));
        }
        Ok(())
    }

    /// For each login, `registry/path` where its key has a path, and else `registry/user`.
    pub fn homes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|Login { registry, repository_prefix, user, .. }| {
            format!("{registry}/{}", repository_prefix.strip_suffix('/').unwrap_or(user))
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The most specific first.
    pub(super) fn logins_for(&self, image: &ImageReference) -> Vec<Login> {
        let mut logins: Vec<_> = self.0.iter().filter(|login| login.covers(image)).cloned().collect();
        logins.sort_by_key(|it| (std::cmp::Reverse(it.repository_prefix.len()), it.registry.contains('*')));
        logins
    }
}

impl Login {
    fn covers(&self, image: &ImageReference) -> bool {
        let (patterns, labels) = (self.registry.split(['.', ':']), image.registry().split(['.', ':']));
        let matches = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
            Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == label,
        };
        let joints = |host: &str| host.replace(|letter| !matches!(letter, '.' | ':'), "");
        joints(&self.registry) == joints(image.registry())
            && patterns.zip(labels).all(matches)
            && format!("{}/", image.repository()).starts_with(&self.repository_prefix)
    }
}

/// A key may be a URL, such as `https://index.docker.io/v1/`.
fn scope(key: &str) -> (String, String) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let mut parts = path.split('/').filter(|part| !part.is_empty()).peekable();
    parts.next_if(|part| matches!(*part, "v1" | "v2"));
    (canonical_registry(host), parts.map(|part| format!("{part}/")).collect())
}

fn decode(text: &str) -> Option<Vec<u8>> {
    base64::prelude::BASE64_STANDARD_NO_PAD.decode(text.replace(['\r', '\n', '='], "")).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn keychain(config: &str) -> Result<Keychain> {
        let mut keychain = Keychain::default();
        let secret = json!({"data": {".dockerconfigjson": BASE64_STANDARD.encode(config)}});
        keychain.add_secret(&secret).map(|()| keychain)
    }

    #[test]
    fn a_login_goes_only_to_its_registry() {
        for (key, image, expected) in [
            ("https://index.docker.io/v1/", "nginx", true),
            ("https://a.io", "a.io/app", true),
            ("a.io", "a.io:5000/app", false),
            ("a.io", "a.io.example.com/app", false),
            ("*.a.io", "eu.a.io/app", true),
            ("*.a.io", "a.io/app", false),
            ("a.io.*", "a.io:5000/app", false),
            ("a.io/team", "a.io/team/app", true),
            ("a.io/team", "a.io/teammate/app", false),
        ] {
            let keychain = keychain(&json!({"auths": {key: {"auth": "YTpi"}}}).to_string()).unwrap();
            assert_eq!(
                keychain.logins_for(&image.parse().unwrap()).len(),
                usize::from(expected),
                "{key} {image}"
            );
        }
    }

    #[test]
    fn a_faulty_secret_is_not_quoted() {
        for config in ["hunter2", r#"{"auths": "hunter2"}"#, r#"{"auths": {"a.io": {"auth": "hunter2"}}}"#] {
            assert!(!keychain(config).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
