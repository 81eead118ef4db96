//! `hearth backup` and `hearth restore`.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hearth_backup::{Few, KeyChoice, Output};
use hearth_client::{DataDir, format_bytes};

use crate::{Globals, output};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write or replace, or - for standard output
    file: PathBuf,
    /// Leave out the key of the Secrets, which you then must keep yourself
    #[arg(long)]
    without_key: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `hearth backup` wrote, or - for standard input
    file: PathBuf,
}

pub fn back_up(args: &BackupArgs, globals: &Globals) -> anyhow::Result<()> {
    let (folder, mut stdout) = (data_dir(globals, "backup")?, std::io::stdout());
    let to = match args.file == Path::new("-") {
        true if stdout.is_terminal() => bail!("a backup is not text; name a file, or redirect the output"),
        true => Output::Stream(&mut stdout),
        false => Output::File(&args.file),
    };
    let key = if args.without_key { KeyChoice::LeaveOut } else { KeyChoice::Include };
    let made = hearth_backup::back_up(folder.root(), to, key)?;
    let (root, size) = (folder.root().display(), format_bytes(made.bytes));
    output::say(&format!("backed up {root}: {} files, with {size}", made.files));
    output::say(match made.has_key {
        _ if made.is_in_the_clear => {
            "it holds the server's credentials and, from this older folder, unencrypted Secrets"
        }
        true => {
            "it holds the server's credentials and the key of the Secrets, so guard it as you do the server"
        }
        false => {
            "it holds the server's credentials, and no key: encrypted Secrets will need the server's key file"
        }
    });
    if !(made.has_key || made.is_in_the_clear || args.without_key) {
        let warning = format!(
            "the key of the Secrets is not at {root}/state/secrets.key. Unless the server is given --key-file, \
             find it: Secrets cannot be restored without it"
        );
        output::say(&output::labelled("warning", &warning));
    }
    if let Few { count: count @ 1.., first } = &made.changed {
        let warning =
            format!("files that changed while they were read may be torn: {count}, such as {first:?}");
        output::say(&output::labelled("warning", &warning));
    }
    if let Few { count: count @ 1.., first } = &made.left_out {
        bail!(
            "the backup was written, but lacks files that this user may not read or that lie too deep: {count}, \
             such as {first:?}. Root may read all"
        );
    }
    Ok(())
}

pub fn restore(args: &RestoreArgs, globals: &Globals) -> anyhow::Result<()> {
    let (folder, stdin) = (data_dir(globals, "restore")?, std::io::stdin());
    let mut backup: Box<dyn Read> = match args.file == Path::new("-") {
        true if stdin.is_terminal() => bail!("a backup cannot be typed; name a file, or redirect the input"),
        true => Box::new(stdin),
        false => {
            Box::new(File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?)
        }
    };
    let restored = hearth_backup::restore(folder.root(), &mut backup, hearth_sandbox::SANDBOX_ID)?;
    let (root, key) = (folder.root().display(), if restored.needs_key { " --key-file FILE" } else { "" });
    output::say(&format!("restored {root}; serve it with `hearth up --data-dir {root}{key}`"));
    if restored.needs_key {
        output::say("the backup holds no key, so FILE is the one that its Secrets were encrypted with");
    }
    Ok(())
}

fn data_dir(globals: &Globals, command: &str) -> anyhow::Result<DataDir> {
    if globals.names_cluster() {
        bail!(
            "`hearth {command}` works on a data folder; run it on the server's machine, with no kubeconfig"
        );
    }
    globals.data_dir()
}
