//! What holds for this crate's parsers, whatever the input. Property tests and fuzz targets both check it.

#![allow(clippy::unwrap_used)]

pub mod cron;
pub mod names;
pub mod routes;
