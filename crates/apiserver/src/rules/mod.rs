//! What a write or a deletion makes of an object. Pure: the time and identifiers are passed in.

pub mod apply;
pub mod collection;
pub mod deletion;
mod managers;
pub mod metadata;
mod spelling;
mod validation;
pub mod write;

pub use validation::FieldValidation;
