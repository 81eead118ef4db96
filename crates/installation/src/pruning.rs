//! Notices a CRD that makes Kubernetes drop fields of its objects without a word.

use hearth_apiserver::Kind;
use serde_json::{Value, json};

use crate::api::{Api, DEFINITION, items, text};

pub const KEEPS_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";

/// Whether the version that is stored loses the fields of `spec` that its schema does not list.
pub fn prunes(definition: &Value) -> bool {
    let keeps_spec = |version: &Value| {
        let schema = &version["schema"]["openAPIV3Schema"];
        schema.pointer("/properties/spec").unwrap_or(schema)[KEEPS_FIELDS] == true
    };
    definition["spec"]["preserveUnknownFields"] != true
        && !items(definition, "/spec/versions").iter().filter(|it| it["storage"] == true).all(keeps_spec)
}

/// Reads the CRDs as they are installed now, since anything may have replaced hearth's.
#[derive(Clone)]
pub struct InstalledDefinitions(Api);

impl InstalledDefinitions {
    pub fn new(client: kube::Client) -> Self {
        Self(Api::new(client, ""))
    }

    /// Logs an error for each kind that loses fields.
    pub async fn report(&self, kinds: &[Kind]) {
        for kind in kinds {
            self.flaw(&kind.plural, &kind.group).await.inspect(|flaw| tracing::error!("{flaw}"));
        }
    }

    /// Kubernetes prunes before it asks a webhook, so the spec that is missed may well have been sent.
    pub(crate) async fn explain_refusal(&self, request: &Value, response: &mut Value) {
        if response["allowed"] == true || !request["object"]["spec"].is_null() {
            return;
        }
        let (plural, group) = (text(request, "/resource/resource"), text(request, "/resource/group"));
        if let Some(flaw) = self.flaw(plural, group).await {
            // kubectl prints the causes, where there are any, in place of the message.
            response["status"] = json!({"code": 422, "message": format!("the spec is missing: {flaw}")});
        }
    }

    /// `None` also for a CRD that is absent or not served, and so cannot be read.
    async fn flaw(&self, plural: &str, group: &str) -> Option<String> {
        let name = format!("{plural}.{group}");
        let definition = self.0.get(DEFINITION.named("", &name)).await.ok()??;
        prunes(&definition).then(|| {
            format!(
                "the CRD {name} makes Kubernetes drop the fields that its schema does not list; \
                 run `hearth install` to repair it, and apply the objects again"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_schema_that_keeps_the_spec_s_unknown_fields_does_not_prune() {
        let of = |schema: Value| {
            prunes(&json!({"spec": {"versions": [{"storage": true, "schema": {"openAPIV3Schema": schema}}]}}))
        };
        assert!(of(json!({"type": "object", "format": "{}"})));
        assert!(of(json!({KEEPS_FIELDS: true, "properties": {"spec": {"type": "object"}}})));
        assert!(!of(json!({"type": "object", KEEPS_FIELDS: true})));
        assert!(!of(json!({"type": "object", "properties": {"spec": {KEEPS_FIELDS: true}}})));
        assert!(!prunes(&json!({"spec": {"preserveUnknownFields": true, "versions": [{"storage": true}]}})));
    }
}
