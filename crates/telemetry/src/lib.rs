//! What functions print, kept per function and bounded, in memory and on disk.

mod archive;
mod backlog;
mod line;
mod lines;
mod log;
mod marks;
mod logs;
mod pace;
mod query;
mod ring;
mod tap;
pub mod var_log;

pub use backlog::Backlog;
pub use line::LogLine;
pub use lines::{LineWriter, OutputFilter};
pub use log::{Log, LogReader};
pub use logs::Logs;
pub use query::{Filter, LogQuery, Since};
pub use tap::Tap;
