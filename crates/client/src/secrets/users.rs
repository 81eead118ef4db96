//! What refers to a Secret.

use hearth_dialects::knative::names;
use hearth_dialects::status::Truth;
use http::StatusCode;
use serde_json::Value;

use crate::manifest::references;
use crate::object::{CONFIGURATION, Key, PACKAGE, REVISION, SERVICE, has_verdict, items, kinds, text};
use crate::{Result, Server, service, verdict};

const PULL_SECRETS: [&str; 2] = ["/spec/imagePullSecrets", "/spec/template/spec/imagePullSecrets"];

/// The objects of one namespace, since nothing may use a Secret of another.
pub struct Users(Vec<(Key, Value)>);

impl Users {
    pub async fn read(server: &Server, namespace: &str) -> Result<Self> {
        let mut all = Vec::new();
        for kind in kinds().filter(|kind| has_verdict(*kind) && ![PACKAGE, CONFIGURATION].contains(kind)) {
            if server.api.require(kind, namespace).is_err() {
                continue;
            }
            match server.api.list(kind, Some(namespace)).await {
                Ok(objects) => all.extend(objects.into_iter().map(|object| (Key::of(kind, &object), object))),
                Err(error)
                    if error.has_status(StatusCode::FORBIDDEN) || error.has_status(StatusCode::NOT_FOUND) => {
                }
                Err(error) => return Err(error),
            }
        }
        all.retain(|(key, it)| key.kind != REVISION || service::label(it, names::ROUTING_STATE) != "reserve");
        Ok(Self(all))
    }

    /// Each with whether it is Ready. With a key, not those that read only others.
    pub fn of(&self, secret: &Key, key: Option<&str>) -> Vec<(Key, bool)> {
        let mut users = Vec::<(Key, bool)>::new();
        for (own, object) in self.0.iter().filter(|(own, object)| uses(own, object, secret, key)) {
            let user = match service::label(object, names::SERVICE) {
                name if own.kind == REVISION && !name.is_empty() => Key::new(SERVICE, &own.namespace, name),
                _ => own.clone(),
            };
            if users.iter().all(|(other, _)| *other != user) {
                users.push((user, verdict::unchecked(object).status == Truth::True));
            }
        }
        users
    }
}

fn uses(own: &Key, object: &Value, secret: &Key, key: Option<&str>) -> bool {
    let fields = references(own.kind, object).into_iter().filter(|it| it.to == *secret).map(|it| it.field);
    let fields = Vec::from_iter(fields);
    if fields.is_empty() {
        // The status also tells of those that are optional, or come with an Environment.
        let mut logins = PULL_SECRETS.iter().flat_map(|pointer| items(object, pointer));
        return verdict::inputs(object).contains(secret) || logins.any(|it| it["name"] == *secret.name);
    }
    let key_at =
        |field: &str| text(object, &format!("/{}/key", field.replace(['.', '['], "/").replace(']', "")));
    key.is_none_or(|key| fields.iter().any(|field| ["", key].contains(&key_at(field))))
}
