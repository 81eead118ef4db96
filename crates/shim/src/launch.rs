//! Waits in a pool for a function that is compiled into a worker of its own, and then becomes that.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::executable::{Executable, Format, explain, format_of, only_file};
use crate::frames::Frame;
use crate::link::{Link, Load};

const REMEDY: &str = "give the Package its source, which hearth then builds";

pub fn run(name: &str) -> io::Result<()> {
    crate::signals::exit_on_sigterm()?;
    let mut link = Link::inherit()?;
    let Some(load) = link.wait_for_load()? else { return Ok(()) };
    let Err(cause) = become_function(name, &load);
    link.send(&Frame::failed(0, cause))
}

fn become_function(name: &str, load: &Load) -> Result<Infallible, String> {
    let path = find(&load.code, name)
        .ok_or_else(|| format!("the function's code has no executable named {name}; {REMEDY}"))?;
    let shown = path.display().to_string();
    let unreadable = |error| format!("cannot read {shown}: {error}");
    match fs::File::open(&path).and_then(format_of).map_err(unreadable)? {
        Format::Program => {}
        Format::Foreign(what) => return Err(format!("{shown} {what}")),
        Format::Library => {
            return Err(format!(
                "{shown} is a plugin, which only the server that it was built for can load; {REMEDY}, or \
                 annotate the Environment with `hearth/runtime: image` to run its image's own server"
            ));
        }
        Format::Other => return Err(format!("{shown} is not compiled; {REMEDY}")),
    }
    let executable = Executable::open(&path).map_err(unreadable)?;
    let error = executable
        .command()
        .envs(&load.env)
        .env("HEARTH_CONVENTION", &load.convention)
        .env("HEARTH_ENTRYPOINT", &load.entrypoint)
        .env("HEARTH_CODE", &load.code)
        .exec();
    Err(explain(&shown, &error))
}

fn find(code: &Path, name: &str) -> Option<PathBuf> {
    [code.join(name), code.to_owned()].into_iter().find(|path| path.is_file()).or_else(|| only_file(code))
}
