use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::connect;
use crate::{Globals, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the output
    #[arg(long, value_enum, default_value_t = Shell::Sh)]
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    /// Also bash and zsh
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let variables = hearth_client::tool_variables(&connect(globals).await?, &globals.namespace);
    let script: Vec<u8> = variables.iter().flat_map(|(name, value)| args.shell.export(name, value)).collect();
    output::print(script).map(drop)
}

impl Shell {
    /// In bytes, since a path need not be UTF-8.
    fn export(self, name: &str, value: &OsStr) -> Vec<u8> {
        let mut line = match self {
            Self::Sh => format!("export {name}='"),
            Self::Fish => format!("set -gx {name} '"),
        }
        .into_bytes();
        for &byte in value.as_bytes() {
            match (self, byte) {
                (Self::Sh, b'\'') => line.extend(br"'\''"),
                (Self::Fish, b'\'' | b'\\') => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
        // The semicolon keeps the lines apart in `eval $(hearth env)`, which joins them.
        line.extend(b"';\n");
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_text() {
        let export = |shell: Shell| String::from_utf8(shell.export("A", r"it's $x \".as_ref())).unwrap();
        assert_eq!(export(Shell::Sh), "export A='it'\\''s $x \\';\n");
        assert_eq!(export(Shell::Fish), "set -gx A 'it\\'s $x \\\\';\n");
    }
}
