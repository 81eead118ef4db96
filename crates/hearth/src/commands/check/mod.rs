mod text;

use super::input;
use crate::{Globals, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Also exit 1 for a warning that would stop `hearth apply`
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    // Checking must work where there is no home folder.
    let data_dir = globals.data_dir().map(|folder| folder.root().to_owned()).unwrap_or_default();
    let settings = hearth_client::ServerSettings::offline(globals.names_cluster());
    let report = hearth_client::check(&args.input.into_input(&globals.namespace, data_dir), settings);
    let width = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    output::print_lines(match args.output {
        Format::Json => vec![serde_json::to_string_pretty(&report)?],
        Format::Text => text::render(&report, width),
    })?;
    let would_stop = args.strict && report.findings.iter().any(|finding| finding.stops_apply);
    if report.errors == 0 && !would_stop { Ok(()) } else { Err(output::AlreadySaid.into()) }
}
