//! Makes HTTPTriggers of `http` events and `provider.ingress`.

use hearth_dialects::kubeless::CLASS_ANNOTATION;
use serde_json::json;

use super::draft::{Draft, Entry};
use super::events::trigger_name;
use super::setting::Setting;
use crate::kubeless::{METHODS_ANNOTATION, is_address};
use crate::object::KUBELESS_HTTP_TRIGGER;
use crate::routes::ALL_METHODS;

const DEFAULT_CLASS: &str = "nginx";
const INGRESS_KEYS: [&str; 10] = [
    "class",
    "additionalAnnotations",
    "cors",
    "basicAuthSecretName",
    "enableTlsAcme",
    "tlsSecretName",
    "hostname",
    "tls",
    "tlsConfig",
    "name",
];

struct Route<'a> {
    event: Setting<'a>,
    /// Empty for any.
    host: String,
    path: String,
    /// Empty for all.
    methods: Vec<&'static str>,
    allows_other_origins: bool,
}

pub fn review(provider: &Setting) {
    let ingress = provider.get("ingress");
    ingress.expect_keys(&INGRESS_KEYS);
    ingress.get("name").warn_if_set("has no effect: a trigger is named after its function");
    ingress.get("tlsConfig").items().iter().for_each(|it| it.expect_keys(&["hosts", "secretName"]));
    let resolution = provider.get("defaultDNSResolution");
    resolution.warn_if_set("has no effect: without a hostname, a route answers on any host");
}

/// Events that differ only in their method make one trigger.
pub fn drafts(entry: &Entry, events: &[Setting]) -> Vec<Draft> {
    let mut routes: Vec<Route> = Vec::new();
    for route in events.iter().filter_map(|event| route(entry, event)) {
        let Some(twin) = routes.iter_mut().find(|it| (&it.host, &it.path) == (&route.host, &route.path))
        else {
            routes.push(route);
            continue;
        };
        if twin.allows_other_origins != route.allows_other_origins {
            route
                .event
                .refuse(format!("shares its path with {}, so give both the same cors", twin.event.path));
        }
        let takes_all = twin.methods.is_empty() || route.methods.is_empty();
        let is_named = |method: &&str| twin.methods.contains(method) || route.methods.contains(method);
        twin.methods = ALL_METHODS.into_iter().filter(|method| !takes_all && is_named(method)).collect();
    }
    routes.iter().enumerate().map(|(earlier, route)| draft(entry, route, earlier)).collect()
}

fn route<'a>(entry: &Entry, event: &Setting<'a>) -> Option<Route<'a>> {
    let (methods, path) = if event.is_map() {
        event.expect_keys(&["path", "method", "hostname", "cors"]);
        let method = event.get("method");
        let names: Vec<_> = method.items().iter().filter_map(Setting::text).collect();
        (methods(&names.join(","), &method), event.get("path").text())
    } else {
        let text = event.text();
        match text.as_deref().and_then(|text| text.trim().split_once(' ')) {
            Some((method, path)) => (methods(method, event), Some(path.trim().to_owned())),
            None => (Vec::new(), text),
        }
    };
    let Some(path) = path else {
        event.refuse("needs a path, as in `http: {path: /hello}` or `http: GET /hello`");
        return None;
    };
    Some(Route {
        event: event.clone(),
        host: hostname(entry, event).text().filter(|host| !is_address(host)).unwrap_or_default(),
        path: path.strip_prefix('/').unwrap_or(&path).to_owned(),
        methods,
        allows_other_origins: event.get("cors").or(entry.provider.get("ingress").get("cors")).flag(),
    })
}

fn hostname<'a>(entry: &Entry<'a>, event: &Setting<'a>) -> Setting<'a> {
    event.get("hostname").or(entry.provider.get("hostname")).or(entry.provider.get("ingress").get("hostname"))
}

fn methods(names: &str, from: &Setting) -> Vec<&'static str> {
    let names = names.to_ascii_uppercase();
    let names: Vec<_> = names.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    if names.iter().any(|name| ["ANY", "*"].contains(name)) {
        return Vec::new();
    }
    if let Some(unknown) = names.iter().find(|name| !ALL_METHODS.contains(name)) {
        from.refuse(format!("{unknown} is not a method; use ANY, or one of {}", ALL_METHODS.join(", ")));
    }
    ALL_METHODS.into_iter().filter(|method| names.contains(method)).collect()
}

fn draft(entry: &Entry, route: &Route, earlier: usize) -> Draft {
    let Route { event, host, path, methods, allows_other_origins } = route;
    let ingress = entry.provider.get("ingress");
    let mut draft = entry.draft(KUBELESS_HTTP_TRIGGER, &trigger_name(entry.name, "http", earlier), event);
    let [class, additional, login] =
        ["class", "additionalAnnotations", "basicAuthSecretName"].map(|name| ingress.get(name));
    let gateway = class.text().unwrap_or_else(|| DEFAULT_CLASS.to_owned());
    let mut annotations = additional.texts();
    annotations.entry(CLASS_ANNOTATION).or_insert(json!(gateway));
    annotations
        .extend((!methods.is_empty()).then(|| (METHODS_ANNOTATION.to_owned(), methods.join(",").into())));
    draft.copy("metadata.annotations", &additional, annotations);

    draft.put("spec.function-name", entry.name);
    draft.put("spec.cors-enable", *allows_other_origins);
    draft.set("spec.gateway", &class, gateway);
    draft.set("spec.host-name", &hostname(entry, event), host.as_str());
    draft.set("spec.path", event, path.as_str());
    draft.set("spec.basic-auth-secret", &login, login.text().unwrap_or_default());

    // `tls: true` asks for HTTPS, and for a certificate only if none is named.
    let (secret, acme) = (certificate(&ingress, host), ingress.get("enableTlsAcme"));
    let asks_for_certificate = acme.flag() || (ingress.get("tls").flag() && !secret.is_set());
    draft.set("spec.tls", &acme.or(ingress.get("tls")), asks_for_certificate);
    draft.set("spec.tls-secret", &secret, secret.text().unwrap_or_default());
    draft
}

/// The key that names the Secret with the certificate for `host`.
fn certificate<'a>(ingress: &Setting<'a>, host: &str) -> Setting<'a> {
    let (named, config) = (ingress.get("tlsSecretName"), ingress.get("tlsConfig"));
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let covers = |entry: &Setting| {
        let hosts: Vec<_> = entry.get("hosts").items().iter().filter_map(Setting::text).collect();
        hosts.is_empty()
            || hosts.iter().any(|it| it.eq_ignore_ascii_case(host) || Some(it) == wildcard.as_ref())
    };
    match config.items().into_iter().find(covers) {
        Some(entry) => named.or(entry.get("secretName")),
        None => {
            let route = if host.is_empty() { "a route without a hostname" } else { host };
            config.warn_if_set(&format!("has no entry for {route}, and so no effect there"));
            named
        }
    }
}
