//! What a Knative object must be like.

mod access;
pub(super) mod annotations;
mod container;
mod domain_mapping;
pub(super) mod gates;
mod metadata;
mod probe;
mod revision;
mod route;
pub(super) mod scaling;
mod update;
mod volume;

use hearth_model::{Findings, KindInfo};
use serde_json::{Value, json};

use super::kinds::spec_fields;
use super::{Declared, Settings, defaults};
use crate::review::{self, Review};
use crate::shape;
use crate::status::Verdict;

/// Judges an object that `user` is about to store in place of `old`, and fills in its defaults.
pub fn admit(
    kind: &KindInfo,
    object: &mut Value,
    old: Option<&Value>,
    settings: &Settings,
    user: Option<&str>,
) -> Findings {
    let mut review = Review::at(&settings.place);
    if tidy(kind, object, &mut review) {
        defaults::fill(kind.kind, object, old, settings);
        let lenient = old.filter(|old| update::runs_the_same(object, old)).map(|_| settings.for_stored());
        check(kind.kind, object, old, lenient.as_ref().unwrap_or(settings), &mut review);
        // Whatever is wrong with it, its finalizers must be able to go.
        if object["metadata"]["deletionTimestamp"].is_null() {
            access::check(kind.kind, object, &mut review);
        }
        update::record_user(kind.kind, object, old, user, &mut review);
        old.inspect(|old| update::check_immutable(kind.kind, object, old, &mut review));
    }
    review.findings
}

/// Leaves the defaults to the server, whose settings may be others.
pub(crate) fn admit_manifest(kind: &KindInfo, object: &mut Value, settings: &Settings) -> Findings {
    let findings = admit(kind, &mut object.clone(), None, settings, None);
    tidy(kind, object, &mut Review::at(&settings.place));
    findings
}

/// Reads a stored object through the checks that admitted it.
pub fn read(kind: &KindInfo, stored: &Value, settings: &Settings) -> Result<Declared, Verdict> {
    let settings = &settings.for_stored();
    review::strictly(&settings.place, |review| {
        let mut object = stored.clone();
        tidy(kind, &mut object, review).then_some(())?;
        defaults::fill(kind.kind, &mut object, None, settings);
        check(kind.kind, &object, Some(stored), settings, review)
    })
}

/// Returns whether every value has the right type.
fn tidy(kind: &KindInfo, object: &mut Value, review: &mut Review) -> bool {
    let is_well_typed = shape::conform_object(object, spec_fields(kind.kind), review);
    if is_well_typed {
        let spec = &mut object["spec"];
        review::remove_nulls(spec);
        if spec.is_null() {
            *spec = json!({});
        }
    }
    is_well_typed
}

fn check(
    kind: &str,
    object: &Value,
    old: Option<&Value>,
    settings: &Settings,
    review: &mut Review,
) -> Option<Declared> {
    if kind == "DomainMapping" {
        return domain_mapping::check(object, settings, review).map(Declared::DomainMapping);
    }
    metadata::check(kind, object, old, review);
    match kind {
        "Service" => {
            let template = revision::check_template(object, settings, review);
            let routing = route::check(object, true, settings, review);
            Some(Declared::Service { template: template?, routing: routing? })
        }
        "Configuration" => {
            Some(Declared::Configuration { template: revision::check_template(object, settings, review)? })
        }
        "Route" => route::check(object, false, settings, review).map(Declared::Route),
        _ => revision::check(object, old.is_some(), settings, review).map(Declared::Revision),
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"][key].as_str().unwrap_or_default()
}
