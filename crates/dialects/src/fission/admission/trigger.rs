use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_model::{PathMatch, PathRewrite, PathTemplate};
use http::Method;
use serde_json::Value;

use super::trigger_access::check_access;
use super::{check_maximum, check_name, cors};
use crate::fission::HttpTrigger;
use crate::fission::kinds::cluster::Ingress;
use crate::fission::kinds::trigger::{FunctionReference, SPEC, TriggerSpec};
use crate::fission::names::INVOCATION_ROOT;
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

const WEIGHTED: &str = "function-weights";
const WEIGHTS: &str = "spec.functionref.functionweights";
pub(super) const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];
const ROUTER_PATHS: [&str; 4] = ["/router-healthz", "/readyz", "/_version", "/auth/login"];

/// Parts of the annotations with which ingress controllers keep callers out.
const ACCESS_RULE_WORDS: [&str; 17] = [
    "auth",
    "jwt",
    "oidc",
    "whitelist",
    "allowlist",
    "allow-list",
    "blacklist",
    "deny",
    "source-range",
    "cidrs",
    "security",
    "waf",
    "limit-",
    "middlewares",
    "plugins",
    "policies",
    "snippet",
];

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<HttpTrigger> {
    let spec: TriggerSpec = review.read_spec(object, SPEC)?;
    let functions = check_functions(&spec.functionref, review);
    let ingress = (spec.createingress && review.place.is_cluster()).then(|| check_ingress(&spec, review));
    check_exposure(&spec, ingress.is_some(), review);
    let methods = check_methods(&spec, review);
    let host = Some(spec.host.to_ascii_lowercase()).filter(|host| !host.is_empty());
    if host.as_ref().is_some_and(|host| !is_dns_subdomain(host)) {
        review
            .refuse("spec.host", "must be a host name such as api.example.com, without a port or a wildcard");
    }
    let cors = spec.cors_config.as_ref().map(|config| Arc::new(cors::check(config, &methods, review)));
    let exposure = check_access(object, &spec, host.is_some(), review);
    let (path, rewrite) = check_path(&spec, review)?;
    let is_weighted = spec.functionref.kind == WEIGHTED;
    Some(HttpTrigger { functions, is_weighted, host, path, methods, rewrite, cors, ingress, exposure })
}

/// The functions, with their weights.
fn check_functions(reference: &FunctionReference, review: &mut Review) -> BTreeMap<String, u32> {
    let weights = &reference.functionweights;
    if reference.kind != WEIGHTED {
        if !["", "name"].contains(&reference.kind.as_str()) {
            review.refuse("spec.functionref.type", format_args!("must be name or {WEIGHTED}"));
        } else if !weights.is_empty() {
            review.warn(WEIGHTS, format_args!("has no effect unless the type is {WEIGHTED}"));
        }
        check_name(&reference.name, "spec.functionref.name", review);
        return [(reference.name.clone(), 1)].into();
    }
    if weights.values().all(|weight| *weight == 0) {
        review.refuse(WEIGHTS, "needs at least one function with a weight above 0");
    }
    if !reference.name.is_empty() && !weights.contains_key(&reference.name) {
        review.warn("spec.functionref.name", format_args!("has no effect when the type is {WEIGHTED}"));
    }
    let checked = weights.iter().map(|(name, weight)| {
        let field = format!("{WEIGHTS}.{name}");
        check_name(name, &field, review);
        check_maximum(*weight, u32::MAX.into(), &field, review);
        (name.clone(), u32::try_from(*weight).unwrap_or(u32::MAX))
    });
    checked.collect()
}

fn check_methods(spec: &TriggerSpec, review: &mut Review) -> Vec<Method> {
    let listed =
        spec.methods.iter().enumerate().map(|(index, name)| (format!("spec.methods[{index}]"), name));
    let named: Vec<_> = listed
        .chain([("spec.method".to_owned(), &spec.method)])
        .filter(|(_, name)| !name.is_empty())
        .collect();
    if named.is_empty() {
        review.warn("spec.methods", "is empty, so no request matches; list the methods, such as GET");
    }
    let mut methods = Vec::new();
    for (field, name) in named {
        match name.parse::<Method>().ok().filter(|_| METHODS.contains(&name.as_str())) {
            Some(method) if methods.contains(&method) => {}
            Some(method) => methods.push(method),
            None => review.refuse(field, format_args!("must be one of {}", METHODS.join(", "))),
        }
    }
    methods
}

