use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// While the machine's own service runs, this leads to its data folder.
const SERVICE_LINK: &str = "/run/hearth/data";

/// The folder in which a server keeps its state, and through which clients find it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataDir(PathBuf);

/// The base URLs of a server's listeners, such as `http://127.0.0.1:8080`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoints {
    pub gateway: String,
    pub internal: String,
    pub api: String,
    /// The public side again, with TLS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub https: Option<String>,
    /// The name that the server has in the DNS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
}

impl Endpoints {
    /// Where callers find routes that name no host.
    pub fn public(&self) -> String {
        match (&self.https, &self.domain) {
            (Some(https), Some(domain)) => crate::url::at_host(https, domain),
            _ => self.gateway.clone(),
        }
    }
}

impl DataDir {
    /// `chosen`, or else `hearth` in the XDG data home, which need not exist. If no server runs there, the
    /// folder of the machine's service takes its place, for those who may look into it.
    pub fn locate(chosen: Option<&Path>) -> Result<Self> {
        let default = || {
            let data_home = std::env::var_os("XDG_DATA_HOME");
            // Whoever sets that variable means to keep apart, as a test does.
            let service = std::fs::read_link(SERVICE_LINK).ok().filter(|_| data_home.is_none());
            let own = default_root(data_home, std::env::home_dir());
            let is_served = |root: &&PathBuf| Self(root.to_path_buf()).endpoints().exists();
            own.iter().chain(&service).find(is_served).or(own.as_ref()).cloned()
        };
        let root = chosen.map(Path::to_owned).or_else(default).ok_or_else(|| {
            Error::input("there is no home folder to keep data in", "pass --data-dir, or set HEARTH_DATA_DIR")
        })?;
        std::path::absolute(&root).map(Self).map_err(Error::reading(&root))
    }

    /// Always absolute.
    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    /// The file that holds [`Endpoints`] as JSON.
    pub fn endpoints(&self) -> PathBuf {
        self.0.join("endpoints.json")
    }
}

fn default_root(xdg_data_home: Option<OsString>, home: Option<PathBuf>) -> Option<PathBuf> {
    // The XDG specification says to ignore a relative value.
    let data_home = xdg_data_home.map(PathBuf::from).filter(|path| path.is_absolute());
    Some(data_home.or_else(|| Some(home?.join(".local/share")))?.join("hearth"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_under_the_xdg_data_home() {
        let root = |xdg: &str| default_root(Some(xdg.into()), Some("/home/a".into()));
        assert_eq!(root("/data"), Some("/data/hearth".into()));
        assert_eq!(root(""), Some("/home/a/.local/share/hearth".into()));
        assert_eq!(default_root(None, None), None);
    }
}
