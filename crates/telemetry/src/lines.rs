use std::borrow::Cow;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use crate::Log;
use crate::marks::{self, Piece};

/// Longer lines are split, so that output with no newline cannot grow without bound.
const MAX_LINE_BYTES: usize = 16 << 10;
const READ_BYTES: usize = 16 << 10;
/// Enough to empty a pipe of the usual size. A process may make its own larger, but gains no time by it.
const CATCH_UP_READS: usize = (64 << 10) / READ_BYTES;

/// From each piece of output, makes what is shown. An empty piece ends the output.
pub type OutputFilter = Box<dyn FnMut(&[u8]) -> Vec<u8> + Send + Sync>;

type RequestId = Option<Arc<str>>;

/// Cuts one instance's output into lines. An unfinished line is written when this is dropped.
pub struct LineWriter {
    log: Log,
    instance: Arc<str>,
    container: Option<Arc<str>>,
    filter: Option<OutputFilter>,
    reads_marks: bool,
    /// What may be the start of a mark.
    undecided: Vec<u8>,
    /// Whose output comes next.
    request: RequestId,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    finished: Vec<(RequestId, String)>,
    unfinished: Vec<u8>,
    /// Whose text came last.
    request: RequestId,
}

impl LineWriter {
    pub fn new(log: Log, instance: &str) -> Self {
        let (container, filter, reads_marks, undecided, request, lines) = Default::default();
        Self { log, instance: instance.into(), container, filter, reads_marks, undecided, request, lines }
    }

    pub fn of_container(mut self, container: &str) -> Self {
        self.container = Some(container.into());
        self
    }

    /// For one of hearth's workers, which marks each request's output.
    pub fn of_worker(mut self) -> Self {
        self.reads_marks = true;
        self
    }

    pub fn of_request(mut self, id: Option<&str>) -> Self {
        self.request = id.map(Arc::from);
        self
    }

    pub fn filtered(mut self, filter: Option<OutputFilter>) -> Self {
        self.filter = filter;
        self
    }

    pub fn write(&mut self, output: &[u8]) {
        self.write_and_show(output);
    }

    /// Also returns the output without its marks, for those who pass it on.
    pub fn write_and_show<'a>(&mut self, output: &'a [u8]) -> Cow<'a, [u8]> {
        let shown = if self.reads_marks && (!self.undecided.is_empty() || marks::may_have_mark(output)) {
            Cow::Owned(self.follow_marks(output))
        } else {
            self.add(output);
            Cow::Borrowed(output)
        };
        self.hand_over();
        shown
    }

    /// Writes what waits in `pipe`, which must not block, so that a note on `request` comes after what that
    /// printed. It skips the pause, but not the budget. Returns the output without its marks.
    pub fn catch_up(&mut self, pipe: impl AsFd, request: Option<&str>) -> Vec<u8> {
        let (mut buffer, mut shown) = ([0; READ_BYTES], Vec::new());
        for _ in 0..CATCH_UP_READS {
            if self.log.is_overdrawn() {
                return shown;
            }
            let Ok(length @ 1..) = rustix::io::read(&pipe, &mut buffer) else { break };
            shown.extend_from_slice(&self.write_and_show(&buffer[..length]));
        }
        // Another request may yet finish its line.
        if self.lines.request.as_deref().is_none_or(|id| Some(id) == request) {
            self.finish_line();
        }
        shown
    }

    /// How long to leave further output unread.
    pub fn pause(&self) -> Duration {
        self.log.pause()
    }

    pub fn is_mid_line(&self) -> bool {
        !self.lines.unfinished.is_empty()
    }

    pub fn finish_line(&mut self) {
        self.lines.finish();
        self.hand_over();
    }

    /// Returns the text between them.
    fn follow_marks(&mut self, output: &[u8]) -> Vec<u8> {
        let output = [self.undecided.as_slice(), output].concat();
        let (mut rest, mut all_text) = (output.as_slice(), Vec::with_capacity(output.len()));
        while let Some(piece) = marks::take_piece(&mut rest) {
            match piece {
                Piece::Text(text) => {
                    self.add(text);
                    all_text.extend_from_slice(text);
                }
                // One request's lines share their id's memory.
                Piece::Mark(id) if id == self.lines.request.as_deref() => {
                    self.request = self.lines.request.clone();
                }
                Piece::Mark(id) => self.request = id.map(Arc::from),
            }
        }
        self.undecided = rest.to_vec();
        all_text
    }

    fn add(&mut self, text: &[u8]) {
        match &mut self.filter {
            Some(filter) => self.lines.add(&self.request, &filter(text)),
            None => self.lines.add(&self.request, text),
        }
    }

    fn hand_over(&mut self) {
        let lines = std::mem::take(&mut self.lines.finished);
        if !lines.is_empty() {
            self.log.append(&self.instance, self.container.as_ref(), lines.into_iter());
        }
    }
}

