use std::sync::Arc;

use crate::Log;

/// Longer lines are split, so that output with no newline cannot grow without bound.
const MAX_LINE_BYTES: usize = 16 << 10;

/// From each piece of output, makes what is shown. An empty piece ends the output.
pub type OutputFilter = Box<dyn FnMut(&[u8]) -> Vec<u8> + Send + Sync>;

/// Cuts one instance's output into lines. An unfinished line is written when this is dropped.
pub struct LineWriter {
    log: Log,
    instance: Arc<str>,
    container: Option<Arc<str>>,
    filter: Option<OutputFilter>,
    unfinished: Vec<u8>,
}

impl LineWriter {
    pub fn new(log: Log, instance: &str) -> Self {
        Self { log, instance: instance.into(), container: None, filter: None, unfinished: Vec::new() }
    }

    pub fn of_container(mut self, container: &str) -> Self {
        self.container = Some(container.into());
        self
    }

    pub fn filtered(mut self, filter: Option<OutputFilter>) -> Self {
        self.filter = filter;
        self
    }

    pub fn write(&mut self, output: &[u8]) {
        match self.filter.as_mut().map(|filter| filter(output)) {
            Some(shown) => self.append(&shown),
            None => self.append(output),
        }
    }

    fn append(&mut self, output: &[u8]) {
        self.unfinished.extend_from_slice(output);
        let mut rest = self.unfinished.as_slice();
        let lines = std::iter::from_fn(|| {
            let (line, after) = split_line(rest)?;
            rest = after;
            Some(String::from_utf8_lossy(line).into_owned())
        });
        self.log.append(&self.instance, self.container.as_ref(), lines);
        self.unfinished = rest.to_vec();
    }

    pub fn is_mid_line(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn finish_line(&mut self) {
        if self.is_mid_line() {
            self.append(b"\n");
        }
    }
}

impl Drop for LineWriter {
    fn drop(&mut self) {
        if self.filter.is_some() {
            self.write(&[]);
        }
        self.finish_line();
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
}
