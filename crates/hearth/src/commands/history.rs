use hearth_client::{CanaryState, History, Version, printable};

use super::connect;
use super::list::{Format, table};
use crate::{Globals, output};

const HEADER: [&str; 5] = ["VERSION", "CREATED", "TRAFFIC", "CODE", "CHANGE"];

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service
    name: String,
    /// How to print the versions
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let history = hearth_client::history(&connect(globals).await?, &globals.namespace, &args.name).await?;
    print(&history, args.output)
}

/// Only the versions that have requests or a tag, and a canary.
pub fn print_traffic(mut history: History, format: Format) -> anyhow::Result<()> {
    history.versions.retain(|it| it.percent > 0 || it.current || it.is_canary() || !it.tags.is_empty());
    print(&history, format)
}

fn print(history: &History, format: Format) -> anyhow::Result<()> {
    if let Format::Json = format {
        return output::print_lines([serde_json::to_string_pretty(history)?]).map(drop);
    }
    if history.versions.is_empty() {
        output::say(&format!("No version of {} has served yet.", history.name));
    } else {
        output::print_lines([table(HEADER, history.versions.iter().map(row))])?;
    }
    for tag in history.versions.iter().flat_map(|version| &version.tags) {
        tag.url.iter().for_each(|url| output::say(&format!("{} is at {url}", tag.name)));
    }
    if let Some(canary) = &history.canary {
        output::say(&output::labelled(label(canary.state), &printable(&canary.message)));
    }
    history.note.iter().for_each(|note| output::say(&output::labelled("note", &printable(note))));
    Ok(())
}

fn row(version: &Version) -> [String; 5] {
    let or_dash = |text: &str| if text.is_empty() { "-" } else { text }.to_owned();
    let marks =
        version.current.then_some("current").into_iter().chain(version.tags.iter().map(|tag| &*tag.name));
    let marks = Vec::from_iter(marks).join(", ");
    [
        if marks.is_empty() { version.id.clone() } else { format!("{} ({marks})", version.id) },
        or_dash(&version.created),
        if version.percent > 0 { format!("{}%", version.percent) } else { or_dash("") },
        or_dash(&version.code),
        match &version.problem {
            Some(problem) => format!("{} (unusable: {problem:.80})", version.change).trim_start().to_owned(),
            None => or_dash(&version.change),
        },
    ]
    .map(|cell| printable(&cell).into_owned())
}

fn label(state: CanaryState) -> &'static str {
    match state {
        CanaryState::Running => "canary running",
        CanaryState::Held => "canary held",
        CanaryState::Promoting => "canary succeeded",
        CanaryState::Failed => "canary failed",
        CanaryState::Blocked => "canary blocked",
    }
}
