//! Names the usual causes of a syntax error, which a parser reports only by their consequence.

/// A parser may stumble a few lines after the cause.
const LINES_BEFORE: usize = 3;

/// The line of the likely cause of an error on `line`, and what to do.
pub fn likely_cause(text: &str, line: u64) -> Option<(u64, &'static str)> {
    let lines: Vec<_> = (1..=line).zip(text.lines()).collect();
    lines.iter().rev().take(LINES_BEFORE + 1).find_map(|(number, line)| Some((*number, flaw(line)?)))
}

/// The same, where the line of the error is not known.
pub fn first_flaw(text: &str) -> Option<(u64, &'static str)> {
    (1..).zip(text.lines()).find_map(|(number, line)| Some((number, flaw(line)?)))
}

fn flaw(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches(' ');
    Some(match content {
        _ if content.starts_with('#') => return None,
        _ if content.starts_with("```") => "remove the Markdown fence",
        _ if content.starts_with("<<<<<<< ") => "resolve the merge conflict",
        _ if content.starts_with("//") => "remove the comment: neither JSON nor YAML has //",
        _ if content.starts_with('\u{a0}') || content.contains(":\u{a0}") => {
            "replace the no-break space, as from a web page, with a plain one"
        }
        _ if content.starts_with('\t') && !content.trim_start().starts_with(['"', '{', '}', '[', ']']) => {
            "indent with spaces, not tabs"
        }
        _ if content.contains("{{") => {
            "render the template first, as with `helm template`, or put the value in quotes"
        }
        _ if content.contains(": @") => "put a value that starts with @ in quotes",
        _ if content.contains(": * ") || content.contains(": */") => {
            "put a value that starts with * in quotes"
        }
        _ => return None,
    })
}
