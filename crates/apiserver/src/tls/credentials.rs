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
use crate::object::DEFAULT_NAMESPACE;
use crate::tokens::{self, Ledger, Token};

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
    #[error("{} is damaged; restore it, or delete it and make the tokens anew", path.display())]
    DamagedTokens { path: PathBuf, source: serde_json::Error },
    #[error("{} has format {format}, which this hearth does not know; run the newer one that wrote it", path.display())]
    Newer { path: PathBuf, format: u32 },
}

/// What the server proves itself with, and what it asks of clients.
#[derive(Clone)]
pub struct Credentials {
    stored: Stored,
    pub(super) identity: Arc<ServerIdentity>,
    pub(crate) ledger: Arc<Ledger>,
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
        let ledger = Ledger::open(folder)?;
        Self::decode(&json, extra_addresses, ledger)
            .map_err(|source| CredentialsError::Damaged { path, source })
    }

    pub fn token(&self) -> &str {
        &self.stored.token
    }

    /// A kubeconfig that needs no other file.
    pub fn kubeconfig(&self, server_url: &str) -> String {
        self.render(server_url, "", "hearth", self.token(), DEFAULT_NAMESPACE)
    }

    /// The authority signs for this server alone, so one name proves as much as another. With the name
    /// that is always in the certificate, it works by any address, NAT or tunnel.
    pub(crate) fn kubeconfig_of(&self, token: &Token, secret: &str, server_url: &str) -> String {
        let namespace = token.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let (server_url, user) = (server_url.trim_end_matches('/'), format!("hearth-{}", token.name));
        self.render(server_url, "\n    tls-server-name: localhost", &user, secret, namespace)
    }

    fn render(&self, server_url: &str, more: &str, user: &str, token: &str, namespace: &str) -> String {
        let authority = STANDARD.encode(&self.stored.authority.certificate);
        // A JSON string is a YAML string.
        let [server, token, namespace] = [server_url, token, namespace].map(serde_json::Value::from);
        format!(
            "\
apiVersion: v1
kind: Config
current-context: hearth
clusters:
- name: hearth
  cluster:
    server: {server}{more}
    certificate-authority-data: {authority}
users:
- name: {user}
  user:
    token: {token}
contexts:
- name: hearth
  context:
    cluster: hearth
    user: {user}
    namespace: {namespace}
"
        )
    }

    fn decode(json: &[u8], extra_addresses: &[IpAddr], ledger: Ledger) -> Result<Self, Cause> {
        let stored: Stored = serde_json::from_slice(json)?;
        if stored.token.len() < TOKEN_BYTES {
            return Err(format!("the token has fewer than {TOKEN_BYTES} characters").into());
        }
        Ok(Self {
            identity: Arc::new(stored.authority.issue(extra_addresses)?),
            stored,
            ledger: ledger.into(),
        })
    }
}

fn create(folder: &Path, path: &Path) -> Result<(), Cause> {
    let mut token = [0; TOKEN_BYTES];
    aws_lc_rs::default_provider().secure_random.fill(&mut token).map_err(rustls::Error::from)?;
    let stored = Stored { token: URL_SAFE_NO_PAD.encode(token), authority: Authority::generate()? };

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Whoever replaces the credentials means to shut out all who had the old ones.
    match fs::remove_file(folder.join(tokens::FILE_NAME)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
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
