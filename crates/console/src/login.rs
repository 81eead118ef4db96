//! Login codes and sessions. Both are signed, so `hearth console` makes a code with no call to the
//! server, and a session outlives a restart.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use aws_lc_rs::{hmac, rand};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;

pub const CODE_LIFETIME: Duration = Duration::from_secs(10 * 60);
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Copy)]
enum Purpose {
    Code,
    Session,
}

pub struct Login {
    key: hmac::Key,
    /// Codes that were traded and sessions that were ended, until they would have expired anyway.
    spent: Mutex<HashMap<String, Duration>>,
}

impl Login {
    /// Whoever knows `secret` can log in.
    pub fn new(secret: &[u8]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, secret), spent: Mutex::default() }
    }

    /// Only its own links open it.
    pub fn random() -> io::Result<Self> {
        let mut secret = [0; 32];
        rand::fill(&mut secret).map_err(|_| io::Error::other("the system gives no random numbers"))?;
        Ok(Self::new(&secret))
    }

    /// The code is in the fragment, which a browser sends nowhere.
    pub fn link(&self, base_url: &str) -> String {
        format!("{base_url}/console/#login={}", self.issue(Purpose::Code, now() + CODE_LIFETIME))
    }

    /// Gives a session for a code, once.
    pub(crate) fn trade(&self, code: &str, now: Duration) -> Option<String> {
        self.spend(Purpose::Code, code, now).then(|| self.issue(Purpose::Session, now + SESSION_LIFETIME))
    }

    pub(crate) fn admits(&self, session: &str, now: Duration) -> bool {
        self.expiry(Purpose::Session, session).is_some_and(|it| now < it)
            && !self.spent.lock().contains_key(session)
    }

    pub(crate) fn end(&self, session: &str, now: Duration) {
        self.spend(Purpose::Session, session, now);
    }

    fn spend(&self, purpose: Purpose, token: &str, now: Duration) -> bool {
        let Some(expiry) = self.expiry(purpose, token).filter(|it| now < *it) else { return false };
        let mut spent = self.spent.lock();
        spent.retain(|_, expiry| now < *expiry);
        spent.insert(token.to_owned(), expiry).is_none()
    }

    /// The expiry's nanoseconds tell one token from another.
    fn issue(&self, purpose: Purpose, expiry: Duration) -> String {
        let expiry = u64::try_from(expiry.as_nanos()).unwrap_or(u64::MAX).to_be_bytes();
        let signature = hmac::sign(&self.key, &signed_text(purpose, &expiry));
        BASE64_URL_SAFE_NO_PAD.encode([&expiry, signature.as_ref()].concat())
    }

    fn expiry(&self, purpose: Purpose, token: &str) -> Option<Duration> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
        let (expiry, signature) = bytes.split_first_chunk()?;
        hmac::verify(&self.key, &signed_text(purpose, expiry), signature).ok()?;
        Some(Duration::from_nanos(u64::from_be_bytes(*expiry)))
    }
}

fn signed_text(purpose: Purpose, expiry: &[u8; 8]) -> Vec<u8> {
    let label: &[u8] = match purpose {
        Purpose::Code => b"hearth console code\n",
        Purpose::Session => b"hearth console session\n",
    };
    [label, expiry].concat()
}

/// Since the Unix epoch.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Duration = Duration::from_secs(1000);

    fn code(login: &Login) -> String {
        login.issue(Purpose::Code, START + CODE_LIFETIME)
    }

    #[test]
    fn a_code_is_good_once_and_not_for_long() {
        let login = Login::new(b"a");
        assert_eq!(login.trade(&code(&login), START + CODE_LIFETIME), None);
        assert!(login.trade(&code(&login), START).is_some());
        assert_eq!(login.trade(&code(&login), START), None);
        assert_eq!(login.trade(&format!("{}=", code(&login)), START), None);
    }

    #[test]
    fn a_session_outlives_a_restart_but_not_its_time_or_a_logout() {
        let session = Login::new(b"a").trade(&code(&Login::new(b"a")), START).unwrap();
        let login = Login::new(b"a");
        assert!(login.admits(&session, START));
        assert!(!login.admits(&session, START + SESSION_LIFETIME));
        login.end(&session, START);
        assert!(!login.admits(&session, START));
    }

    #[test]
    fn a_token_serves_one_purpose_under_one_secret() {
        let login = Login::new(b"a");
        assert!(!login.admits(&code(&login), START) && !login.admits("", START));
        assert_eq!(login.trade(&code(&Login::new(b"b")), START), None);
        let session = login.trade(&code(&login), START).unwrap();
        assert_eq!(login.trade(&session, START), None);
    }
}
