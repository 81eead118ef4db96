//! The tokens that have been issued. Only their hashes are kept, in one file that is replaced whole.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, watch};

use crate::limits;
use crate::tls::CredentialsError;

pub const FILE_NAME: &str = "api-tokens.json";
pub const FORMAT: u32 = 1;
/// Lets a scanner of leaked secrets know one.
const PREFIX: &str = "hearth_";
/// The wall clock may jump, and a timer would not notice.
const LOOK_AT_CLOCK: Duration = Duration::from_secs(60);

/// All that may be shown of a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub name: String,
    /// `None` for all but the server's own. It must be spelt out, so that no damage widens a token.
    #[serde(deserialize_with = "Option::deserialize")]
    pub namespace: Option<String>,
    pub created: Timestamp,
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires: Option<Timestamp>,
}

impl Token {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

/// A token while the server runs.
pub struct Grant {
    pub token: Token,
    pub connections: Arc<Semaphore>,
    is_revoked: watch::Sender<bool>,
}

impl Grant {
    fn new(token: Token) -> Arc<Self> {
        let connections = Arc::new(Semaphore::new(limits::CONNECTIONS_OF_TOKEN));
        Arc::new(Self { token, connections, is_revoked: watch::Sender::new(false) })
    }

    /// Returns once it is revoked or has expired.
    pub async fn ended(&self) {
        let expiry = async {
            let Some(expires) = self.token.expires else { return std::future::pending().await };
            while let Ok(left) = Duration::try_from(expires.duration_since(Timestamp::now())) {
                tokio::time::sleep(left.min(LOOK_AT_CLOCK)).await;
            }
        };
        let mut is_revoked = self.is_revoked.subscribe();
        tokio::select! {
            _ = is_revoked.wait_for(|it| *it) => {}
            () = expiry => {}
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error("there is a token named {0} already; revoke it first, or choose another name")]
    Taken(String),
    #[error("there are {} tokens, which is the limit; revoke some that are unused", limits::TOKENS)]
    Full,
    #[error("cannot store the token: {0}")]
    Disk(#[from] io::Error),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// By hash.
    tokens: BTreeMap<String, Token>,
}

type Grants = BTreeMap<String, Arc<Grant>>;

pub struct Ledger {
    folder: PathBuf,
    /// By hash. Never locked during I/O.
    grants: Mutex<Grants>,
    /// Makes one step of a change here and on disk.
    changing: Mutex<()>,
}

impl Ledger {
    /// Blocks on the disk.
    pub fn open(folder: &Path) -> Result<Self, CredentialsError> {
        let path = folder.join(FILE_NAME);
        let tokens = match fs::read(&path) {
            Ok(json) => decode(&json, &path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
            Err(source) => return Err(CredentialsError::Read { path, source }),
        };
        let grants = Grants::from_iter(tokens.into_iter().map(|(hash, token)| (hash, Grant::new(token))));
        Ok(Self { folder: folder.to_owned(), grants: grants.into(), changing: Mutex::default() })
    }

    /// The time that this takes can tell only of a hash, which is no help in finding the secret.
    pub fn find(&self, secret: &str, now: Timestamp) -> Option<Arc<Grant>> {
        let hash = hash(secret);
        self.grants.lock().get(&hash).filter(|grant| !grant.token.has_expired(now)).cloned()
    }

    pub fn list(&self) -> Vec<Token> {
        let mut tokens = Vec::from_iter(self.grants.lock().values().map(|grant| grant.token.clone()));
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        tokens
    }

    /// Returns the secret, once its hash is on disk. It takes the place of an expired namesake.
    pub fn issue(&self, token: Token) -> Result<String, IssueError> {
        let _changing = self.changing.lock();
        let mut next = self.grants.lock().clone();
        next.retain(|_, old| old.token.name != token.name || !old.token.has_expired(token.created));
        if next.values().any(|old| old.token.name == token.name) {
            return Err(IssueError::Taken(token.name));
        }
        if next.len() >= limits::TOKENS {
            return Err(IssueError::Full);
        }
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).map_err(|_| io::Error::other("there are no random numbers"))?;
        let secret = format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(random));
        next.insert(hash(&secret), Grant::new(token));
        self.save(&next)?;
        *self.grants.lock() = next;
        Ok(secret)
    }

    /// False if there is none of that name. The token stops working even if the disk fails, and stays
    /// listed then, as a restart would bring it back.
    pub fn revoke(&self, name: &str) -> io::Result<bool> {
        let _changing = self.changing.lock();
        let mut next = self.grants.lock().clone();
        let Some((_, grant)) = next.extract_if(.., |_, grant| grant.token.name == name).next() else {
            return Ok(false);
        };
        grant.connections.close();
        grant.is_revoked.send_replace(true);
        self.save(&next)?;
        *self.grants.lock() = next;
        Ok(true)
    }

    fn save(&self, grants: &Grants) -> io::Result<()> {
        let tokens = grants.iter().map(|(hash, grant)| (hash.clone(), grant.token.clone())).collect();
        // A temporary file has mode 0600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Stored { format: FORMAT, tokens })?)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(FILE_NAME))?;
        File::open(&self.folder)?.sync_all()
    }
}

/// A secret has 256 random bits, so a salt or a slow hash would add nothing.
fn hash(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, secret.as_bytes()))
}

