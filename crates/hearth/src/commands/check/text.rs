//! A report for people. Off a terminal, each finding is one line, as editors and `grep` want it.

use console::style;
use hearth_client::{Difference, Finding, Level, Report};

const MAX_WIDTH: usize = 100;
const INDENT: &str = "    ";
const MAX_OBJECTS_NAMED: usize = 3;

/// `terminal` is its width, if there is one.
pub fn render(report: &Report, terminal: Option<usize>) -> Vec<String> {
    let width = terminal.unwrap_or(MAX_WIDTH).min(MAX_WIDTH);
    let mut lines = Vec::new();
    // What needs doing comes last, next to the prompt.
    if !report.differences.is_empty() {
        lines.push(style("Where hearth differs from Fission").bold().to_string());
        for difference in &report.differences {
            lines.push(format!("  {}: {}", style(difference.subject).cyan(), concerned(difference)));
            lines.extend(wrapped(&difference.message, width));
        }
        lines.push(String::new());
    }
    for level in [Level::Warning, Level::Error] {
        let findings: Vec<_> = report.findings.iter().filter(|finding| finding.severity == level).collect();
        lines.extend(findings.iter().flat_map(|it| finding(it, terminal.map(|_| width))));
        lines.extend((!findings.is_empty()).then(String::new));
    }
    lines.push(summary(report));
    lines.into_iter().map(|line| line.trim_end().to_owned()).collect()
}

fn finding(finding: &Finding, width: Option<usize>) -> Vec<String> {
    let Finding { severity, place, message, stops_apply } = finding;
    let (label, mark) = match severity {
        Level::Error => (style("error").red(), ""),
        Level::Warning => (style("warning").yellow(), if *stops_apply { " [stops apply]" } else { "" }),
    };
    let mut heading = vec![style(printable(&place.position())).bold().to_string(), label.bold().to_string()];
    heading.extend(place.object.iter().chain(&place.field).map(|part| printable(part)));
    let (heading, message) = (heading.join(": "), format!("{}{mark}", printable(message)));
    match width {
        Some(width) => [heading].into_iter().chain(wrapped(&message, width)).collect(),
        None => vec![format!("{heading}: {message}")],
    }
}

fn concerned(difference: &Difference) -> String {
    let mut objects: Vec<_> = difference.places.iter().filter_map(|place| place.object.as_deref()).collect();
    objects.dedup();
    match objects.split_at_checked(MAX_OBJECTS_NAMED) {
        Some((named, rest)) if rest.len() > 1 => format!("{} and {} more", named.join(", "), rest.len()),
        _ => objects.join(", "),
    }
}

fn summary(report: &Report) -> String {
    let gaps = report.findings.iter().filter(|finding| finding.stops_apply).count();
    let verdict = match (report.errors, gaps) {
        (0, 0) => style("Ready for `hearth apply`.").green(),
        (0, _) => style("`hearth apply` needs what is marked [stops apply].").yellow(),
        _ => style("`hearth apply` would apply nothing.").red(),
    };
    format!(
        "Checked {} in {}: {}, {}. {}",
        counted(report.objects, "object"),
        counted(report.files, "file"),
        counted(report.errors, "error"),
        counted(report.warnings, "warning"),
        verdict.bold()
    )
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A manifest's text must not break a line or steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(format!("{INDENT}{word}")),
        }
    }
    lines
}
