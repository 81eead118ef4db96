use hearth_model::{Convention, Language};

use crate::builders::{self, Builder};
use crate::starters::{self, Starter};

/// Read by the loader or the C library, in every language.
const STARTUP_VARIABLES: [&str; 6] = ["LD_*", "MALLOC_*", "GLIBC_TUNABLES", "OPENSSL_*", "LANG", "LC_*"];

/// How to find, equip and start one language's worker.
///
/// In arguments and variables, `{toolchain}` is the language's executable, `{worker}` the folder of
/// the worker's source and `{libraries}` the folder that [`Installer`] filled.
#[derive(Debug)]
pub struct Worker {
    pub language: Language,
    /// Where its source is, in `workers`.
    pub folder: &'static str,
    /// Names to look for on `PATH`. `{}` stands for a requested version.
    pub executables: &'static [&'static str],
    /// Makes an executable print its version and, on a second line, its real path.
    pub probe: &'static [&'static str],
    pub installer: Installer,
    pub builder: Builder,
    pub starter: Starter,
    /// Run once on `{worker}`, to save each start some work.
    pub precompile: Option<&'static [&'static str]>,
    pub command: &'static [&'static str],
    /// Starts a process that makes workers by forking, where the language can.
    pub template_command: Option<&'static [&'static str]>,
    pub env: &'static [(&'static str, &'static str)],
    /// Variables that have no effect once the process runs. A final `*` stands for any ending.
    pub startup_variables: &'static [&'static str],
    /// A folder in `{libraries}` that must also be found beside the function's code.
    pub beside_code: Option<&'static str>,
}

impl Worker {
    /// Whether a worker must have this variable from its first instruction.
    pub fn reads_at_start(&self, name: &str) -> bool {
        let fits =
            |pattern: &&str| pattern.strip_suffix('*').map_or(name == *pattern, |it| name.starts_with(it));
        STARTUP_VARIABLES.iter().chain(self.startup_variables).any(fits)
    }
}

/// Installs a worker's pinned libraries with the language's own package manager.
#[derive(Debug)]
pub struct Installer {
    /// Files of the worker that say what to install. They are copied into `{libraries}`.
    pub manifests: &'static [&'static str],
    /// Run in `{libraries}`. Each is tried in turn until one succeeds.
    pub commands: &'static [&'static [&'static str]],
    /// What to do when none does.
    pub remedy: &'static str,
}

pub fn catalogue() -> &'static [Worker] {
    &[PYTHON, PYTHON_FASTAPI, PYTHON_KUBELESS, NODE, NODE_KUBELESS]
}

const PYTHON: Worker = Worker {
    language: Language {
        name: "python",
        family: "python",
        convention: Convention::Fission,
        title: "Python",
        image_names: &["python-env"],
        default_image: "ghcr.io/fission/python-env",
        minimum_version: "3.10",
        extensions: &["py"],
        dependency_file: "requirements.txt",
        requests_per_instance: 32,
    },
    folder: "python",
    executables: &["python{}", "python3"],
    probe: &[
        "-ISc",
        "import os, sys; print('%d.%d.%d' % sys.version_info[:3]); \
         print(os.path.realpath(getattr(sys, '_base_executable', sys.executable)))",
    ],
    installer: Installer {
        manifests: &["requirements.txt"],
        commands: &[
            &["{toolchain}", "-m", "pip", "install", "--no-input", "--target", ".", "-r", "requirements.txt"],
            &["pip3", "--python", "{toolchain}", "install", "--target", ".", "-r", "requirements.txt"],
        ],
        remedy: "check that pip is installed (python3-pip on Debian) and can reach its package index",
    },
    builder: builders::PYTHON,
    starter: starters::PYTHON,
    precompile: Some(&["{toolchain}", "-IS", "-m", "compileall", "-q", "{worker}"]),
    command: &["{toolchain}", "-S", "{worker}/main.py", "{libraries}"],
    template_command: Some(&["{toolchain}", "-S", "{worker}/template.py", "{libraries}"]),
    env: &[],
    startup_variables: &["PYTHON*"],
    beside_code: None,
};