fn decode(json: &[u8], path: &Path) -> Result<BTreeMap<String, Token>, CredentialsError> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let damaged = |source| CredentialsError::DamagedTokens { path: path.to_owned(), source };
    match serde_json::from_slice::<Head>(json).map_err(damaged)?.format {
        FORMAT => Ok(serde_json::from_slice::<Stored>(json).map_err(damaged)?.tokens),
        format => Err(CredentialsError::Newer { path: path.to_owned(), format }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn token(name: &str, created: i64) -> Token {
        Token { name: name.into(), namespace: None, created: at(created), expires: Some(at(created + 10)) }
    }

    #[test]
    fn a_name_is_taken_until_its_token_expires() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let first = ledger.issue(token("ci", 0)).unwrap();
        assert!(ledger.find(&first, at(9)).is_some() && ledger.find(&first, at(10)).is_none());
        assert!(matches!(ledger.issue(token("ci", 9)), Err(IssueError::Taken(_))));
        ledger.issue(token("ci", 10)).unwrap();
        assert_eq!(Ledger::open(folder.path()).unwrap().list(), [token("ci", 10)]);
    }

    #[test]
    fn their_number_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let names = (1..limits::TOKENS).map(|number| number.to_string());
        ledger.grants.lock().extend(names.map(|name| (name.clone(), Grant::new(token(&name, 0)))));
        ledger.issue(token("last", 0)).unwrap();
        assert!(matches!(ledger.issue(token("more", 0)), Err(IssueError::Full)));
    }

    #[test]
    fn a_revocation_that_cannot_be_stored_holds_for_now_and_can_be_repeated() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let grant = ledger.find(&ledger.issue(token("ci", 0)).unwrap(), at(0)).unwrap();
        fs::remove_dir_all(folder.path()).unwrap();
        assert!(ledger.revoke("ci").is_err() && grant.connections.is_closed());
        fs::create_dir(folder.path()).unwrap();
        assert!(ledger.revoke("ci").unwrap() && !ledger.revoke("ci").unwrap());
    }

    #[test]
    fn a_newer_file_is_refused_and_so_is_one_that_has_lost_a_namespace() {
        let read = |json: &str| decode(json.as_bytes(), Path::new("f"));
        assert!(matches!(read(r#"{"format": 2}"#), Err(CredentialsError::Newer { format: 2, .. })));
        let lost = r#"{"format": 1, "tokens": {"h": {"name": "a", "created": "2026-01-01T00:00:00Z", "expires": null}}}"#;
        assert!(matches!(read(lost), Err(CredentialsError::DamagedTokens { .. })));
    }
}
