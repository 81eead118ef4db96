//! What functions print, kept in memory per function and bounded.

mod lines;
mod log;
pub mod var_log;

pub use lines::{LineWriter, OutputFilter};
pub use log::{Log, LogLine, LogReader, Logs};
