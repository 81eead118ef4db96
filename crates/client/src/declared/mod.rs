//! The objects that make up a function or a Service, fit to be shown to an onlooker.

mod redaction;

use serde::Serialize;
use serde_json::Value;

use crate::object::{
    DOMAIN_MAPPING, ENVIRONMENT, FUNCTION, HTTP_TRIGGERS, Key, PACKAGE, SERVICE, api_version,
};
use crate::{Error, Result, Server, event_triggers, named, routes, service};

#[derive(Debug, Serialize)]
pub struct Declared {
    pub kind: &'static str,
    pub name: String,
    pub yaml: String,
}

/// The object itself, then what it is made of, then what leads to it. No Secret is read, and the
/// values of variables are hidden.
pub async fn declared(server: &Server, namespace: &str, name: &str) -> Result<Vec<Declared>> {
    let (key, object) = named::find(server, namespace, name).await?;
    let mut related = Vec::new();
    if key.kind == FUNCTION {
        for (kind, pointer) in [(PACKAGE, "/spec/package/packageref"), (ENVIRONMENT, "/spec/environment")] {
            let part = Key::referenced(kind, &object, pointer);
            related.extend(server.api.get(&part).await?.map(|object| (part, object)));
        }
    }
    if key.kind == SERVICE {
        let mappings = service::mappings(server, &key).await?;
        related.extend(mappings.into_iter().map(|it| (Key::of(DOMAIN_MAPPING, &it), it)));
    } else {
        let triggers = server.api.list_all(&HTTP_TRIGGERS, Some(&key.namespace)).await?;
        related.extend(triggers.into_iter().filter(|(_, it)| routes::functions(it).contains(&key)));
        related.extend(event_triggers::leading_to(server, &key).await?);
    }
    [(key, object)].into_iter().chain(related).map(|(key, object)| shown(key, object)).collect()
}

fn shown(key: Key, mut object: Value) -> Result<Declared> {
    // The items of a list may lack these.
    object["apiVersion"] = api_version(key.kind).into();
    object["kind"] = key.kind.kind.into();
    redaction::redact(&mut object);
    let yaml = serde_saphyr::to_string(&object).map_err(|error| {
        Error::input(format!("cannot write {key} as YAML: {error}"), "read it with kubectl")
    })?;
    Ok(Declared { kind: key.kind.kind, name: key.name, yaml })
}
