use hearth_model::DEFAULT_BUILD;

use crate::Paths;

/// What a language's builds run, and what they get of this machine.
#[derive(Debug)]
pub struct Builder {
    /// The default build, which is `build` on a build's `PATH`.
    pub script: &'static str,
    /// The `buildcmd` that `hearth deploy` sets, if any.
    pub deploy_command: Option<&'static str>,
    /// The names that the toolchain has on `PATH`.
    pub aliases: &'static [&'static str],
    /// Further names on `PATH`, each with the start of the shell command that it stands for.
    pub wrappers: &'static [(&'static str, &'static str)],
    /// Programs that are installed beside the toolchain, or else are on the server's `PATH`.
    pub companions: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    pub package_manager: PackageManager,
    /// Whether the default build runs a part of the worker, with pinned libraries. hearth's image has those
    /// under this name, apart from the worker's own, which every pod of a pool copies.
    pub libraries: Option<&'static str>,
}

impl Builder {
    /// Its own, and where the worker's source and libraries are, for a build that needs them.
    pub fn variables(&self, paths: &Paths) -> impl Iterator<Item = (&'static str, String)> {
        let places = [("HEARTH_SOURCE", "{worker}"), ("HEARTH_LIBRARIES", "{libraries}")];
        let all = self.env.iter().copied().chain(self.libraries.map(|_| places).into_iter().flatten());
        all.map(|(name, value)| (name, paths.expand(value)))
    }

    /// The default build and the wrappers, each with its name on `PATH`.
    pub fn scripts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let wrappers =
            self.wrappers.iter().map(|(name, start)| (*name, format!("#!/bin/sh\nexec {start} \"$@\"\n")));
        wrappers.chain([(DEFAULT_BUILD, self.script.to_owned())])
    }
}

/// How the operator tells a package manager of its index, proxy and certificates.
#[derive(Debug)]
pub struct PackageManager {
    /// INI files, weakest first. `~` is the home, and `$NAME` a variable.
    pub config_files: &'static [&'static str],
    /// The sections that count, weakest first. A build's own file has the first.
    pub sections: &'static [&'static str],
    /// Of the variables that overrule the files, in any letter case.
    pub variable_prefix: &'static str,
    /// Those that are passed on, with `*` for any start. Others, such as where to install, would break builds.
    pub settings: &'static [&'static str],
    /// Where a build finds them, below its home.
    pub own_config_file: &'static str,
}

pub(crate) const PYTHON: Builder = Builder {
    script: include_str!("../workers/python/build.sh"),
    deploy_command: None,
    aliases: &["python3", "python"],
    wrappers: &[("pip3", "python3 -m pip"), ("pip", "python3 -m pip")],
    companions: &[],
    env: &[
        // Ties bytecode to the source's hash instead of its time, which an archive does not keep.
        ("SOURCE_DATE_EPOCH", "315532800"),
        ("PYTHONUNBUFFERED", "1"),
        ("PIP_NO_INPUT", "1"),
        ("PIP_PROGRESS_BAR", "off"),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ],
    package_manager: PackageManager {
        config_files: &[
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            "~/.pip/pip.conf",
            "~/.config/pip/pip.conf",
            "$XDG_CONFIG_HOME/pip/pip.conf",
            "$PIP_CONFIG_FILE",
        ],
        sections: &["global", "install"],
        variable_prefix: "pip_",
        settings: &[
            "*index-url",
            "no-index",
            "find-links",
            "trusted-host",
            "proxy",
            "*cert",
            "*timeout",
            "retries",
        ],
        own_config_file: ".config/pip/pip.conf",
    },
    libraries: None,
};

pub(crate) const NODE: Builder = Builder {
    script: include_str!("../workers/node/build.sh"),
    deploy_command: Some("build --omit=dev"),
    aliases: &["node"],
    wrappers: &[],
    companions: &["npm", "npx"],
    env: &[
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
        ("npm_config_update_notifier", "false"),
    ],
    package_manager: PackageManager {
        config_files: &[
            "/etc/npmrc",
            "/usr/etc/npmrc",
            "/usr/local/etc/npmrc",
            "$NPM_CONFIG_GLOBALCONFIG",
            "$npm_config_globalconfig",
            "~/.npmrc",
            "$NPM_CONFIG_USERCONFIG",
            "$npm_config_userconfig",
        ],
        sections: &[""],
        variable_prefix: "npm_config_",
        settings: &[
            "*registry",
            "*_auth",
            "*_authToken",
            "*_password",
            "*:username",
            "*proxy",
            "strict-ssl",
            "ca",
            "ca[]",
            "*cafile",
            "*certfile",
            "*keyfile",
            "fetch-retries",
            "fetch-timeout",
            "nodedir",
            "disturl",
        ],
        own_config_file: ".npmrc",
    },
    libraries: None,
};

pub(crate) const NODE_KUBELESS: Builder = Builder {
    script: include_str!("../workers/node/kubeless/build/build.sh"),
    deploy_command: None,
    libraries: Some("node-kubeless-builder"),
    ..NODE
};
