//! Who owns which field: what `managedFields` records, and what server-side apply makes of that. Pure.

mod compare;
mod field_set;
mod merge;
mod place;
mod records;

pub use compare::{Changes, fields_of};
pub use field_set::FieldSet;
pub use merge::{find_duplicate, merge, prune};
pub use place::Place;
pub use records::{Conflict, Manager, Operation, Records};
