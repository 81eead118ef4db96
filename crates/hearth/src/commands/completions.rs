use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the output
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    // The generators would offer the hidden roles too.
    let all = Cli::command();
    let mut public = clap::Command::new("hearth")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "hearth", &mut script);
    output::print(script).map(drop)
}
