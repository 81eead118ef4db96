//! What an HTTP trigger of any dialect depends on.

use std::collections::HashMap;

use hearth_dialects::access::{Exposure, Standing};
use hearth_dialects::status::{Input, Truth, Verdict};
use hearth_dialects::verdicts;
use hearth_model::{Destination, ObjectRef};

use crate::rollouts::Offer;

/// Its functions, the Secrets that it names, and the trigger of its own kind that it has lost to.
pub fn needs(
    trigger: &ObjectRef,
    destinations: &[Destination],
    exposure: &Exposure,
    standing: &Standing,
) -> Vec<ObjectRef> {
    let winner =
        standing.losses.first().map(|loss| &loss.winner).filter(|it| it.resource == trigger.resource);
    let objects = destinations.iter().map(|destination| &destination.target).chain(winner).cloned();
    objects.chain(exposure.secrets(trigger)).chain(exposure.tls.secret(trigger)).collect()
}

/// Adds to `inputs` what the verdict has relied on.
pub fn worst_offer(
    destinations: &[Destination],
    offers: &HashMap<ObjectRef, Offer>,
    inputs: &mut Vec<Input>,
) -> Verdict {
    let all = destinations.iter().filter_map(|Destination { target, weight }| {
        let Some(offer) = offers.get(target) else { return Some(verdicts::missing(target)) };
        // A function that gets no requests need only exist.
        let offer = (*weight > 0).then_some(offer)?;
        inputs.extend(offer.inputs.iter().cloned());
        Some(verdicts::inherited(target, &offer.verdict))
    });
    let worst = all.min_by_key(|verdict| (verdict.status != Truth::False, verdict.status == Truth::True));
    worst.unwrap_or_else(|| verdicts::serving(&[]))
}
