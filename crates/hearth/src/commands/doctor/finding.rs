use console::style;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// It matters only to one who wants that part.
    Note,
    Warning,
    /// hearth would not work.
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    subject: String,
    message: String,
    remedy: Option<String>,
}

impl Finding {
    pub fn ok(subject: &str, message: String) -> Self {
        Self { level: Level::Ok, subject: subject.to_owned(), message, remedy: None }
    }

    pub fn new(level: Level, subject: &str, message: String, remedy: &str) -> Self {
        Self { level, subject: subject.to_owned(), message, remedy: Some(remedy.to_owned()) }
    }
}

pub fn render(findings: &[Finding]) -> Vec<String> {
    let width = findings.iter().map(|it| it.subject.len()).max().unwrap_or_default();
    let mut lines = Vec::new();
    for Finding { level, subject, message, remedy } in findings {
        let label = match level {
            Level::Ok => style("ok").green(),
            Level::Note => style("note").cyan(),
            Level::Warning => style("warning").yellow(),
            Level::Error => style("error").red().bold(),
        };
        lines.push(format!("{label:7}  {subject:width$}  {message}"));
        lines.extend(
            remedy.iter().map(|it| format!("{:7}  {:width$}  {} {it}", "", "", style("remedy:").bold())),
        );
    }
    let count = |level| findings.iter().filter(|it| it.level == level).count();
    let verdict = match (count(Level::Error), count(Level::Warning)) {
        (0, 0) => "All is well.",
        (0, _) => "hearth works here, within what the warnings say.",
        _ => "hearth needs the errors mended.",
    };
    lines.extend([String::new(), verdict.to_owned()]);
    lines
}
