//! What a write or a deletion makes of an object. Pure: the time and identifiers are passed in.

pub mod collection;
pub mod deletion;
pub mod metadata;
mod validation;
pub mod write;

pub use validation::FieldValidation;
