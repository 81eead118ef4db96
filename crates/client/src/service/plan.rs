//! The Service that the deployment of an image comes to.

use hearth_dialects::knative::{self, Settings};
use hearth_model::{ExposedPort, ImageSummary};
use serde_json::{Value, json};

use super::{serving_container, serving_pointer};
use crate::deploy::secrets::{Mounts, SECRETS_ANNOTATION};
use crate::deploy::variables::{self, VARIABLES_ANNOTATION, Variables};
use crate::object::{Key, annotation, items, patched};
use crate::{Error, Result};

/// On the template, so that a tag that has moved makes a Revision.
const DIGEST_ANNOTATION: &str = "hearth/deployed-digest";
/// On the Service: a port that nobody chose, and that the next image may therefore change.
const PORT_ANNOTATION: &str = "hearth/inferred-port";
const DEFAULT_PORT: u16 = 8080;

pub struct Plan {
    pub service: Key,
    /// As the user wrote it.
    pub image: String,
    pub port: Option<u16>,
    pub port_name: Option<String>,
    pub variables: Variables,
    pub mounts: Mounts,
    pub pull_secrets: Vec<String>,
}

impl Plan {
    /// Whatever else `live` has been given stays. `stored` is absent until the image has been pulled.
    pub fn object(&self, live: Option<&Value>, stored: Option<&ImageSummary>) -> Value {
        let blank =
            || patched(self.service.blank(), &json!({"spec": {"template": {"spec": {"containers": [{}]}}}}));
        let before = live.cloned().unwrap_or_else(blank);
        let (mut service, inferred) = (before.clone(), self.infers_port(live).then(|| exposed_port(stored)));
        if let Some(container) = service.pointer_mut(&serving_pointer(&before)) {
            let env = self.variables.merged(&before, items(container, "/env"));
            let mounts =
                self.mounts.volume_mounts(items(container, "/volumeMounts"), &self.service.namespace);
            *container =
                patched(container.take(), &json!({"image": self.image, "env": env, "volumeMounts": mounts}));
            if let Some(port) = self.port.or(inferred) {
                let mut named = items(container, "/ports").first().cloned().unwrap_or_default();
                if let Some(name) = &self.port_name {
                    named = patched(named, &json!({"name": name}));
                }
                container["ports"] = json!([patched(named, &json!({"containerPort": port}))]);
            }
        }
        let annotations = json!({
            VARIABLES_ANNOTATION: self.variables.annotation(),
            SECRETS_ANNOTATION: self.mounts.annotation(),
            PORT_ANNOTATION: inferred.map(|port| port.to_string()),
        });
        let volumes = self.mounts.volumes(items(&before, "/spec/template/spec/volumes"));
        let template = json!({
            "metadata": {"annotations": {DIGEST_ANNOTATION: stored.map(|image| format!("sha256:{}", image.digest))}},
            "spec": {"imagePullSecrets": self.all_pull_secrets(&before), "volumes": volumes},
        });
        service = patched(
            service,
            &json!({"metadata": {"annotations": annotations}, "spec": {"template": template}}),
        );
        // A Revision's name is given only once.
        if service["spec"]["template"] != before["spec"]["template"] {
            service = patched(service, &json!({"spec": {"template": {"metadata": {"name": null}}}}));
        }
        service
    }

    /// Refuses, before anything is written and in terms of the flags, what the server would.
    pub fn check(
        &self,
        live: Option<&Value>,
        stored: Option<&ImageSummary>,
        settings: &Settings,
    ) -> Result<()> {
        let mut object = self.object(live, stored);
        let errors = knative::admit(&self.service.kind, &mut object, live, settings, None).errors;
        let Some(issue) = errors.first() else { return Ok(()) };
        let (field, message) = (issue.field.as_str(), issue.message.as_str());
        Err(variables::refusal(serving_container(&object), field, message).unwrap_or_else(|| {
            let hint = match field {
                "metadata.name" => "choose another --name",
                _ if field.contains(".ports[") => {
                    "choose a port with --port, which the container gets as PORT"
                }
                _ if field.contains(".imagePullSecrets[") => "correct its --pull-secret",
                _ => "correct or delete that object, or choose another --name",
            };
            Error::input(format!("{}: {issue}", self.service), hint)
        }))
    }

