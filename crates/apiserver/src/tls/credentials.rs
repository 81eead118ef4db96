//! The token and the certificate authority, kept in one file so that they appear together or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustls::crypto::aws_lc_rs;
use serde::{Deserialize, Serialize};

use super::certificates::{Authority, ServerIdentity};

const FILE_NAME: &str = "api-credentials.json";
const TOKEN_BYTES: usize = 32;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error("cannot read {}; check its owner and mode", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot create {}; check that its folder is writable", path.display())]
    Create { path: PathBuf, source: Cause },
    #[error("{} is damaged; delete it to get new credentials, and copy the kubeconfig anew", path.display())]
    Damaged { path: PathBuf, source: Cause },
}

/// What the server proves itself with, and what it asks of clients.
#[derive(Clone)]
pub struct Credentials {
    stored: Stored,
    pub(super) identity: Arc<ServerIdentity>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    token: String,
    authority: Authority,
}

impl Credentials {
    /// Blocks on the disk. The server's certificate is issued afresh, for loopback and `extra_addresses`,
    /// so addresses can change while a copied kubeconfig keeps working.
    pub fn load_or_create(folder: &Path, extra_addresses: &[IpAddr]) -> Result<Self, CredentialsError> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            create(folder, &path)
                .map_err(|source| CredentialsError::Create { path: path.clone(), source })?;
        }
        let json = fs::read(&path).map_err(|source| CredentialsError::Read { path: path.clone(), source })?;
        Self::decode(&json, extra_addresses).map_err(|source| CredentialsError::Damaged { path, source })
    }

    pub fn token(&self) -> &str {
        &self.stored.token
    }

    /// A kubeconfig that needs no other file.
    pub fn kubeconfig(&self, server_url: &str) -> String {
        let authority = STANDARD.encode(&self.stored.authority.certificate);
        // A JSON string is a YAML string.
        let [server, token] = [server_url, self.token()].map(serde_json::Value::from);
        format!(
            "\
apiVersion: v1
kind: Config
current-context: hearth
clusters:
- name: hearth
  cluster:
    server: {server}
    certificate-authority-data: {authority}
users:
- name: hearth
  user:
    token: {token}
contexts:
- name: hearth
  context:
    cluster: hearth
    user: hearth
    namespace: default
"
        )
    }

    fn decode(json: &[u8], extra_addresses: &[IpAddr]) -> Result<Self, Cause> {
        let stored: Stored = serde_json::from_slice(json)?;
        if stored.token.len() < TOKEN_BYTES {
            return Err(format!("the token has fewer than {TOKEN_BYTES} characters").into());
        }
        Ok(Self { identity: Arc::new(stored.authority.issue(extra_addresses)?), stored })
    }
}

fn create(folder: &Path, path: &Path) -> Result<(), Cause> {
    let mut token = [0; TOKEN_BYTES];
    aws_lc_rs::default_provider().secure_random.fill(&mut token).map_err(rustls::Error::from)?;
    let stored = Stored { token: URL_SAFE_NO_PAD.encode(token), authority: Authority::generate()? };

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // A temporary file has mode 0600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(&stored)?)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error.into()),
        // If another process came first, its credentials stand.
        _ => Ok(File::open(folder)?.sync_all()?),
    }
}
