//! Removes what a serverless.yml once made and no longer holds, so that no route stays open unseen.

use std::collections::{HashMap, HashSet};

use hearth_dialects::kubeless::{CLASS_ANNOTATION, CREATED_BY, GROUP};
use serde_json::Value;

use crate::object::{KUBELESS_FUNCTION, KUBELESS_HTTP_TRIGGER, Key, annotation, kinds, text};
use crate::serverless::{SERVICE_ANNOTATION, queue_trigger_name};
use crate::{Manifests, Progress, Result, Server, routes};

#[derive(Default)]
pub struct Leftovers {
    at_once: Vec<Key>,
    /// Their function has left the file, and so may have been renamed. They serve until the new one can.
    pub once_ready: Vec<Key>,
    warnings: Vec<String>,
}

impl Leftovers {
    /// Looks only in each service's own namespaces, since another stage of it may be in another.
    pub async fn find(server: &Server, manifests: &Manifests, prune: bool) -> Result<Self> {
        let wanted: HashMap<_, _> = manifests.objects.iter().map(|it| (&it.key, &it.object)).collect();
        let kinds: Vec<_> = kinds().filter(|kind| kind.group == GROUP).collect();
        let mut found = Self::default();
        for service in &manifests.services {
            let is_own = |object: &Value| annotation(object, SERVICE_ANNOTATION) == Some(&service.name);
            let own: HashSet<_> =
                manifests.objects.iter().filter(|it| is_own(&it.object)).map(|it| &it.key).collect();
            for namespace in &service.namespaces {
                let objects = server.api.list_all(&kinds, Some(namespace)).await?.into_iter().rev();
                for (key, object) in objects {
                    if let Some(next) = wanted.get(&key) {
                        found.warnings.extend(lost_password(&key, &object, next));
                        let is_taken = own.contains(&key) && !is_own(&object);
                        found.warnings.extend(takeover(&key, &object).filter(|_| is_taken));
                        continue;
                    }
                    let function = routes::functions(&object).pop().filter(|function| own.contains(function));
                    match function {
                        Some(_) if is_own(&object) => found.at_once.push(key),
                        Some(function) if looks_like_the_plugins(&key, &object, &function) => {
                            found.add_doubtful(key, &function)
                        }
                        None if is_own(&object) => found.add_orphan(key, &service.name, prune),
                        _ => {}
                    }
                }
            }
        }
        Ok(found)
    }

    /// Only an HTTPTrigger shows beyond doubt that the plugin made it.
    fn add_doubtful(&mut self, key: Key, function: &Key) {
        match key.kind {
            KUBELESS_HTTP_TRIGGER => self.at_once.push(key),
            _ => self.warnings.push(format!(
                "{key} leads to {}, and is not among its events; hearth did not make it, so add it there or delete it with kubectl",
                function.name
            )),
        }
    }

    fn add_orphan(&mut self, key: Key, service: &str, prune: bool) {
        if key.kind != KUBELESS_FUNCTION || prune {
            return self.once_ready.push(key);
        }
        let advice = format!("delete it with --prune, or with `hearth delete {}`", key.arguments());
        self.warnings.push(format!("{key} has left the service {service} and loses its triggers; {advice}"));
    }

    /// Before anything is written, as a new trigger may want the path of an old one.
    pub async fn clear(&self, server: &Server, progress: &dyn Progress) -> Result<()> {
        self.warnings.iter().for_each(|warning| progress.warn(warning));
        for key in &self.at_once {
            if server.api.delete(key).await? {
                progress.note(&format!("{key} pruned"));
            }
        }
        Ok(())
    }
}

/// A Function's name has no service in it, so two services may want the same one.
fn takeover(key: &Key, live: &Value) -> Option<String> {
    let other = annotation(live, SERVICE_ANNOTATION).filter(|_| key.kind == KUBELESS_FUNCTION)?;
    Some(format!(
        "{key} replaces that of the service {other}; to have both, give one another name or namespace, and apply both again"
    ))
}

fn lost_password(key: &Key, live: &Value, next: &Value) -> Option<String> {
    let has_password = |trigger: &Value| {
        let mut annotations = trigger["metadata"]["annotations"].as_object().into_iter().flatten();
        !text(trigger, "/spec/basic-auth-secret").is_empty()
            || annotations.any(|(name, _)| name.ends_with("auth-secret"))
    };
    (key.kind == KUBELESS_HTTP_TRIGGER && has_password(live) && !has_password(next)).then(|| {
        format!("{key} loses its password, and is then open to all; to keep one, set provider.ingress.basicAuthSecretName")
    })
}

/// The plugin leaves no mark of its own, but its names and labels are fixed.
fn looks_like_the_plugins(key: &Key, trigger: &Value, function: &Key) -> bool {
    let name = match text(trigger, "/spec/topic") {
        "" => function.name.clone(),
        topic => queue_trigger_name(&function.name, topic),
    };
    key.name == name
        && trigger["metadata"]["labels"][CREATED_BY.0] == CREATED_BY.1
        && (key.kind != KUBELESS_HTTP_TRIGGER || annotation(trigger, CLASS_ANNOTATION).is_some())
}