    pub fn infers_port(&self, live: Option<&Value>) -> bool {
        let was_inferred = |live| annotation(live, PORT_ANNOTATION) == Some(&port_of(live).to_string());
        self.port.is_none() && live.is_none_or(was_inferred)
    }

    fn all_pull_secrets(&self, live: &Value) -> Option<Vec<Value>> {
        let mut all = items(live, "/spec/template/spec/imagePullSecrets").to_vec();
        for secret in self.pull_secrets.iter().map(|name| json!({"name": name})) {
            if !all.contains(&secret) {
                all.push(secret);
            }
        }
        (!all.is_empty()).then_some(all)
    }
}

pub fn port_of(service: &Value) -> u64 {
    let port = serving_container(service)["ports"][0]["containerPort"].as_u64();
    port.filter(|port| *port != 0).unwrap_or(DEFAULT_PORT.into())
}

pub fn tcp_ports(image: &ImageSummary) -> Vec<&ExposedPort> {
    image.config.ports.iter().filter(|port| port.protocol == "tcp").collect()
}

fn exposed_port(image: Option<&ImageSummary>) -> u16 {
    match image.map(tcp_ports).as_deref() {
        Some([only]) if only.first == only.last => only.first,
        _ => DEFAULT_PORT,
    }
}

#[cfg(test)]
mod tests {
    use hearth_model::{Digest, ImageConfig};

    use super::*;
    use crate::object::SERVICE;

    fn deployed(live: Option<&Value>, port: Option<u16>, exposed: &[(u16, &str)]) -> Value {
        let ports = exposed.iter().map(|(it, protocol)| ExposedPort {
            first: *it,
            last: *it,
            protocol: (*protocol).into(),
        });
        let image = ImageSummary {
            name: "app".parse().unwrap(),
            digest: Digest::of(format!("{exposed:?}").as_bytes()),
            bytes: 0,
            layers: Vec::new(),
            stored: String::new(),
            imported: true,
            config: ImageConfig { ports: ports.collect(), ..ImageConfig::default() },
        };
        let (service, variables, mounts) =
            (Key::new(SERVICE, "a", "app"), Variables::default(), Mounts::default());
        Plan {
            service,
            image: "app".into(),
            port,
            port_name: None,
            variables,
            mounts,
            pull_secrets: Vec::new(),
        }
        .object(live, Some(&image))
    }

    #[test]
    fn a_port_that_somebody_chose_stays_and_any_other_follows_the_image() {
        let inferred = deployed(None, None, &[(80, "tcp"), (53, "udp")]);
        assert_eq!(port_of(&inferred), 80);
        assert_eq!(port_of(&deployed(Some(&inferred), None, &[(3000, "tcp")])), 3000);
        assert_eq!(port_of(&deployed(Some(&inferred), None, &[(80, "tcp"), (443, "tcp")])), 8080);
        let chosen = deployed(Some(&inferred), Some(80), &[]);
        assert_eq!(port_of(&deployed(Some(&chosen), None, &[(3000, "tcp")])), 80);
    }

    #[test]
    fn only_the_serving_container_changes_and_a_revisions_name_is_not_used_again() {
        let containers =
            json!([{"image": "helper"}, {"image": "old", "ports": [{"name": "h2c", "containerPort": 1}]}]);
        let live = json!({"spec": {"template": {"metadata": {"name": "app-v1"}, "spec": {"containers": containers}}}});
        let template = &deployed(Some(&live), Some(2), &[])["spec"]["template"];
        let expected =
            json!([{"image": "helper"}, {"image": "app", "ports": [{"name": "h2c", "containerPort": 2}]}]);
        assert_eq!(
            (&template["spec"]["containers"], &template["metadata"]["name"]),
            (&expected, &Value::Null)
        );
    }
}
