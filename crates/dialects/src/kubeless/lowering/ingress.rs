//! The Ingress of an HTTPTrigger, and the URL at which the trigger answers.

use serde_json::json;

use crate::access::{Exposure, Standing};
use crate::kubeless::kinds::{API_VERSION, CLASS_ANNOTATION, CREATED_BY};
use crate::kubeless::{HttpTrigger, Settings};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::Address;
use crate::review::remove_nulls;

impl HttpTrigger {
    /// The Ingress only passes requests on. Paths, CORS and passwords are the gateways' to deal with.
    pub fn addresses(&self, metadata: &Metadata, settings: &Settings) -> Vec<Address> {
        let Some(cluster) = settings.place.as_cluster().filter(|_| self.has_ingress(settings)) else {
            return Vec::new();
        };
        let name = &metadata.name;
        let head = json!({
            "name": name.name,
            "namespace": name.namespace,
            "labels": {CREATED_BY.0: CREATED_BY.1},
            "ownerReferences": [metadata.as_owner(API_VERSION, "HTTPTrigger")],
        });
        // Only the Ingress has the trigger's labels: clients take a Service with `function` for the Function's.
        let (alias, backend) = Address::public_alias(head.clone(), cluster);
        let mut head = head;
        head["labels"] = json!(self.labels);
        head["labels"][CREATED_BY.0] = CREATED_BY.1.into();
        head["annotations"] = json!(self.annotations);
        if ["nginx", "traefik", "kong"].contains(&self.gateway.as_str()) {
            head["annotations"][CLASS_ANNOTATION] = self.gateway.as_str().into();
        }
        if self.tls {
            let prefix = if self.gateway == "nginx" { "nginx." } else { "" };
            head["annotations"]["kubernetes.io/tls-acme"] = "true".into();
            head["annotations"][format!("{prefix}ingress.kubernetes.io/ssl-redirect")] = "true".into();
        }
        let path = Some(self.path.fixed_segments()).filter(|it| !it.is_empty()).unwrap_or("/");
        let paths = json!([{"path": path, "pathType": "Prefix", "backend": backend}]);
        let secret = self.tls_secret.clone().or(self.tls.then(|| format!("{}-tls", name.name)));
        let tls =
            secret.map(|it| json!([{"secretName": it, "hosts": self.host.as_ref().map(|host| [host])}]));
        let mut spec = json!({"rules": [{"host": self.host, "http": {"paths": paths}}], "tls": tls});
        remove_nulls(&mut spec);
        vec![alias, Address::ingress(head, spec)]
    }

    pub fn exposure(&self, settings: &Settings) -> Exposure {
        let mut exposure = self.exposure.clone();
        exposure.tls.ends_in_front = self.has_ingress(settings);
        exposure
    }

    /// Empty for a private one, and for any host on a cluster, whose address hearth does not know.
    pub fn url(&self, settings: &Settings, public_port: u16, standing: &Standing) -> String {
        let (is_cluster, path) = (settings.place.is_cluster(), self.path.as_str());
        let secure = standing.secure_hosts.first().map(String::as_str);
        let host = self.host.as_deref().or(secure).or((!is_cluster).then_some("localhost"));
        let Some(host) = host.filter(|_| !self.exposure.rules.is_private) else { return String::new() };
        match (self.has_ingress(settings), standing.https_url(host)) {
            (true, _) if self.tls || self.tls_secret.is_some() => format!("https://{host}{path}"),
            (false, Some(base)) => format!("{base}{path}"),
            (false, None) if public_port != 80 => format!("http://{host}:{public_port}{path}"),
            _ => format!("http://{host}{path}"),
        }
    }

    /// What its status must say of the fields that take no effect.
    pub fn notes(&self, settings: &Settings) -> Vec<String> {
        let is_missed = settings.place.is_cluster() && !settings.ingress_enabled;
        let note = || "it has no Ingress, as ingress-enabled in kubeless-config is false".to_owned();
        Vec::from_iter(is_missed.then(note))
    }

    fn has_ingress(&self, settings: &Settings) -> bool {
        settings.place.is_cluster() && settings.ingress_enabled && !self.exposure.rules.is_private
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeless::{HTTP_TRIGGERS, read_trigger};
    use crate::{Cluster, Place};

    #[test]
    fn the_ingress_ends_tls_and_leaves_the_rest_to_the_gateways() {
        let annotations = json!({
            "nginx.ingress.kubernetes.io/rewrite-target": "/$2",
            "nginx.ingress.kubernetes.io/enable-cors": "true",
            "nginx.ingress.kubernetes.io/proxy-body-size": "8m",
        });
        let mut object = json!({
            "metadata": {"name": "t", "namespace": "n", "labels": {"function": "f"}, "annotations": annotations},
            "spec": {"function-name": "f", "host-name": "a.example", "path": "u/{id}", "gateway": "nginx", "tls": true},
        });
        let (settings, metadata) =
            (Settings::at(&Place::cluster(Cluster::default()), None), Metadata::of(HTTP_TRIGGERS, &object));
        let trigger = read_trigger(&mut object, &settings.place).unwrap();
        let [alias, ingress] =
            <[_; 2]>::try_from(trigger.addresses(&metadata, &settings)).unwrap().map(|it| it.manifest);
        assert!(alias["metadata"]["labels"]["function"].is_null());
        let expected = json!({
            "kubernetes.io/ingress.class": "nginx",
            "kubernetes.io/tls-acme": "true",
            "nginx.ingress.kubernetes.io/ssl-redirect": "true",
            "nginx.ingress.kubernetes.io/proxy-body-size": "8m",
        });
        assert_eq!(ingress["metadata"]["annotations"], expected);
        assert_eq!(ingress["spec"]["tls"], json!([{"secretName": "t-tls", "hosts": ["a.example"]}]));
        assert_eq!(ingress["spec"]["rules"][0]["http"]["paths"][0]["path"], "/u");
        assert_eq!(trigger.url(&settings, 80, &Standing::default()), "https://a.example/u/{id}");
        let tls = trigger.exposure(&settings).tls;
        assert_eq!((tls.ends_in_front, tls.redirects), (true, Some(false)));

        let settings = Settings { ingress_enabled: false, ..settings };
        assert_eq!((trigger.addresses(&metadata, &settings).len(), trigger.notes(&settings).len()), (0, 1));
    }
}
