//! What an apply concerns beyond its own objects: the functions that use them, and the URLs that lead there.

use std::collections::HashSet;

use hearth_dialects::status::Truth;
use serde_json::Value;

use crate::object::{FUNCTIONS, HTTP_TRIGGERS, Key};
use crate::server::Change;
use crate::{Progress, Result, Server, routes, verdict};

/// `functions` are as they were before the changes. Beside a Function, only what changed counts, and only
/// for those that worked: someone else's broken function on a shared Environment is not this command's failure.
pub fn dependent_functions(changes: &[(Key, Change)], functions: &[(Key, Value)]) -> Vec<Key> {
    let has_function = changes.iter().any(|(key, _)| FUNCTIONS.contains(&key.kind));
    let counts = |(_, change): &&(Key, Change)| !has_function || *change != Change::Unchanged;
    let applied: HashSet<_> = changes.iter().filter(counts).map(|(key, _)| key).collect();
    let depends =
        |(_, function): &&(Key, Value)| verdict::inputs(function).iter().any(|input| applied.contains(input));
    let counts =
        |(_, function): &&(Key, Value)| !has_function || verdict::unchecked(function).status != Truth::False;
    functions.iter().filter(counts).filter(depends).map(|(key, _)| key.clone()).collect()
}

/// Of the triggers among `keys`, and of those that lead to the functions among them.
pub async fn urls(server: &Server, keys: &[Key], progress: &dyn Progress) -> Result<Vec<String>> {
    let wanted: HashSet<_> = keys.iter().collect();
    let mut accounted_for = HashSet::new();
    let mut urls = Vec::new();
    for (key, trigger) in server.api.list_all(&HTTP_TRIGGERS, None).await? {
        let functions = routes::functions(&trigger);
        let is_wanted = wanted.contains(&key)
            || (routes::is_in_force(&trigger) && functions.iter().any(|function| wanted.contains(function)));
        let url = routes::url(server, &trigger);
        if is_wanted && !urls.contains(&url) {
            urls.push(url);
        }
        accounted_for.extend(functions);
    }
    for key in keys.iter().filter(|key| FUNCTIONS.contains(&key.kind) && accounted_for.insert((*key).clone()))
    {
        progress.note(&format!("{key} has no route; call it with `hearth invoke {}`", key.arguments()));
    }
    Ok(urls)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{FUNCTION, SECRET};
    use crate::verdict::tests::judged;

    #[test]
    fn functions_that_use_what_was_applied_are_awaited() {
        let (secret, user, other) =
            (Key::new(SECRET, "a", "s"), Key::new(FUNCTION, "a", "f"), Key::new(FUNCTION, "a", "g"));
        let inputs = json!([{"resource": "secrets", "namespace": "a", "name": "s", "missing": true}]);
        let functions = [
            (user.clone(), judged(&user, "False", "", inputs.clone())),
            (other.clone(), judged(&other, "True", "", json!([]))),
        ];
        let awaited = |changes: &[(Key, Change)]| dependent_functions(changes, &functions);
        assert_eq!(awaited(&[(secret.clone(), Change::Unchanged)]), std::slice::from_ref(&user));
        let beside_function = |change| [(secret.clone(), change), (other.clone(), Change::Created)];
        assert_eq!(awaited(&beside_function(Change::Configured)), []);
        let working = [(user.clone(), judged(&user, "True", "", inputs))];
        assert_eq!(dependent_functions(&beside_function(Change::Configured), &working), [user]);
        assert_eq!(dependent_functions(&beside_function(Change::Unchanged), &working), []);
    }
}
