//! The shim alone. Linked statically, it runs in any image.

use std::process::ExitCode;

fn main() -> ExitCode {
    hearth_shim::run_if_asked().unwrap_or_else(hearth_shim::usage)
}
