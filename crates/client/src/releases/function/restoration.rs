//! What must be written for a function to run a recorded version again. Nothing is built for Fission, and no
//! Package is edited, since other functions may use it.

use hearth_dialects::declared::Declared;
use hearth_dialects::fission::{archive_url, read_package};
use hearth_dialects::kubeless;
use hearth_dialects::status::Truth;
use hearth_model::Digest;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::recorded::{RESTORED_ANNOTATION, Recorded};
use crate::deploy::{FUNCTION_LABEL, package_name};
use crate::manifest::references;
use crate::object::{ENVIRONMENT, FUNCTION, Key, PACKAGE, patched, text};
use crate::server::{Body, Mode, UPLOAD_TIMEOUT, within};
use crate::{Error, Result, Server, verdict};

pub struct Restoration {
    declared: Declared,
    /// In place of one that has gone, or has other code by now.
    package: Option<Value>,
    pub warning: Option<String>,
}

/// Why no restoration can be planned.
pub fn obstacle(key: &Key, version: &Recorded) -> Option<String> {
    let has_code = key.kind == FUNCTION && version.artifact.is_some();
    (version.declared.is_none() && !has_code).then(|| "its spec was not recorded".to_owned())
}

impl Restoration {
    pub async fn plan(server: &Server, key: &Key, live: &Value, version: &Recorded) -> Result<Self> {
        let number = version.number;
        let (mut declared, mut warning) = match &version.declared {
            Some(declared) => (declared.clone(), None),
            None => {
                let (mut declared, old) = (Declared::of(live).0, &version.data["function"]);
                declared.spec["environment"] = old["environment"].clone();
                declared.spec["package"] = old["package"].clone();
                (
                    declared,
                    Some(format!("only the code of version {number} was recorded, so the settings stay")),
                )
            }
        };
        declared.annotations.insert(RESTORED_ANNOTATION.to_owned(), version.mark().into());
        let mut package = None;
        match (key.kind, version.artifact, declared.source) {
            (FUNCTION, Some(artifact), _) => {
                package = package_for(server, key, &mut declared, artifact).await?
            }
            (_, _, Some(source)) if declared.spec["function"].is_null() => {
                kubeless::put_code(&mut declared.spec, &download(server, source).await?);
            }
            (_, Some(_), None) => {
                warning =
                    Some(format!("version {number} has no checksum, so its code is what its URL has now"));
            }
            _ => {}
        }
        Ok(Self { declared, package, warning })
    }

    pub fn onto(&self, function: Value) -> Value {
        self.declared.onto(function)
    }

    pub fn changes(&self, function: &Value) -> bool {
        self.package.is_some() || self.declared.spec != function["spec"]
    }

    /// Makes sure of all that the version refers to, so that the Function's one write is all that is left.
    pub async fn prepare(&self, server: &Server, key: &Key, number: u64) -> Result<()> {
        for reference in references(key.kind, &self.onto(key.blank())) {
            let needed = reference.to;
            // A user who may not read Secrets learns it from the function's status.
            if needed.kind != PACKAGE && matches!(server.api.get(&needed).await, Ok(None)) {
                return Err(Error::input(
                    format!("version {number} of {key} needs {needed}, which no longer exists"),
                    "make that again, or choose another version",
                ));
            }
        }
        if let Some(package) = &self.package {
            server.api.put(&Key::of(PACKAGE, package), Mode::Store, |_| package.clone()).await?;
        }
        Ok(())
    }
}

/// Points `declared` at a Package that has `artifact`, and returns that if it is yet to be made.
async fn package_for(
    server: &Server,
    key: &Key,
    declared: &mut Declared,
    artifact: Digest,
) -> Result<Option<Value>> {
    let function = declared.onto(key.blank());
    let environment = Key::referenced(ENVIRONMENT, &function, "/spec/environment");
    let original = Key::referenced(PACKAGE, &function, "/spec/package/packageref");
    if server.api.get(&original).await?.is_some_and(|package| provides(package, artifact)) {
        return Ok(None);
    }
    let name = package_name(&key.name, &environment.name, artifact);
    let own = Key::new(PACKAGE, &key.namespace, &name);
    declared.spec["package"]["packageref"] = json!({"name": name, "namespace": key.namespace});
    if server.api.get(&own).await?.is_some_and(|package| provides(package, artifact)) {
        return Ok(None);
    }
    let spec = json!({
        "environment": {"name": environment.name, "namespace": environment.namespace},
        "deployment": {"type": "url", "url": archive_url(artifact), "checksum": {"type": "sha256", "sum": artifact}},
    });
    Ok(Some(patched(own.blank(), &json!({"metadata": {"labels": {FUNCTION_LABEL: key.name}}, "spec": spec}))))
}

fn provides(mut package: Value, artifact: Digest) -> bool {
    let fetched = text(&package, "/status/fetchedSum").parse().ok();
    verdict::unchecked(&package).status == Truth::True
        && read_package(&mut package).ok().and_then(|it| it.deployment?.digest().or(fetched))
            == Some(artifact)
}

async fn download(server: &Server, source: Digest) -> Result<bytes::Bytes> {
    let internal = &server.internal;
    let request = internal.request(Method::GET, &format!("/v1/archive?id={source}"));
    let fetch = async { internal.collect(internal.authorized(request, Body::default()).await?).await };
    match within(UPLOAD_TIMEOUT, &internal.url, fetch).await {
        Ok(code) if Digest::of(&code) == source => Ok(code),
        Err(error) if !error.has_status(StatusCode::NOT_FOUND) => Err(error),
        _ => Err(Error::input(
            "the server's store has lost that version's code",
            "apply it again from its source",
        )),
    }
}
