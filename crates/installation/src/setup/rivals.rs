//! Finds the parts of Fission, Knative and Kubeless that would act on the same objects as hearth.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::api::{DEPLOYMENT, Name, items, text};
use crate::error::{Error, Result};

struct Platform {
    dialect: &'static str,
    title: &'static str,
    group: &'static str,
    /// In the image or the command of its controllers.
    programs: &'static [&'static str],
    /// Labels that its Deployments keep when their images are mirrored under other names.
    labels: &'static [(&'static str, &'static str)],
    /// What the names of its webhooks end with.
    domain: &'static str,
}

const PLATFORMS: [Platform; 3] = [
    Platform {
        dialect: "fission",
        title: "Fission",
        group: "fission.io",
        programs: &["fission-bundle"],
        labels: &[],
        domain: ".fission.io",
    },
    Platform {
        dialect: "knative",
        title: "Knative Serving",
        group: "serving.knative.dev",
        programs: &["knative.dev/serving/cmd/controller", "knative.dev/serving/cmd/webhook"],
        labels: &[("app.kubernetes.io/name", "knative-serving")],
        domain: ".knative.dev",
    },
    Platform {
        dialect: "kubeless",
        title: "Kubeless",
        group: "kubeless.io",
        programs: &["kubeless/function-controller", "kubeless/http-trigger-controller"],
        labels: &[("kubeless", "controller")],
        domain: ".kubeless.io",
    },
];

/// `present` is the cluster's Deployments and webhook configurations.
pub fn check(present: &[Value], dialects: &BTreeSet<String>) -> Result<()> {
    for platform in PLATFORMS.iter().filter(|it| dialects.contains(it.dialect)) {
        let rivals = present.iter().filter(|it| platform.is_running(it) || platform.is_judging(it));
        let rivals = String::from_iter(rivals.map(|it| format!("\n{}", Name::of(it))));
        if !rivals.is_empty() {
            let Platform { title, group, dialect, .. } = platform;
            return Err(Error::new(format!(
                "{title} is installed, and would fight with hearth over the {group} objects:{rivals}\n\
                 Delete those but keep the CRDs, which hold your objects; or leave {dialect} out of --dialects. \
                 Nothing was changed"
            )));
        }
    }
    Ok(())
}

impl Platform {
    fn is_running(&self, object: &Value) -> bool {
        let is_its_program = |container: &Value| {
            let mut names = [text(container, "/image"), text(container, "/command/0")].into_iter();
            names.any(|name| self.programs.iter().any(|program| name.contains(program)))
        };
        let name = Name::of(object);
        let is_labelled = ["controller", "webhook", "kubeless-controller-manager"].contains(&name.name)
            && self.labels.iter().any(|(key, value)| object["metadata"]["labels"][key] == *value);
        name.kind == DEPLOYMENT
            && object["spec"]["replicas"] != 0
            && (is_labelled || items(object, "/spec/template/spec/containers").iter().any(is_its_program))
    }

    /// Even with no pod behind it, such a webhook refuses every write.
    fn is_judging(&self, object: &Value) -> bool {
        items(object, "/webhooks").iter().any(|webhook| {
            let name = text(webhook, "/name");
            let mut groups = items(webhook, "/rules").iter().flat_map(|rule| items(rule, "/apiGroups"));
            // The one for Knative's settings has rules only for ConfigMaps.
            name.ends_with(self.domain) && (name.ends_with(self.group) || groups.any(|it| it == self.group))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(replicas: u8, container: Value) -> Value {
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "n", "name": "executor"},
            "spec": {"replicas": replicas, "template": {"spec": {"containers": [container]}}},
        })
    }

    fn objection(object: Value, dialect: &str) -> Option<String> {
        check(&[object], &[dialect.to_owned()].into()).err().map(|error| error.to_string())
    }

    #[test]
    fn a_controller_is_a_rival_while_it_runs_and_its_dialect_is_served() {
        let mirrored = json!({"image": "mirror/x:1", "command": ["/fission-bundle"]});
        assert!(
            objection(deployment(1, mirrored.clone()), "fission").unwrap().contains("Deployment n/executor")
        );
        assert_eq!(objection(deployment(0, mirrored.clone()), "fission"), None);
        assert_eq!(objection(deployment(1, mirrored), "knative"), None);
        assert_eq!(objection(deployment(1, json!({"image": "fission/python-env"})), "fission"), None);
        let kubeless = |image: &str| objection(deployment(1, json!({"image": image})), "kubeless");
        assert!(kubeless("kubeless/function-controller:v1.0.8").is_some_and(|it| it.contains("Kubeless is")));
        assert_eq!(kubeless("kubeless/nodejs:14"), None);
    }

    #[test]
    fn a_platform_s_webhook_is_a_rival_and_a_policy_s_or_eventing_s_is_not() {
        let webhook = |name: &str, group: &str| json!({"webhooks": [{"name": name, "rules": [{"apiGroups": [group]}]}]});
        assert!(objection(webhook("config.webhook.serving.knative.dev", ""), "knative").is_some());
        assert!(objection(webhook("webhook.istio.knative.dev", "serving.knative.dev"), "knative").is_some());
        assert_eq!(objection(webhook("policy.example.com", "serving.knative.dev"), "knative"), None);
        assert_eq!(
            objection(webhook("webhook.eventing.knative.dev", "eventing.knative.dev"), "knative"),
            None
        );
    }
}
