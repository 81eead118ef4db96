//! Answers the API server's AdmissionReviews with the hooks that the embedded server calls.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_apiserver::{Configured, Kind, Ruling, Verdict, rule};
use serde_json::{Value, json};

use crate::api::text;

/// A kind's hook, told who writes.
pub type Admit = Arc<dyn Fn(&Kind, &mut Value, Option<&Value>, &str) -> Verdict + Send + Sync>;

pub struct Admission {
    pub kinds: Vec<Kind>,
    pub admit: Admit,
    pub settings: Vec<Arc<dyn Configured>>,
}

/// Named as the webhooks' paths are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Mutate,
    /// The same for the controller's own writes, which are never refused.
    Default,
    /// Judges the object as other webhooks have left it.
    Validate,
    Settings,
}

impl Admission {
    pub(super) fn answer(&self, stage: Stage, review: &Value) -> Value {
        let request = &review["request"];
        let mut response = self.respond(stage, request);
        response["uid"] = request["uid"].clone();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }

    fn respond(&self, stage: Stage, request: &Value) -> Value {
        let sent = &request["object"];
        let (name, strictness) = (text(sent, "/metadata/name"), text(request, "/options/fieldValidation"));
        if stage == Stage::Settings {
            let kind = Kind::custom("", "v1", "ConfigMap", "configmaps");
            let program = self.settings.iter().find(|it| it.namespace() == text(sent, "/metadata/namespace"));
            let verdict = program.map(|it| it.judge(sent)).unwrap_or_default();
            return response(rule(&kind, name, verdict, strictness));
        }
        let (group, plural) = (text(request, "/resource/group"), text(request, "/resource/resource"));
        let kind = self.kinds.iter().find(|it| it.group == group && it.plural == plural);
        let Some(kind) = kind.filter(|_| sent["metadata"].is_object()) else {
            let message = format!("this request has no object that hearth knows as {plural}.{group}");
            return json!({"allowed": false, "status": {"code": 400, "message": message}});
        };
        let (mut object, old) = (as_hooks_see(sent), request.get("oldObject").filter(|it| it.is_object()));
        let before = object.clone();
        let user = text(request, "/userInfo/username");
        let verdict = (self.admit)(kind, &mut object, old.map(as_hooks_see).as_ref(), user);
        let ruling = rule(kind, name, verdict, if stage == Stage::Mutate { strictness } else { "Ignore" });
        let is_admitted = ruling.refusal.is_none();
        let mut response = match stage {
            Stage::Default => json!({"allowed": true}),
            _ => response(ruling),
        };
        if is_admitted && stage != Stage::Validate && object != before {
            object["metadata"]["name"] = before["metadata"]["name"].clone();
            response["patchType"] = "JSONPatch".into();
            response["patch"] =
                BASE64_STANDARD.encode(json!(json_patch::diff(&before, &object)).to_string()).into();
        }
        response
    }
}

/// A name is generated only after the mutating webhooks, and the hooks judge one of that length.
fn as_hooks_see(object: &Value) -> Value {
    const LONGEST_STEM: usize = 58;
    let mut object = object.clone();
    if text(&object, "/metadata/name").is_empty() && object["metadata"].is_object() {
        let stem = String::from_iter(text(&object, "/metadata/generateName").chars().take(LONGEST_STEM));
        object["metadata"]["name"] = format!("{stem}xxxxx").into();
    }
    object
}

fn response(Ruling { warnings, refusal }: Ruling) -> Value {
    // Kubernetes drops a warning that has a line break.
    let warnings = Vec::from_iter(warnings.iter().map(|it| it.replace(char::is_control, " ")));
    let Some(mut status) = refusal else { return json!({"allowed": true, "warnings": warnings}) };
    // Kubernetes puts such an opening before the message itself.
    if let Some((_, message)) = text(&status, "/message").split_once(" denied the request: ") {
        status["message"] = message.into();
    }
    json!({"allowed": false, "warnings": warnings, "status": status})
}

#[cfg(test)]
mod tests {
    use hearth_apiserver::FieldIssue;

    use super::*;

    struct NoSettings;

    impl Configured for NoSettings {
        fn namespace(&self) -> &str {
            ""
        }

        fn config_maps(&self) -> Vec<&str> {
            Vec::new()
        }

        fn judge(&self, _: &Value) -> Verdict {
            Verdict::default()
        }

        fn take(&self, _: &str, _: Option<Value>) {}
    }

    /// Its hook records the user, removes `spec.colour` as unknown, and refuses a `spec.size` of 0.
    fn review(stage: Stage, spec: Value, strictness: &str) -> Value {
        let admit: Admit = Arc::new(|_, object, _, user| {
            let mut verdict = Verdict::default();
            object["spec"]["by"] = user.into();
            if object["spec"].as_object_mut().unwrap().remove("colour").is_some() {
                verdict.unknown_fields.push(FieldIssue::new("spec.colour", ""));
            }
            if object["spec"]["size"] == 0 {
                verdict.errors.push(FieldIssue::new("spec.size", "is too small"));
            }
            verdict
        });
        let kinds = vec![Kind::custom("example.com", "v1", "Widget", "widgets")];
        let request = json!({
            "uid": "7",
            "resource": {"group": "example.com", "resource": "widgets"},
            "userInfo": {"username": "ada"},
            "options": {"fieldValidation": strictness},
            "object": {"metadata": {"generateName": "w-"}, "spec": spec},
        });
        Admission { kinds, admit, settings: vec![Arc::new(NoSettings)] }
            .answer(stage, &json!({"request": request}))["response"]
            .take()
    }

    #[test]
    fn an_unknown_field_is_removed_with_a_warning_or_refused_as_the_client_asks() {
        let response = review(Stage::Mutate, json!({"colour": "red"}), "");
        assert_eq!(response["warnings"], json!(["unknown field \"spec.colour\""]));
        let patch: Value =
            serde_json::from_slice(&BASE64_STANDARD.decode(text(&response, "/patch")).unwrap()).unwrap();
        let expected = json!([{"op": "add", "path": "/spec/by", "value": "ada"}, {"op": "remove", "path": "/spec/colour"}]);
        assert_eq!((&response["uid"], patch), (&json!("7"), expected));
        assert_eq!(review(Stage::Mutate, json!({"colour": "red"}), "Strict")["allowed"], false);
    }

    #[test]
    fn only_the_controller_s_own_write_gets_past_an_error() {
        for stage in [Stage::Mutate, Stage::Validate] {
            let response = review(stage, json!({"size": 0}), "");
            assert_eq!(response["status"]["details"]["causes"][0]["field"], "spec.size");
        }
        assert_eq!(review(Stage::Default, json!({"size": 0}), ""), json!({"uid": "7", "allowed": true}));
    }
}
