//! Finds the HTTPTriggers of one input that want the same requests.

use std::collections::HashMap;

use hearth_dialects::conflicts::Claims;
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::Reason;
use hearth_dialects::{Place, fission, kubeless};
use hearth_model::Route;

use super::Manifest;
use crate::object::{HTTP_TRIGGERS, resource};
use crate::{Problem, routes};

/// By the server's own rules, as if the triggers were made in the order of the input.
pub fn among_routes(objects: &[Manifest], place: &Place) -> Vec<Problem> {
    let (mut claims, mut triggers) = (Claims::default(), HashMap::new());
    for (created, manifest) in (0..).zip(objects.iter().filter(|it| HTTP_TRIGGERS.contains(&it.key.kind))) {
        let metadata = Metadata { created, ..Metadata::of(&resource(manifest.key.kind), &manifest.object) };
        let Some(route) = route(manifest, &metadata, place) else { continue };
        claims.set(&metadata.name, Some(route));
        triggers.insert(metadata.name, manifest);
    }
    let problems = triggers.iter().filter_map(|(name, loser)| {
        let loss = claims.losses(name).next()?;
        let field = match (loser.key.is_of_kubeless(), loss.verdict.reason) {
            (true, Reason::HostClaimed) => "spec.host-name",
            (true, _) => "spec.path",
            (false, Reason::HostClaimed) => "spec.host",
            (false, _) if routes::is_prefix(&loser.object) => "spec.prefix",
            (false, _) => "spec.relativeurl",
        };
        let position = triggers.get(&loss.winner)?.origin.place("").position();
        Some(loser.origin.error(field, format!("{} (it is at {position})", loss.verdict.message)))
    });
    problems.collect()
}

/// `None` for one that is not valid.
fn route(manifest: &Manifest, metadata: &Metadata, place: &Place) -> Option<Route> {
    let object = &mut manifest.object.clone();
    if !manifest.key.is_of_kubeless() {
        return Some(fission::trigger_route(metadata, &fission::read_trigger(object, place).ok()?));
    }
    let trigger = kubeless::read_trigger(object, place).ok()?;
    Some(kubeless::trigger_route(metadata, &trigger))
}
