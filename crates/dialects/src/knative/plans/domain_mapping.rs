//! A DomainMapping: holds the host that is its name, and gives it the traffic of a Route.

use hearth_model::{Destination, ObjectRef, Route, Visibility};
use serde::Deserialize;
use serde_json::json;

use super::hosts::{self, HELD, Split};
use super::object::notes;
use super::route::{self, INGRESS_READY};
use super::traffic::Entry;
use super::{CORE_SERVICES, Object, Scene, exposure};
use crate::access::{Exposure, Standing};
use crate::knative::status::{Report, State};
use crate::knative::{DOMAIN_CLAIMS, DomainMapping, GROUP, ROUTES, Reference, SERVICES, Settings};

const ALREADY_CLAIMED: &str = "DomainAlreadyClaimed";

pub struct Plan {
    pub route: Option<Route>,
    pub exposure: Exposure,
    host: String,
    claimed: State,
    resolved: State,
    ingress: State,
}

pub(super) fn references(mapping: &Object) -> Vec<ObjectRef> {
    let target = declared(mapping).target;
    let candidates =
        [SERVICES, ROUTES, CORE_SERVICES].map(|resource| mapping.neighbour(resource, &target.name));
    candidates.into_iter().chain([claim_on(mapping)]).collect()
}

pub fn plan(scene: Scene, mapping: &Object) -> Plan {
    let (DomainMapping { target, tls }, host, settings) = (declared(mapping), mapping.name(), scene.settings);
    let (claimed, target) = (claimed(scene, mapping), resolve(scene, mapping, &target));
    let referent = target.as_ref().ok().map(|(route, _)| *route);
    let exposure = exposure::of(mapping, tls.map(|tls| tls.secret_name), referent, settings);
    let mut route = hosts::reserve(mapping, host, Visibility::Public);
    let mut ingress = State::unknown("IngressNotConfigured", "");
    if let Some((target, tag)) = target.as_ref().ok().filter(|_| claimed.is_true()) {
        let entries = Entry::stored(target);
        route =
            Split { route: target, entries: &entries, scene }.serve(mapping, host, Visibility::Public, tag);
        // A Route that is not ready may be serving its previous traffic. If not, it says why.
        let is_ready = |it: &Destination| scene.objects.get(&it.target).is_some_and(Object::is_ready);
        let is_serving = !route.destinations.is_empty() && route.destinations.iter().all(is_ready);
        let unready = target.ready().filter(|it| !it.is_true()).cloned();
        ingress = if is_serving { State::TRUE } else { unready.unwrap_or(ingress) };
    }
    let resolved = target.map_or_else(|why| State::failed("ResolveFailed", why), |_| State::TRUE);
    Plan {
        route: claimed.is_true().then_some(route),
        host: host.to_owned(),
        claimed,
        resolved,
        ingress,
        exposure,
    }
}

impl Plan {
    /// For when the route is published.
    pub fn report(mut self, standing: &Standing, settings: &Settings) -> Report {
        if let Some(closure) = &standing.closure {
            self.ingress = exposure::state(closure);
        }
        if let Some(loss) = standing.losses.first() {
            self.claimed = State::failed(ALREADY_CLAIMED, &loss.verdict.message);
            self.ingress = State::unknown("IngressNotConfigured", "");
        }
        let url = exposure::url(&self.host, standing, settings);
        let held = if self.claimed.is_true() { self.host } else { String::new() };
        let mut report = Report {
            dependents: vec![
                ("DomainClaimed", self.claimed),
                ("ReferenceResolved", self.resolved),
                (INGRESS_READY, self.ingress),
            ],
            informational: Vec::new(),
            fields: vec![("address", json!({"url": url})), ("url", url.into()), notes([(HELD, held)])],
        };
        exposure::add_conditions(&mut report, &self.exposure.tls, standing);
        report
    }
}

fn declared(mapping: &Object) -> DomainMapping {
    DomainMapping::deserialize(mapping.spec()).unwrap_or_default()
}

fn claim_on(mapping: &Object) -> ObjectRef {
    ObjectRef::new(DOMAIN_CLAIMS, "", mapping.name())
}

/// What the ClusterDomainClaims say. An automatic claim is no object: it is the host's place in the URL space.
fn claimed(scene: Scene, mapping: &Object) -> State {
    let ObjectRef { namespace, name: host, .. } = &mapping.metadata.name;
    match scene.objects.get(&claim_on(mapping)).map(|claim| claim.spec()["namespace"].take()) {
        Some(holder) if holder == **namespace => State::TRUE,
        Some(holder) => State::failed(
            ALREADY_CLAIMED,
            format!("ClusterDomainClaim {host} gives the host to namespace {holder}."),
        ),
        None if scene.settings.autocreate_cluster_domain_claims => State::TRUE,
        None => State::failed(
            "DomainClaimFailed",
            format!(
                "The host needs a ClusterDomainClaim named {host} with spec.namespace {namespace}, since \
                 autocreate-cluster-domain-claims is off in config-network."
            ),
        ),
    }
}

/// The Route, and the tag if the target is a tag's core Service.
fn resolve<'a>(
    scene: Scene<'a>,
    mapping: &Object,
    target: &Reference,
) -> Result<(&'a Object, String), String> {
    let Reference { api_version, kind, name, .. } = target;
    let get = |resource| scene.objects.get(&mapping.neighbour(resource, name));
    let whole = |route| (route, String::new());
    let found = match (api_version.split_once('/').map_or("", |(group, _)| group), kind.as_str()) {
        (GROUP, "Service") => {
            get(SERVICES).and_then(|service| get(ROUTES).filter(|it| it.is_controlled_by(service))).map(whole)
        }
        (GROUP, "Route") => get(ROUTES).map(whole),
        ("", "Service") => {
            get(ROUTES).map(whole).or_else(|| tagged(scene, &mapping.neighbour(CORE_SERVICES, name)))
        }
        _ => {
            return Err(format!(
                "A {kind} of {api_version} has no address. Name a Knative Service or a Route."
            ));
        }
    };
    found.ok_or_else(|| format!("{kind} {name:?}, which spec.ref names, does not exist or has no Route yet."))
}

fn tagged<'a>(scene: Scene<'a>, core_service: &ObjectRef) -> Option<(&'a Object, String)> {
    let routes = scene.objects.referrers(core_service, ROUTES).into_iter();
    let route = routes.min_by_key(|it| (it.metadata.created, it.name()))?;
    let has_name =
        |tag: &&str| scene.settings.tagged_name(route.name(), tag).is_ok_and(|it| it == *core_service.name);
    Some((route, route::tags(&Entry::stored(route)).find(has_name)?.to_owned()))
}