const FASTAPI_PINS: &str = "requirements-fastapi.txt";

/// The same worker, with FastAPI in the place of Flask.
const PYTHON_FASTAPI: Worker = Worker {
    language: Language {
        name: "python-fastapi",
        family: "python-fastapi",
        title: "Python (FastAPI)",
        image_names: &["python-fastapi-env"],
        default_image: "ghcr.io/fission/python-fastapi-env",
        minimum_version: "3.11",
        // No file's name tells it from Python.
        extensions: &[],
        ..PYTHON.language
    },
    installer: Installer {
        manifests: &[FASTAPI_PINS],
        commands: &[
            &["{toolchain}", "-m", "pip", "install", "--no-input", "--target", ".", "-r", FASTAPI_PINS],
            &["pip3", "--python", "{toolchain}", "install", "--target", ".", "-r", FASTAPI_PINS],
        ],
        ..PYTHON.installer
    },
    command: &["{toolchain}", "-S", "{worker}/main.py", "{libraries}", "--fastapi"],
    template_command: Some(&["{toolchain}", "-S", "{worker}/template.py", "{libraries}", "--fastapi"]),
    ..PYTHON
};

const KUBELESS_PINS: &str = "requirements-kubeless.txt";

/// The same worker, with Bottle in the place of Flask.
const PYTHON_KUBELESS: Worker = Worker {
    language: for_kubeless("python-kubeless", PYTHON.language),
    installer: Installer {
        manifests: &[KUBELESS_PINS],
        commands: &[
            &["{toolchain}", "-m", "pip", "install", "--no-input", "--target", ".", "-r", KUBELESS_PINS],
            &["pip3", "--python", "{toolchain}", "install", "--target", ".", "-r", KUBELESS_PINS],
        ],
        ..PYTHON.installer
    },
    command: &["{toolchain}", "-S", "{worker}/main.py", "{libraries}", "--kubeless"],
    template_command: Some(&["{toolchain}", "-S", "{worker}/template.py", "{libraries}", "--kubeless"]),
    ..PYTHON
};

const NODE: Worker = Worker {
    language: Language {
        name: "node",
        family: "node",
        convention: Convention::Fission,
        title: "Node.js",
        image_names: &["node-env", "nodejs-env"],
        default_image: "ghcr.io/fission/node-env",
        minimum_version: "18",
        extensions: &["js", "mjs", "cjs"],
        dependency_file: "package.json",
        requests_per_instance: 100,
    },
    folder: "node",
    executables: &["node{}", "node", "nodejs"],
    probe: &["-p", "process.versions.node + '\\n' + process.execPath"],
    installer: Installer {
        manifests: &["package.json", "package-lock.json"],
        commands: &[&["npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"]],
        remedy: "check that npm is installed and can reach its registry",
    },
    builder: builders::NODE,
    starter: starters::NODE,
    precompile: None,
    command: &["{toolchain}", "{worker}/main.js", "{libraries}"],
    template_command: None,
    env: &[],
    startup_variables: &[
        "NODE_OPTIONS",
        "NODE_PATH",
        "NODE_EXTRA_CA_CERTS",
        "NODE_DEBUG",
        "NODE_ICU_DATA",
        "UV_*",
    ],
    beside_code: Some("node_modules"),
};

/// The same worker, with Express 4 in the place of Express 5.
const NODE_KUBELESS: Worker = Worker {
    language: for_kubeless("node-kubeless", NODE.language),
    installer: Installer {
        manifests: &["kubeless/package.json", "kubeless/package-lock.json"],
        commands: &[&["npm", "ci", "--prefix=kubeless", "--ignore-scripts", "--no-audit", "--no-fund"]],
        ..NODE.installer
    },
    builder: builders::NODE_KUBELESS,
    command: &["{toolchain}", "{worker}/main.js", "{libraries}/kubeless", "--kubeless"],
    beside_code: None,
    ..NODE
};

/// A runtime's ID selects such a worker, and no image or file name does.
const fn for_kubeless(name: &'static str, language: Language) -> Language {
    Language { name, convention: Convention::Kubeless, image_names: &[], extensions: &[], ..language }
}
