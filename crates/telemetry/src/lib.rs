//! What functions print, kept per function and bounded, in memory and on disk.

mod archive;
mod backlog;
mod file_name;
mod line;
mod lines;
mod log;
mod logs;
mod marks;
mod pace;
mod query;
mod ring;
mod tap;
pub mod var_log;

pub use archive::{FORMAT as LOG_FORMAT, newest_format as newest_log_format};
pub use backlog::{Backlog, KEPT_SINCE_HEADER};
pub use file_name::with_file_name;
pub use line::LogLine;
pub use lines::{LineWriter, OutputFilter};
pub use log::{Log, LogReader};
pub use logs::Logs;
pub use query::{Filter, LogQuery, MIN_ID_PREFIX, Since};
pub use tap::Tap;
