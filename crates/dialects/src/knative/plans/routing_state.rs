//! Which Routes refer to a Configuration or a Revision, as its label and annotations should say.

use std::collections::BTreeSet;

use super::configuration::{LATEST_READY, is_newest};
use super::writes::{self, with};
use super::{Object, Scene, Write};
use crate::knative::ROUTES;
use crate::knative::names::{ROUTED_BY, ROUTING_STATE, ROUTING_STATE_MODIFIED};
use crate::status::whole_second;

pub(super) const PENDING: &str = "pending";
pub(super) const ACTIVE: &str = "active";
pub(super) const RESERVE: &str = "reserve";

/// A Route refers to all in its stored status, which is written after its traffic has moved. So a
/// Revision is put in reserve only when no more requests come.
pub fn plan(scene: Scene, revision: &Object) -> Option<Write> {
    let routes = routes_of_revision(scene, revision);
    let state = match revision.label(ROUTING_STATE) {
        _ if !routes.is_empty() => ACTIVE,
        "" | PENDING => PENDING,
        _ => RESERVE,
    };
    let mut annotations = with(&revision.annotations, &[(ROUTED_BY, &routes)]);
    if state != revision.label(ROUTING_STATE) {
        annotations.insert(ROUTING_STATE_MODIFIED.into(), whole_second(scene.now).to_string().into());
    }
    writes::patch(revision, with(&revision.labels, &[(ROUTING_STATE, state)]), annotations, None)
}

/// A Service's Route counts from the start, before it is made.
pub(super) fn routes_of_configuration(scene: Scene, configuration: &Object) -> String {
    list(routes(scene, configuration).chain(service_of(configuration)))
}

pub(super) fn routes_of_revision(scene: Scene, revision: &Object) -> String {
    let mut names = Vec::from_iter(routes(scene, revision));
    if let Some(configuration) = revision.configuration().and_then(|name| scene.objects.get(&name)) {
        let is_newest = is_newest(revision, configuration);
        if is_newest || revision.name() == configuration.status_text(LATEST_READY) {
            names.extend(routes(scene, configuration));
        }
        // It gets to prove itself even if all traffic is pinned to others.
        let is_on_trial = !revision.is_ready() && revision.label(ROUTING_STATE) == ACTIVE;
        let has_route = scene.objects.get(&configuration.neighbour(ROUTES, configuration.name())).is_some();
        names.extend(service_of(configuration).filter(|_| is_newest && (is_on_trial || !has_route)));
    }
    list(names)
}

fn routes<'a>(scene: Scene<'a>, target: &Object) -> impl Iterator<Item = &'a str> + use<'a> {
    scene.objects.referrers(&target.metadata.name, ROUTES).into_iter().map(Object::name)
}

fn service_of(configuration: &Object) -> Option<&str> {
    configuration.controller.as_ref().filter(|it| it.kind == "Service").map(|it| it.name.as_str())
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(",")
}
