//! What an object refers to, and in which field.

use hearth_dialects::access::named_secrets;
use hearth_dialects::kubeless::BROKER_SECRET_ANNOTATION;
use hearth_model::KindInfo;
use serde_json::Value;

use crate::object::{
    CLAIM, CONFIG_MAP, CRON_TRIGGER, ENVIRONMENT, FUNCTION, HTTP_TRIGGER, KAFKA_TRIGGER, Key, NATS_TRIGGER,
    PACKAGE, SECRET, text,
};
use crate::routes;

pub struct Reference {
    pub field: String,
    pub to: Key,
}

/// Without those that are marked as optional.
pub fn references(kind: KindInfo, object: &Value) -> Vec<Reference> {
    let mut finder = Finder { namespace: text(object, "/metadata/namespace"), found: Vec::new() };
    let spec = &object["spec"];
    finder.add(ENVIRONMENT, "spec.environment", &spec["environment"]);
    finder.add(PACKAGE, "spec.package.packageref", &spec["package"]["packageref"]);
    for (kind, key) in [(SECRET, "secrets"), (CONFIG_MAP, "configmaps")] {
        for (index, mount) in spec[key].as_array().into_iter().flatten().enumerate() {
            finder.add(kind, &format!("spec.{key}[{index}]"), mount);
        }
    }
    if kind != CRON_TRIGGER {
        // Its payload is the user's data.
        finder.add_variables("spec", spec);
    }
    for function in routes::functions(object) {
        let field = match kind {
            KAFKA_TRIGGER | NATS_TRIGGER => "spec.functionSelector",
            _ if function.is_of_kubeless() => "spec.function-name",
            _ => "spec.functionref",
        };
        finder.add(function.kind, field, &function.name.into());
    }
    let by_name: &[_] = match kind.kind {
        "HTTPTrigger" => &[(SECRET, "basic-auth-secret"), (SECRET, "tls-secret")],
        "MessageQueueTrigger" => &[(SECRET, "secret")],
        "CanaryConfig" => &[(HTTP_TRIGGER, "trigger"), (FUNCTION, "newfunction"), (FUNCTION, "oldfunction")],
        _ => &[],
    };
    by_name.iter().for_each(|(kind, key)| finder.add(*kind, &format!("spec.{key}"), &spec[key]));
    if [KAFKA_TRIGGER, NATS_TRIGGER].contains(&kind) {
        let field = format!("metadata.annotations[{BROKER_SECRET_ANNOTATION}]");
        finder.add(SECRET, &field, &object["metadata"]["annotations"][BROKER_SECRET_ANNOTATION]);
    }
    for (annotation, name) in named_secrets(object) {
        finder.add(SECRET, &format!("metadata.annotations[{annotation}]"), &name.into());
    }
    finder.found
}

struct Finder<'a> {
    namespace: &'a str,
    found: Vec<Reference>,
}

impl Finder<'_> {
    /// `reference` is a name, or an object with one.
    fn add(&mut self, kind: KindInfo, field: &str, reference: &Value) {
        let name = reference
            .as_str()
            .or(reference["secretName"].as_str())
            .or(reference["claimName"].as_str())
            .unwrap_or_else(|| text(reference, "/name"));
        let namespace =
            Some(text(reference, "/namespace")).filter(|it| !it.is_empty()).unwrap_or(self.namespace);
        if !name.is_empty() && reference["optional"] != true {
            self.found.push(Reference { field: field.to_owned(), to: Key::new(kind, namespace, name) });
        }
    }

    /// Containers turn up at many depths, and these keys mean the same at each.
    fn add_variables(&mut self, field: &str, value: &Value) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.add_variables(&format!("{field}[{index}]"), item);
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            let field = format!("{field}.{key}");
            match key.as_str() {
                "secretKeyRef" | "secretRef" => self.add(SECRET, &field, inner),
                "secret" if inner.is_object() => self.add(SECRET, &field, inner),
                "configMapKeyRef" | "configMapRef" | "configMap" => self.add(CONFIG_MAP, &field, inner),
                "persistentVolumeClaim" => self.add(CLAIM, &field, inner),
                _ => self.add_variables(&field, inner),
            }
        }
    }
}
