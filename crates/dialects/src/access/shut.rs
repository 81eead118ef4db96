//! A trigger that was stored unjudged and cannot be read keeps its URLs, and admits nobody. Without it, a wider
//! route to the same function would serve what it was meant to guard.

use serde_json::{Value, json};

use super::Rules;
use super::annotations::{VISIBILITY, field};
use crate::Place;
use crate::review::Review;
use crate::status::Verdict;

/// What `check` reads in spite of its refusals. One value of a wrong type leaves it nothing, so it is then
/// given only the texts at `essentials`, which are pointers into the spec.
pub(crate) fn salvage<T>(
    object: &Value,
    place: &Place,
    essentials: &[&str],
    check: impl Fn(&mut Value, &mut Review) -> Option<T>,
) -> Option<(T, Review)> {
    let attempt = |mut object: Value| {
        let mut review = Review::at(place);
        check(&mut object, &mut review).map(|read| (read, review))
    };
    attempt(object.clone()).or_else(|| {
        let mut spec = json!({});
        for pointer in essentials {
            if let Some(text) = object["spec"].pointer(pointer).filter(|it| it.is_string()) {
                *pointer.split('/').skip(1).fold(&mut spec, |part, key| &mut part[key]) = text.clone();
            }
        }
        attempt(json!({"metadata": object["metadata"], "spec": spec}))
    })
}

impl Rules {
    /// A private route closes only the public ways to its own functions, so one stays private only if
    /// `review` has nothing against that, and it `names_functions`.
    pub(crate) fn shut(&mut self, cause: &Verdict, names_functions: bool, review: &Review) {
        self.fault = Some(cause.message.clone());
        self.is_private &= names_functions && !review.has_refused(&field(VISIBILITY));
    }
}
