//! An HTTPTrigger's annotations, most of which were written for an Ingress controller.
//!
//! The gateways can be reached without the Ingress, so whatever keeps callers out must be theirs to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_model::{Cors, Methods, Origins, PathRewrite};
use http::{HeaderValue, Method};
use serde_json::Value;

use super::{metadata, secret_name};
use crate::access::{self, Basic};
use crate::kubeless::kinds::trigger::{METHODS, METHODS_ANNOTATION, TriggerSpec};
use crate::kubernetes::cluster::is_lasting;
use crate::review::Review;

pub(super) const BEHIND_PROXY: &str = "hearth/behind-proxy";
/// Parts of the prefixes that Ingress controllers use.
const CONTROLLERS: [&str; 5] = ["ingress", "nginx", "traefik", "kong", "haproxy"];
/// Parts of the names that restrict access, or may.
const RESTRICTING: [&str; 12] = [
    "auth",
    "whitelist",
    "allowlist",
    "allow-list",
    "blacklist",
    "denylist",
    "deny-list",
    "snippet",
    "plugins",
    "middlewares",
    "modsecurity",
    "inbound-cidrs",
];
const REWRITING: [&str; 4] = ["rewrite", "strip-path", "rule-type", "request-modifier"];

// ingress-nginx's.
const CORS_METHODS: &str = "GET, PUT, POST, DELETE, PATCH, OPTIONS";
const CORS_HEADERS: &str = "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization";
const CORS_MAX_AGE: u64 = 1_728_000;

/// Those that have not been given a meaning yet.
pub(super) struct Annotations {
    left: BTreeMap<String, String>,
    namespace: String,
}

impl Annotations {
    pub fn of(object: &Value) -> Self {
        let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
        let left = all.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect();
        Self { left, namespace: metadata(object, "namespace").to_owned() }
    }

    pub fn methods(&mut self, review: &mut Review) -> Methods {
        let Some(list) = self.left.remove(METHODS_ANNOTATION) else { return Methods::Any };
        let known = |name: &str| METHODS.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(name.trim()));
        let methods: Option<Vec<Method>> = list.split(',').map(known).collect();
        if methods.is_none() {
            review.refuse(field(METHODS_ANNOTATION), "must be methods with commas between, such as GET,POST");
        }
        Methods::Only(methods.unwrap_or_default())
    }

    pub fn rewrite(&mut self, spec: &TriggerSpec) -> PathRewrite {
        let strips = self.take("rule-type", |it| it == "PathPrefixStrip");
        let strips = strips.or(self.take("strip-path", |it| it == "true"));
        match self.take("rewrite-target", |it| it == "/") {
            Some(_) => PathRewrite::Root,
            None if spec.gateway == "nginx" => PathRewrite::Root,
            None => strips.map_or(PathRewrite::Keep, |_| PathRewrite::StripMatched),
        }
    }

    pub fn guard(&mut self, spec: &TriggerSpec, review: &mut Review) -> Option<Basic> {
        let mut secret = secret_name(spec.basic_auth_secret.clone(), "spec.basic-auth-secret", review);
        if (secret.is_some() || self.find("auth-secret").is_some())
            && self.take("auth-type", |it| it == "basic").is_some()
            && let Some((key, named)) = self.take("auth-secret", |_| true)
        {
            let own = named.strip_prefix(&format!("{}/", self.namespace)).unwrap_or(&named);
            secret = secret.or_else(|| secret_name(own.to_owned(), &field(&key), review));
            if secret.is_none() {
                review.refuse(field(&key), "must name a Secret");
            }
        }
        let basic = Basic::new(secret?);
        let realm = self.take("auth-realm", |_| true).map_or(basic.realm, |it| it.1);
        Some(Basic { realm, passes_credentials: spec.gateway == "traefik", ..basic })
    }

    /// On a cluster they stay for the Ingress, which ends TLS.
    pub fn redirects(&mut self, review: &Review) -> Option<bool> {
        if review.place.is_cluster() {
            return Some(false);
        }
        let said = self.left.iter().filter_map(|(key, value)| access::ssl_redirect(key, value)).max();
        self.left.retain(|key, value| access::ssl_redirect(key, value).is_none());
        said
    }

    pub fn cors(&mut self, spec: &TriggerSpec, review: &mut Review) -> Option<Arc<Cors>> {
        if self.take("enable-cors", |it| it == "true").is_none() && !spec.cors_enable {
            return None;
        }
        let mut list = |name, default: &'static str| {
            let Some((key, text)) = self.take(name, |_| true) else {
                return Some(HeaderValue::from_static(default)).filter(|it| !it.is_empty());
            };
            HeaderValue::try_from(text).map_err(|_| review.refuse(field(&key), "must be one line")).ok()
        };
        let (methods, request_headers) =
            (list("cors-allow-methods", CORS_METHODS), list("cors-allow-headers", CORS_HEADERS));
        let exposed_headers = list("cors-expose-headers", "");
        let origins = match self.take("cors-allow-origin", |_| true).filter(|(_, list)| list.trim() != "*") {
            None => Origins::Any,
            Some((key, list)) => {
                if list.contains('*') {
                    review.warn(field(&key), "has a wildcard, which matches nothing; name each origin");
                }
                Origins::Only(list.split(',').map(|origin| origin.trim().to_owned()).collect())
            }
        };
        let forbids_credentials =
            self.take("cors-allow-credentials", |_| true).is_some_and(|it| it.1 == "false");
        let max_age = self.take("cors-max-age", |it| it.parse::<u64>().is_ok());
        Some(Arc::new(Cors {
            // Browsers refuse them from any origin.
            credentials: origins != Origins::Any && !forbids_credentials,
            max_age_seconds: max_age.map_or(Some(CORS_MAX_AGE), |(_, seconds)| seconds.parse().ok()),
            origins,
            methods,
            request_headers,
            exposed_headers,
        }))
    }

    /// What is left for the Ingress.
    pub fn rest(mut self, review: &mut Review) -> BTreeMap<String, String> {
        let is_behind_proxy = self.left.get(BEHIND_PROXY).is_some_and(|it| it == "true");
        self.left.retain(|key, _| {
            let Some(name) = controllers_name(key) else { return is_lasting(key) };
            let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
            if has(&REWRITING) {
                review.warn(field(key), "has no effect: hearth routes by the path as the caller sent it");
                return false;
            }
            if has(&RESTRICTING) && !is_behind_proxy {
                let message = format_args!(
                    "may restrict access, which hearth's gateway would not; use basic-auth-secret, or set the \
                     annotation {BEHIND_PROXY}: \"true\" if callers can reach the gateway only through a proxy \
                     that enforces this"
                );
                review.refuse(field(key), message);
            } else if !review.place.is_cluster() {
                review.warn(field(key), "has no effect on one machine, which has no Ingress");
            }
            true
        });
        self.left
    }

    /// Under any controller's prefix.
    fn find(&self, name: &str) -> Option<(&String, &String)> {
        self.left.iter().find(|(key, _)| controllers_name(key) == Some(name))
    }

    fn take(&mut self, name: &str, is_understood: impl Fn(&str) -> bool) -> Option<(String, String)> {
        let key = self.find(name).filter(|(_, value)| is_understood(value))?.0.clone();
        self.left.remove_entry(&key)
    }
}

