//! Finds the Function or the Service that a command names.

use serde_json::Value;

use crate::object::{FUNCTION, Key, SERVICE};
use crate::{Error, Result, Server};

/// Below this likeness, a suggestion would be a wild guess.
const MIN_LIKENESS: f64 = 0.7;

/// `name` may start with its kind, as in `service/shop`, and must if there is one of each. What does not
/// exist is taken for a Function.
pub async fn identify(server: &Server, namespace: &str, name: &str) -> Result<Key> {
    if let Some(key) = with_kind(namespace, name) {
        return Ok(key);
    }
    let [function, service] = [FUNCTION, SERVICE].map(|kind| Key::new(kind, namespace, name));
    match futures::try_join!(server.api.get(&function), server.api.get(&service))? {
        (Some(_), Some(_)) => Err(Error::input(
            format!("{name:?} is both a function and a Service in namespace {namespace}"),
            format!("name it as function/{name} or as service/{name}"),
        )),
        (_, None) => Ok(function),
        (None, Some(_)) => Ok(service),
    }
}

pub async fn find(server: &Server, namespace: &str, name: &str) -> Result<(Key, Value)> {
    let key = identify(server, namespace, name).await?;
    match server.api.get(&key).await? {
        Some(object) => Ok((key, object)),
        None => Err(not_found(server, &key).await),
    }
}

/// With the names that kubectl has for the two kinds.
fn with_kind(namespace: &str, name: &str) -> Option<Key> {
    let (kind, name) = name.split_once('/')?;
    let kind = match kind.to_ascii_lowercase().as_str() {
        "function" | "functions" | "fn" => FUNCTION,
        "service" | "services" | "ksvc" | "kservice" => SERVICE,
        _ => return None,
    };
    Some(Key::new(kind, namespace, name))
}

/// For one who is about to make `key`.
pub async fn namesake(server: &Server, key: &Key) -> Result<Option<String>> {
    let other = Key { kind: if key.kind == SERVICE { FUNCTION } else { SERVICE }, ..key.clone() };
    let name = &key.name;
    let warning = |_| format!("{other} exists too, so commands need function/{name} or service/{name}");
    Ok(server.api.get(&other).await?.map(warning))
}

pub async fn not_found(server: &Server, key: &Key) -> Error {
    let mut known = Vec::new();
    for kind in [SERVICE, FUNCTION] {
        let objects = server.api.list(kind, None).await.unwrap_or_default();
        known.extend(objects.iter().map(|object| Key::of(kind, object)));
    }
    let hint = match nearest(key, &known) {
        Some(other) if other.namespace != key.namespace => {
            format!("did you mean {} -n {}?", other.name, other.namespace)
        }
        Some(other) if other.name == key.name => format!("did you mean the {other}?"),
        Some(other) => format!("did you mean {}?", other.name),
        None if known.is_empty() => "there are none yet; make one with `hearth deploy PATH`".to_owned(),
        None => "`hearth list -A` shows them all".to_owned(),
    };
    let Key { namespace, name, .. } = key;
    let has_no_service = !known.contains(&Key::new(SERVICE, namespace, name));
    let message = match key.kind {
        SERVICE => format!("there is no Service {name:?} in namespace {namespace}"),
        _ if has_no_service => {
            format!("there is no function {name:?} in namespace {namespace}, nor a Service")
        }
        _ => format!("there is no function {name:?} in namespace {namespace}"),
    };
    Error::input(message, hint)
}

pub fn nearest<'a>(wanted: &Key, known: &'a [Key]) -> Option<&'a Key> {
    let name = wanted.name.to_lowercase();
    known
        .iter()
        .map(|key| (strsim::jaro_winkler(&name, &key.name), key.namespace == wanted.namespace, key))
        .filter(|(likeness, ..)| *likeness >= MIN_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
        .map(|(.., key)| key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_is_suggested_from_this_namespace_first() {
        let key = |namespace, name| Key::new(FUNCTION, namespace, name);
        let known = [key("a", "hello"), key("b", "hello"), key("b", "orders")];
        assert_eq!(nearest(&key("a", "Helo"), &known), Some(&known[0]));
        assert_eq!(nearest(&key("a", "orders"), &known), Some(&known[2]));
        assert_eq!(nearest(&key("a", "zip"), &known), None);
    }
}
