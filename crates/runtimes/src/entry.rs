//! What a catalogue entry says.
//!
//! In arguments and variables, `{toolchain}` is the language's executable, `{worker}` the folder of the worker's
//! source, `{libraries}` the folder that [`Installer`] filled, and `{shim}` a program with `hearth shim`'s commands.

use std::collections::BTreeMap;
use std::path::Path;

use hearth_model::{DEFAULT_BUILD, Language};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Paths;
use crate::files::{self, Content};

/// Read by the loader or the C library, in every language.
const STARTUP_VARIABLES: [&str; 6] = ["LD_*", "MALLOC_*", "GLIBC_TUNABLES", "OPENSSL_*", "LANG", "LC_*"];
/// What a language's folder holds for the commands and for development.
const NOT_OF_THE_WORKER: [&str; 5] = [crate::catalogue::FILE, "handlers.yaml", "new/*", "lint.*", ".*"];

pub type Words = Vec<&'static str>;
pub type Table = BTreeMap<&'static str, &'static str>;

/// How to find, equip and start one language's worker.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    #[serde(flatten)]
    pub language: Language,
    /// Where its source is, in `workers`.
    #[serde(skip)]
    pub folder: &'static str,
    /// A worker that is only the shim has none.
    pub toolchain: Option<Toolchain>,
    pub installer: Option<Installer>,
    pub builder: Builder,
    /// Run once on `{worker}`, to save each start some work.
    pub precompile: Option<Words>,
    pub command: Words,
    /// Starts a process that makes workers by forking, where the language can.
    pub template_command: Option<Words>,
    #[serde(default)]
    pub env: Table,
    /// Variables that have no effect once the process runs, as patterns for [`fits`].
    #[serde(default)]
    pub startup_variables: Words,
    /// A folder in `{libraries}` that must also be found beside the function's code.
    pub beside_code: Option<&'static str>,
    #[serde(flatten)]
    pub(crate) unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Toolchain {
    /// Names to look for on `PATH`. `{}` stands for a requested version.
    pub executables: Words,
    /// Prints the version of `{toolchain}`, its real path, and then any further paths that a sandbox must see,
    /// each on a line.
    pub probe: Words,
    /// In a pod, where libraries have compiled parts: prints the name of their variant that suits the image, and
    /// the image's own folders of libraries, each on a line.
    pub variant_probe: Option<Words>,
    /// How to install it.
    pub remedy: &'static str,
    /// False where only builds use it.
    #[serde(default = "yes")]
    pub is_needed_to_run: bool,
}

/// Fills `{libraries}`, once per machine: with pinned libraries, and with a worker that has to be compiled.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Installer {
    /// Files of the worker that are copied into `{libraries}` first. A final `/` makes one a folder.
    pub manifests: Words,
    /// Run in `{libraries}`. Each is tried in turn until one succeeds.
    pub commands: Vec<Words>,
    /// What to do when none does.
    pub remedy: &'static str,
    /// False if the result is of use only on this machine, so that hearth's image goes without.
    #[serde(default = "yes")]
    pub is_needed_in_pods: bool,
}

/// What a language's builds run, and what they get of this machine.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Builder {
    /// The file of the default build, which is `build` on a build's `PATH`.
    pub(crate) script: &'static str,
    /// A file of `sh` that is sourced before any build's command, to set variables and make folders.
    pub(crate) prelude: Option<&'static str>,
    /// The `buildcmd` that `hearth deploy` sets, if any.
    pub deploy_command: Option<&'static str>,
    /// The names that the toolchain has on `PATH`.
    #[serde(default)]
    pub aliases: Words,
    /// Further names on `PATH`, each with the start of the shell command that it stands for.
    #[serde(default)]
    wrappers: Table,
    /// Programs that are installed beside the toolchain, or else are on the server's `PATH`.
    #[serde(default)]
    pub companions: Words,
    /// Here `{cache}` is a folder that lasts from one build to the next.
    #[serde(default)]
    env: Table,
    /// The name of the libraries in hearth's image that a builder's pod gets, if it needs any.
    pub libraries: Option<&'static str>,
    /// The operator's variables that reach a build, as patterns for [`fits`].
    #[serde(default)]
    pub passed_variables: Words,
    /// The operator's files that reach a build whole. Each place below its home gets the first that exists.
    /// `~` is the operator's home, and `$NAME` a variable.
    #[serde(default)]
    pub passed_files: BTreeMap<&'static str, Words>,
    /// What builds see of the machine and functions do not, since it may hold a repository's password.
    #[serde(default)]
    pub host_paths: Words,
    pub ini_settings: Option<IniSettings>,
}

/// For a package manager whose settings have to be sifted, since some would break builds.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IniSettings {
    /// Weakest first, and written like [`Builder::passed_files`].
    pub files: Words,
    /// The sections that count, weakest first. A build's own file has the first.
    pub sections: Words,
    /// Of the variables that overrule the files, in any letter case.
    pub variable_prefix: &'static str,
    /// The settings that are passed on, as patterns for [`fits`].
    pub passed: Words,
    /// Where a build finds them, below its home.
    pub own_file: &'static str,
}

impl Worker {
    /// Whether a worker must have this variable from its first instruction.
    pub fn reads_at_start(&self, name: &str) -> bool {
        fits(name, &STARTUP_VARIABLES) || fits(name, &self.startup_variables)
    }

    pub fn uses_shim(&self) -> bool {
        self.command.iter().any(|word| word.contains("{shim}"))
    }

    /// The worker's source files, by relative path, in order.
    pub fn files(&self) -> Vec<(String, Content)> {
        files::list(self.folder, |path| !fits(path, &NOT_OF_THE_WORKER))
    }

    /// Those of them that its installer starts from.
    pub fn manifests(&self) -> Vec<(String, Content)> {
        let names = self.installer.as_ref().map_or(&[][..], |it| &it.manifests);
        let is_named =
            |path: &str, name: &str| path == name || (name.ends_with('/') && path.starts_with(name));
        files::list(self.folder, |path| names.iter().any(|name| is_named(path, name)))
    }

    /// The default build, the prelude and the wrappers, each with its name on a build's `PATH`.
    pub fn build_scripts(&self) -> impl Iterator<Item = (&'static str, Content)> {
        let wrapper = |start| format!("#!/bin/sh\nexec {start} \"$@\"\n").into_bytes().into();
        let wrappers = self.builder.wrappers.iter().map(move |(name, start)| (*name, wrapper(start)));
        let own = [(DEFAULT_BUILD, Some(self.builder.script)), ("build-prelude", self.builder.prelude)];
        wrappers
            .chain(own.into_iter().filter_map(|(name, file)| Some((name, files::read(self.folder, file?)?))))
    }
}

impl Builder {
    /// Its own, and `CACHE_DIR`.
    pub fn variables(&self, paths: &Paths, cache: &Path) -> impl Iterator<Item = (&'static str, String)> {
        let all = self.env.iter().map(|(name, value)| (*name, *value)).chain([("CACHE_DIR", "{cache}")]);
        all.map(|(name, value)| (name, paths.expand(value).replace("{cache}", &cache.to_string_lossy())))
    }
}

/// Whether `name` is one of `patterns`, in which a `*` at one end stands for anything.
pub fn fits(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == *pattern,
    })
}

fn yes() -> bool {
    true
}