fn check_path(spec: &TriggerSpec, review: &mut Review) -> Option<(PathMatch, PathRewrite)> {
    if spec.prefix.is_empty() {
        if spec.keep_prefix {
            review.warn("spec.keepPrefix", "has no effect without a prefix");
        }
        let template = check_template(&spec.relativeurl, "spec.relativeurl", review)?;
        return Some((PathMatch::Exact(template), PathRewrite::StripMatched));
    }
    if !spec.relativeurl.is_empty() {
        review.warn("spec.relativeurl", "has no effect beside a prefix");
    }
    let rewrite = if spec.keep_prefix { PathRewrite::Keep } else { PathRewrite::StripMatched };
    Some((PathMatch::Prefix(check_template(&spec.prefix, "spec.prefix", review)?), rewrite))
}

fn check_template(path: &str, field: &str, review: &mut Review) -> Option<PathTemplate> {
    let is_invocation =
        path.strip_prefix(INVOCATION_ROOT).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if path.is_empty() {
        review.refuse(field, "is required, unless spec.prefix is set; `fission route update` needs --url or --prefix each time");
    } else if is_invocation || ROUTER_PATHS.contains(&path) {
        review.refuse(field, format_args!("{path} belongs to the router; choose another path"));
    } else if path.split('/').any(|segment| segment == "..") {
        review.refuse(field, "must not have a \"..\" segment");
    } else {
        if path.split('/').any(|segment| segment == "*" || segment.starts_with(':')) {
            review.warn(
                field,
                "matches \":\" and \"*\" only as themselves; write {name} for a parameter, or use a prefix",
            );
        }
        return PathTemplate::parse(path).map_err(|error| review.refuse(field, error)).ok();
    }
    None
}

fn check_ingress(spec: &TriggerSpec, review: &mut Review) -> Ingress {
    let given = &spec.ingressconfig;
    let host = [&given.host, &spec.host].into_iter().find(|host| !["", "*"].contains(&host.as_str()));
    let host = host.map(|host| host.to_ascii_lowercase());
    if host.as_ref().is_some_and(|host| !is_dns_subdomain(host.strip_prefix("*.").unwrap_or(host))) {
        review.refuse("spec.ingressconfig.host", "must be a host name such as api.example.com, or *");
    }
    let tls = given.secret().map(str::to_owned);
    let own = if spec.prefix.is_empty() { &spec.relativeurl } else { &spec.prefix };
    let (path, path_type) = match own.split_once('{') {
        _ if !["", own].contains(&given.path.as_str()) => (given.path.as_str(), "ImplementationSpecific"),
        // An Ingress knows no parameters, so it passes on all that may have one.
        Some((fixed, _)) => (&fixed[..fixed.rfind('/').map_or(0, |at| at + 1)], "Prefix"),
        None if spec.prefix.is_empty() => (own.as_str(), "ImplementationSpecific"),
        None => (own.as_str(), "Prefix"),
    };
    if !given.path.is_empty() && !given.path.starts_with('/') {
        review.refuse("spec.ingressconfig.path", "must start with \"/\"");
    }
    Ingress { host, path: path.to_owned(), path_type, annotations: given.annotations.clone(), tls }
}

fn check_exposure(spec: &TriggerSpec, has_ingress: bool, review: &mut Review) {
    for (field, exposure) in [("ingressconfig", &spec.ingressconfig), ("routeConfig", &spec.route_config)] {
        for key in exposure.annotations.keys() {
            let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
            let is_rule = ACCESS_RULE_WORDS.iter().any(|word| name.contains(word));
            let path = format_args!("spec.{field}.annotations[{key}]");
            if is_rule && has_ingress && field == "ingressconfig" {
                review.warn(
                    path,
                    "holds at the Ingress only: hearth's own Service serves the route without it",
                );
            } else if is_rule {
                review.refuse(
                    path,
                    "may restrict who can call, and hearth would serve the route without it; enforce it \
                     in front of hearth, then remove it",
                );
            }
        }
    }
    let ingress = &spec.ingressconfig;
    if has_ingress {
        return;
    }
    if review.place.is_cluster() && !ingress.annotations.is_empty() {
        review.warn("spec.ingressconfig", "has no effect without spec.createingress");
    }
    // The Fission CLI fills these two in on every trigger, with the trigger's own path and any host.
    if !["", "*", &spec.host].contains(&ingress.host.as_str()) && ingress.secret().is_none() {
        review.warn("spec.ingressconfig.host", "has no effect; spec.host ties the route to one host");
    }
    if !["", &spec.relativeurl, &spec.prefix].contains(&ingress.path.as_str()) {
        review.warn("spec.ingressconfig.path", "has no effect; spec.relativeurl or spec.prefix is the path");
    }
}
