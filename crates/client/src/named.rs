//! Finds the Function or the Service that a command names.

use futures::future::try_join_all;
use hearth_model::KindInfo;
use serde_json::Value;

use crate::object::{FUNCTION, FUNCTIONS, KUBELESS_FUNCTION, Key, SERVICE};
use crate::{Error, Result, Server};

const KINDS: [KindInfo; 3] = [FUNCTION, KUBELESS_FUNCTION, SERVICE];
/// Below this likeness, a suggestion would be a wild guess.
const MIN_LIKENESS: f64 = 0.7;

/// `name` may start with its kind or dialect, as in `service/shop`, and must if several have it. What does
/// not exist is taken for the first kind that it could be.
pub async fn identify(server: &Server, namespace: &str, name: &str) -> Result<Key> {
    identify_among(server, &KINDS, namespace, name).await
}

pub async fn identify_function(server: &Server, namespace: &str, name: &str) -> Result<Key> {
    identify_among(server, &FUNCTIONS, namespace, name).await
}

async fn identify_among(server: &Server, usual: &[KindInfo], namespace: &str, name: &str) -> Result<Key> {
    let (kinds, name) = with_kinds(name).unwrap_or((usual, name));
    let first = Key::new(kinds.first().copied().unwrap_or(FUNCTION), namespace, name);
    if kinds.len() == 1 {
        return Ok(first);
    }
    let mut found = existing(server, kinds, &first).await?;
    if found.len() < 2 {
        return Ok(found.pop().unwrap_or(first));
    }
    let what = match found.iter().all(|key| key.kind != SERVICE) {
        true => "a Fission and a Kubeless function",
        false => "a function and a Service",
    };
    Err(Error::input(
        format!("{name:?} is both {what} in namespace {namespace}"),
        format!("name it as {}", spellings(&found).join(" or as ")),
    ))
}

/// Those of `kinds` that have the name of `key`.
async fn existing(server: &Server, kinds: &[KindInfo], key: &Key) -> Result<Vec<Key>> {
    let look = async |kind: &KindInfo| {
        let key = Key { kind: *kind, ..key.clone() };
        Ok::<_, Error>(server.api.look_for(&key).await?.map(|_| key))
    };
    Ok(try_join_all(kinds.iter().map(look)).await?.into_iter().flatten().collect())
}

/// How commands tell `namesakes` apart.
fn spellings(namesakes: &[Key]) -> Vec<String> {
    let spelling = |key: &Key| match key.kind {
        SERVICE => format!("service/{}", key.name),
        _ if namesakes.iter().filter(|it| it.kind != SERVICE).count() == 1 => {
            format!("function/{}", key.name)
        }
        _ => format!("{}/{}", key.dialect(), key.name),
    };
    namesakes.iter().map(spelling).collect()
}

pub async fn find(server: &Server, namespace: &str, name: &str) -> Result<(Key, Value)> {
    let key = identify(server, namespace, name).await?;
    match server.api.get(&key).await? {
        Some(object) => Ok((key, object)),
        None => Err(not_found(server, &key).await),
    }
}

/// With the names that kubectl has for the kinds, and those of the dialects.
fn with_kinds(name: &str) -> Option<(&'static [KindInfo], &str)> {
    let (kind, name) = name.split_once('/')?;
    let kinds: &[_] = match kind.to_ascii_lowercase().as_str() {
        "function" | "functions" | "fn" => &FUNCTIONS,
        "fission" | "function.fission.io" | "functions.fission.io" => &[FUNCTION],
        "kubeless" | "function.kubeless.io" | "functions.kubeless.io" => &[KUBELESS_FUNCTION],
        "knative" | "service" | "services" | "ksvc" | "kservice" => &[SERVICE],
        _ => return None,
    };
    Some((kinds, name))
}

/// For one who has just made `key`.
pub async fn namesake(server: &Server, key: &Key) -> Result<Option<String>> {
    let all = existing(server, &KINDS, key).await?;
    let warning = |other| format!("{other} exists too, so commands need {}", spellings(&all).join(" or "));
    Ok(all.iter().find(|other| *other != key).map(warning))
}

pub async fn not_found(server: &Server, key: &Key) -> Error {
    let mut known = Vec::new();
    for kind in KINDS.into_iter().rev() {
        let objects = server.api.list(kind, None).await.unwrap_or_default();
        known.extend(objects.iter().map(|object| Key::of(kind, object)));
    }
    let hint = match nearest(key, &known) {
        Some(other) if other.namespace != key.namespace => {
            format!("did you mean {} -n {}?", other.name, other.namespace)
        }
        Some(other) if other.name == key.name && FUNCTIONS.contains(&other.kind) && key.kind != SERVICE => {
            format!("did you mean {}/{}?", other.dialect(), other.name)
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