impl Drop for LineWriter {
    fn drop(&mut self) {
        self.add(&[]);
        self.lines.add(&self.request, &self.undecided);
        self.finish_line();
    }
}

impl Lines {
    /// No line holds the text of two requests.
    fn add(&mut self, request: &RequestId, text: &[u8]) {
        if *request != self.request && !text.is_empty() {
            self.finish();
            self.request = request.clone();
        }
        self.cut(text);
    }

    fn finish(&mut self) {
        if !self.unfinished.is_empty() {
            self.cut(b"\n");
        }
    }

    fn cut(&mut self, text: &[u8]) {
        self.unfinished.extend_from_slice(text);
        // A long line that comes in small pieces is not searched again for each.
        if self.unfinished.len() <= MAX_LINE_BYTES && !text.contains(&b'\n') {
            return;
        }
        let mut rest = self.unfinished.as_slice();
        while let Some((line, after)) = split_line(rest) {
            self.finished.push((self.request.clone(), String::from_utf8_lossy(line).into_owned()));
            rest = after;
        }
        self.unfinished = rest.to_vec();
    }
}

fn split_line(output: &[u8]) -> Option<(&[u8], &[u8])> {
    if let Some(end) = output.iter().take(MAX_LINE_BYTES + 1).position(|byte| *byte == b'\n') {
        let line = &output[..end];
        return Some((line.strip_suffix(b"\r").unwrap_or(line), &output[end + 1..]));
    }
    let starts_character = |index: &usize| output[*index] & 0xc0 != 0x80;
    (output.len() > MAX_LINE_BYTES).then(|| {
        let end = (MAX_LINE_BYTES - 3..=MAX_LINE_BYTES).rev().find(starts_character);
        output.split_at(end.unwrap_or(MAX_LINE_BYTES))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(chunks: &[&[u8]]) -> Vec<String> {
        let log = Log::default();
        let mut writer = LineWriter::new(log.clone(), "a");
        chunks.iter().for_each(|chunk| writer.write(chunk));
        drop(writer);
        log.reader(None).take().into_iter().map(|line| line.text).collect()
    }

    #[test]
    fn lines_are_joined_across_reads_and_the_last_needs_no_newline() {
        assert_eq!(lines_of(&[b"on", b"e\r\n\ntw\xc3", b"\xb6\nend"]), ["one", "", "twö", "end"]);
    }

    #[test]
    fn a_long_line_is_split_between_characters() {
        let text = "€".repeat(MAX_LINE_BYTES);
        let lines = lines_of(&[text.as_bytes()]);
        assert!(lines.iter().all(|line| line.len() <= MAX_LINE_BYTES));
        assert_eq!(lines.concat(), text);
    }

    const MARKED: &str = "early\n<a>one\ntw<><a>o\n<><a>half<><b>other\n<>plain\x1f\n<b>end\x1f";

    /// Each line after its request's id, and all that was shown.
    fn read(writer: impl Fn(LineWriter) -> LineWriter, chunk_size: usize) -> (Vec<String>, String) {
        let log = Log::default();
        let mut writer = writer(LineWriter::new(log.clone(), "a"));
        let output = MARKED.replace('<', "\x1fhearth:").replace('>', "\x1e");
        let shown = output.as_bytes().chunks(chunk_size).flat_map(|it| writer.write_and_show(it).to_vec());
        let shown = String::from_utf8(shown.collect()).unwrap();
        drop(writer);
        let lines = log.reader(None).take().into_iter();
        (lines.map(|it| format!("{}|{}", it.request.as_deref().unwrap_or(""), it.text)).collect(), shown)
    }

    #[test]
    fn marks_give_lines_their_requests_wherever_reads_end() {
        for chunk_size in 1..200 {
            let (lines, shown) = read(LineWriter::of_worker, chunk_size);
            assert_eq!(lines, ["|early", "a|one", "a|two", "a|half", "b|other", "|plain\x1f", "b|end\x1f"]);
            assert_eq!(shown, "early\none\ntwo\nhalfother\nplain\x1f\nend");
        }
    }

    #[test]
    fn only_a_workers_output_has_marks() {
        assert_eq!(read(|writer| writer, 100).0[1], "|\x1fhearth:a\x1eone");
    }
}
