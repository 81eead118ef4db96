//! The controllers of Knative's kinds. They talk to each other only through the objects.

mod known;
mod revision;
mod serving;
mod writes;

use crate::Control;
use crate::controller::Controller;
use crate::exposures::Exposures;
use crate::url_space::UrlSpace;

/// In the order of reconciling: a Revision is published before any route to it.
pub fn controllers(control: &Control, urls: &UrlSpace, exposures: &Exposures) -> Vec<Box<dyn Controller>> {
    vec![
        Box::new(revision::Revisions::new(control)),
        Box::new(serving::Serving::new(control, urls.clone(), exposures.clone())),
    ]
}
