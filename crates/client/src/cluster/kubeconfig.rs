//! The cluster that `--kubeconfig` and `--context` choose. No kubeconfig is ever written.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use kube::config::{Context, KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::error::root_cause;
use crate::{Error, Result};

const ADVICE: &str = "name a working one with --kubeconfig";

#[derive(Clone)]
pub struct Cluster {
    kubeconfig: Kubeconfig,
    name: String,
    context: Context,
    /// As `KUBECONFIG` would name the files.
    pub(crate) files: OsString,
}

impl Cluster {
    /// With no path, it reads what kubectl would. With no context, it takes the current one.
    pub fn choose(path: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let usual = || Some(std::env::home_dir()?.join(".kube/config").into());
        let (files, kubeconfig) = match path {
            Some(path) => (std::path::absolute(path).map_err(Error::reading(path))?.into(), read(path)?),
            None => {
                let files = std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty()).or_else(usual);
                let files = files.unwrap_or_default();
                let kubeconfig = read_all(&files)?;
                (files, kubeconfig)
            }
        };
        let name = context.or(kubeconfig.current_context.as_deref()).unwrap_or_default().to_owned();
        let found = kubeconfig.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.clone());
        let Some(context) = found else {
            let known: Vec<_> = kubeconfig.contexts.iter().map(|it| it.name.as_str()).collect();
            let message = match name.as_str() {
                "" => "the kubeconfig has no current context".to_owned(),
                name => format!("the kubeconfig has no context {name:?}"),
            };
            return Err(match known.is_empty() {
                true => Error::input(message, "it has none at all; name another with --kubeconfig"),
                false => Error::input(message, format!("choose one with --context: {}", known.join(", "))),
            });
        };
        Ok(Self { kubeconfig, name, context, files })
    }

    pub fn context(&self) -> &str {
        &self.name
    }

    pub fn namespace(&self) -> Option<&str> {
        self.context.namespace.as_deref().filter(|it| !it.is_empty())
    }

    /// Whether a tool that is given only the files would come here too.
    pub(crate) fn is_current(&self) -> bool {
        self.kubeconfig.current_context.as_ref() == Some(&self.name)
    }

    pub async fn client(&self) -> Result<kube::Client> {
        Ok(self.connect().await?.0)
    }

    /// Also returns what it was made from.
    pub(crate) async fn connect(&self) -> Result<(kube::Client, kube::Config)> {
        let entry = self.kubeconfig.clusters.iter().find(|it| it.name == self.context.cluster);
        if entry.and_then(|it| it.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty()) {
            return Err(Error::input(
                format!("context {} has a proxy-url, and hearth uses no proxy", self.name),
                "run `kubectl proxy --reject-paths=^$`, and give hearth a kubeconfig whose server is that address",
            ));
        }
        let options = KubeConfigOptions { context: Some(self.name.clone()), ..Default::default() };
        let mut config = kube::Config::from_custom_kubeconfig(self.kubeconfig.clone(), &options)
            .await
            .map_err(unusable)?;
        // It could only have come from the environment.
        config.proxy_url = None;
        let client = kube::Client::try_from(config.clone()).map_err(|error| {
            let message = format!("cannot use context {}: {}", self.name, root_cause(&error));
            Error::input(message, "check that kubectl works with it")
        })?;
        Ok((client, config))
    }
}

/// Like kubectl, it passes over the files that do not exist.
fn read_all(files: &OsStr) -> Result<Kubeconfig> {
    let mut present = std::env::split_paths(files).filter(|path| path.exists()).peekable();
    if present.peek().is_none() {
        return Err(Error::input(format!("there is no kubeconfig at {}", files.display()), ADVICE));
    }
    present.try_fold(Kubeconfig::default(), |all, path| all.merge(read(&path)?).map_err(unusable))
}

fn read(path: &Path) -> Result<Kubeconfig> {
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, path) => Error::Read { path, cause },
        // The parser's own message quotes the file, and so perhaps a credential.
        KubeconfigError::Parse(error) => {
            let place = error.location().map(|it| format!(": see line {}", it.line())).unwrap_or_default();
            Error::input(format!("{} is not a valid kubeconfig{place}", path.display()), ADVICE)
        }
        other => unusable(other),
    })
}

fn unusable(error: KubeconfigError) -> Error {
    Error::input(format!("cannot use the kubeconfig: {error}"), ADVICE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_file_is_passed_over_and_a_broken_one_is_named_but_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let [absent, good, broken] = ["absent", "good", "broken"].map(|name| folder.path().join(name));
        std::fs::write(&good, "current-context: prod\n").unwrap();
        std::fs::write(&broken, "kind: Config\nusers: hunter2\n").unwrap();
        let all = |paths: &[&Path]| read_all(&std::env::join_paths(paths).unwrap());
        assert_eq!(all(&[&absent, &good]).unwrap().current_context.unwrap(), "prod");
        assert!(all(&[&absent]).unwrap_err().to_string().starts_with("there is no kubeconfig"));
        let error = all(&[&good, &broken]).unwrap_err().to_string();
        assert!(error.ends_with("broken is not a valid kubeconfig: see line 2"), "{error}");
    }
}
