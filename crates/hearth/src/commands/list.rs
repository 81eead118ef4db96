use std::collections::BTreeSet;

use comfy_table::{Row, Table, presets};
use hearth_client::Summary;

use super::connect;
use crate::{Globals, output};

const HEADER: [&str; 6] = ["NAME", "NAMESPACE", "LANGUAGE", "READY", "INSTANCES", "URL"];

#[derive(clap::Args)]
pub struct Args {
    /// How to print the list
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// List those of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let namespace = (!args.all_namespaces).then_some(globals.namespace.as_str());
    let server = connect(globals).await?;
    let functions = hearth_client::list(&server, namespace).await?;
    match args.output {
        Format::Json => output::print_lines([serde_json::to_string_pretty(&functions)?]).map(drop),
        Format::Table if functions.is_empty() => {
            let place = namespace.map(|name| format!(" in namespace {name}")).unwrap_or_default();
            // It is only a hint, and the user may not be allowed to look elsewhere.
            let are_elsewhere = hearth_client::list(&server, None).await.is_ok_and(|all| !all.is_empty());
            let advice = match are_elsewhere {
                true => "Other namespaces have some: list them all with -A, or one namespace's with -n NAME.",
                false => "Make one with `hearth deploy PATH`.",
            };
            output::say(&format!("There are no functions or Services{place}. {advice}"));
            Ok(())
        }
        Format::Table => {
            output::print_lines([table(HEADER, functions.iter().map(|it| row(it, &functions)))])?;
            let problems: BTreeSet<_> = functions.iter().flat_map(|it| &it.problems).collect();
            problems.iter().for_each(|it| output::say(&output::labelled("warning", it)));
            Ok(())
        }
    }
}

/// A name that two functions share is shown as commands need it. `all` are sorted by namespace and name.
fn row(function: &Summary, all: &[Summary]) -> [String; 6] {
    let Summary { name, namespace, kind, dialect, .. } = function;
    let first = all.partition_point(|it| (&it.namespace, &it.name) < (namespace, name));
    let mut namesakes =
        all.iter().skip(first).take_while(|it| (&it.namespace, &it.name) == (namespace, name));
    let is_shared = namesakes.any(|it| it.kind == *kind && it.dialect != *dialect);
    [
        if is_shared { format!("{dialect}/{name}") } else { name.clone() },
        function.namespace.clone(),
        language(function).to_owned(),
        readiness(function),
        function.instances.to_string(),
        function.url.as_deref().unwrap_or("-").to_owned(),
    ]
}

pub fn table(header: impl Into<Row>, rows: impl Iterator<Item = impl Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}

pub fn language(function: &Summary) -> &str {
    function.language.as_deref().unwrap_or(if function.image.is_some() { "container" } else { "-" })
}

pub fn readiness(function: &Summary) -> String {
    if function.ready { "yes".to_owned() } else { format!("no ({})", function.reason) }
}