pub(super) fn may_restrict(key: &str) -> bool {
    controllers_name(key).is_some_and(|name| RESTRICTING.iter().any(|part| name.contains(part)))
}

/// What follows the prefix, if that is an Ingress controller's. Traefik's oldest keys have no slash.
fn controllers_name(key: &str) -> Option<&str> {
    let (prefix, name) = key.split_once('/').or_else(|| key.split_once('.'))?;
    CONTROLLERS.iter().any(|part| prefix.contains(part)).then_some(name)
}

fn field(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Place;
    use crate::kubeless::{HttpTrigger, read_trigger};
    use crate::kubernetes::cluster::mentioned_configs;

    fn annotated(annotations: Value) -> Value {
        json!({"metadata": {"name": "t", "namespace": "n", "annotations": annotations}, "spec": {"function-name": "f"}})
    }

    fn read(annotations: Value) -> Result<HttpTrigger, String> {
        read_trigger(&mut annotated(annotations), &Place::Machine).map_err(|verdict| verdict.message)
    }

    #[test]
    fn a_restriction_that_the_gateway_would_not_enforce_is_refused_unless_a_proxy_does() {
        for (key, value) in [
            ("nginx.ingress.kubernetes.io/whitelist-source-range", "192.0.2.0/24"),
            ("nginx.ingress.kubernetes.io/auth-url", "https://login.example"),
            ("nginx.ingress.kubernetes.io/auth-type", "basic"),
            ("ingress.kubernetes.io/auth-secret", "users"),
            ("traefik.ingress.kubernetes.io/router.middlewares", "login@file"),
            ("traefik.frontend.auth.basic", "ada:hash"),
            ("konghq.com/plugins", "key-auth"),
        ] {
            assert!(read(json!({key: value})).unwrap_err().starts_with(&field(key)), "{key}");
            assert_eq!(read(json!({key: value, BEHIND_PROXY: "true"})).unwrap().annotations[key], value);
        }
        assert!(read(json!({"example.com/author": "ada"})).is_ok());
    }

    #[test]
    fn basic_authentication_by_annotations_takes_a_secret_of_the_same_namespace() {
        let naming = |secret| json!({"nginx.ingress.kubernetes.io/auth-type": "basic", "nginx.ingress.kubernetes.io/auth-secret": secret});
        for secret in ["users", "n/users"] {
            assert_eq!(
                read(naming(secret)).unwrap().exposure.rules.credentials.basic.unwrap().secret,
                "users"
            );
            assert_eq!(&*mentioned_configs("n", &annotated(naming(secret)))[0].name, "users");
        }
        assert!(read(naming("other/users")).is_err() && read(naming("")).is_err());
    }

    #[test]
    fn methods_and_origins_are_limited_as_they_say() {
        let trigger = read(json!({
            METHODS_ANNOTATION: "get, POST",
            "nginx.ingress.kubernetes.io/enable-cors": "true",
            "nginx.ingress.kubernetes.io/cors-allow-origin": "https://a.example, https://b.example",
        }));
        let HttpTrigger { methods, cors, .. } = trigger.unwrap();
        assert_eq!(methods, Methods::Only(vec![Method::GET, Method::POST]));
        assert_eq!(
            cors.unwrap().origins,
            Origins::Only(vec!["https://a.example".into(), "https://b.example".into()])
        );
        assert!(
            read(json!({METHODS_ANNOTATION: "GET,FETCH"})).is_err()
                && read(json!({METHODS_ANNOTATION: ""})).is_err()
        );
    }
}
