//! The controllers of Knative's kinds. They talk to each other only through the objects.

mod revision;

use crate::Control;
use crate::controller::Controller;

/// In the order of reconciling: a Revision is published before any route to it.
pub fn controllers(control: &Control) -> Vec<Box<dyn Controller>> {
    vec![Box::new(revision::Revisions::new(control))]
}
