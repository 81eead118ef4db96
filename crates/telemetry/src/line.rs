use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The `instance` of a note about a function, as opposed to something that it printed.
pub(crate) const HEARTH: &str = "hearth";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Timestamp,
    /// The instance that printed it, or `hearth` for a note about the function.
    pub instance: Arc<str>,
    /// Which of the instance's containers, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Arc<str>>,
    /// The id of the request that it belongs to, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Arc<str>>,
    pub text: String,
    /// For a note that stands for lost lines, how many.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub dropped: u64,
}

impl LogLine {
    pub fn new(time: Timestamp, instance: Arc<str>, text: String) -> Self {
        Self { time, instance, container: None, request: None, text, dropped: 0 }
    }

    /// The note that stands for `dropped` lines.
    pub fn gap(time: Timestamp, dropped: u64) -> Self {
        let text = format!("[{dropped} lines are left out: they came faster than they could be passed on]");
        Self { dropped, ..Self::new(time, HEARTH.into(), text) }
    }

    /// About how much memory it takes. All budgets go by this, so that empty lines are not free.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.request.as_ref().map_or(0, |id| id.len())
    }

    /// Appends it as one line of JSON.
    pub fn write_json(&self, output: &mut Vec<u8>) {
        // Neither the fields nor a `Vec` can fail.
        _ = serde_json::to_writer(&mut *output, self);
        output.push(b'\n');
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Lines that arrived together. Readers share them, so that none copies text while a writer waits.
pub(crate) type Batch = Arc<[LogLine]>;

pub(crate) fn size_of_all(lines: &[LogLine]) -> usize {
    lines.iter().map(LogLine::size).sum()
}
