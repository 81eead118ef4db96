//! Basic authentication. Password hashes are slow on purpose, so few are computed at once, away from
//! the threads that serve requests, and a password that was right is remembered.

mod hashes;
mod md5_crypt;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hearth_model::{BasicAuth, PasswordHash, Reason};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

/// SHA-crypt's work grows with the square of a password's length.
const MAX_CREDENTIAL_BYTES: usize = 512;
const MAX_WAITING: usize = 1024;
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 1 << 16;

pub struct Doorkeeper {
    /// By the stored hash, so a changed password is asked for anew.
    remembered: ArcSwap<imbl::HashMap<PasswordHash, [u8; 32]>>,
    waiting: Semaphore,
    hashing: Arc<Semaphore>,
}

impl Default for Doorkeeper {
    fn default() -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let (waiting, hashing) = (Semaphore::new(MAX_WAITING), Semaphore::new(half_the_cores).into());
        Self { remembered: ArcSwap::default(), waiting, hashing }
    }
}

impl Doorkeeper {
    pub async fn admit(&self, auth: &BasicAuth, headers: &mut HeaderMap) -> Result<(), Reason> {
        let (user, password) = credentials(headers).ok_or(Reason::Unauthorized)?;
        let known = auth.users.get(&user);
        // An unknown user takes as long as a wrong password, so that the time gives no name away.
        let hash = known.or(auth.users.values().next()).ok_or(Reason::Unauthorized)?;
        let digest = Sha256::new().chain_update(&hash.text.0).chain_update(&password).finalize().into();
        let is_remembered = || known.is_some_and(|hash| self.remembers(hash, &digest));
        if !is_remembered() {
            let is_right = Box::pin(self.verify(hash, password, is_remembered)).await?;
            if !is_right || known.is_none() {
                return Err(Reason::Unauthorized);
            }
            self.remember(hash, digest);
        }
        if !auth.passes_credentials {
            headers.remove(AUTHORIZATION);
        }
        Ok(())
    }

    async fn verify(
        &self,
        hash: &PasswordHash,
        password: Vec<u8>,
        is_remembered: impl Fn() -> bool,
    ) -> Result<bool, Reason> {
        let _place = self.waiting.try_acquire().map_err(|_| Reason::CapacityExceeded)?;
        let turn = tokio::time::timeout(MAX_WAIT, self.hashing.clone().acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok).ok_or(Reason::CapacityExceeded)?;
        // Of a burst with one password, only the first few are hashed.
        if is_remembered() {
            return Ok(true);
        }
        // The work holds the turn, as it goes on when the caller hangs up.
        let hash = hash.clone();
        let work = tokio::task::spawn_blocking(move || (hashes::verify(&hash, &password), turn));
        Ok(work.await.is_ok_and(|(is_right, _)| is_right))
    }

    fn remembers(&self, hash: &PasswordHash, digest: &[u8; 32]) -> bool {
        self.remembered.load().get(hash).is_some_and(|right| right.ct_eq(digest).into())
    }

    fn remember(&self, hash: &PasswordHash, digest: [u8; 32]) {
        self.remembered.rcu(|all| match all.len() {
            MAX_REMEMBERED.. => imbl::HashMap::unit(hash.clone(), digest),
            _ => all.update(hash.clone(), digest),
        });
    }
}

/// For `WWW-Authenticate`.
pub fn challenge(auth: &BasicAuth) -> HeaderValue {
    let realm = auth.realm.replace(['"', '\\'], "");
    HeaderValue::try_from(format!("Basic realm=\"{realm}\"")).unwrap_or(HeaderValue::from_static("Basic"))
}

fn credentials(headers: &HeaderMap) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") || encoded.len() > MAX_CREDENTIAL_BYTES / 3 * 4 {
        return None;
    }
    let mut user = STANDARD.decode(encoded.trim()).ok()?;
    let password = user.split_off(user.iter().position(|byte| *byte == b':')? + 1);
    user.pop();
    Some((String::from_utf8(user).ok()?, password))
}

#[cfg(test)]
mod tests {
    use hearth_model::parse_htpasswd;

    use super::*;

    fn only_ada(hash: &str) -> BasicAuth {
        BasicAuth { users: parse_htpasswd(&format!("ada:{hash}")).unwrap(), ..BasicAuth::default() }
    }

    async fn admit(keeper: &Doorkeeper, auth: &BasicAuth, credentials: &str) -> Result<(), Reason> {
        let value = format!("basic {}", STANDARD.encode(credentials)).parse().unwrap();
        keeper.admit(auth, &mut HeaderMap::from_iter([(AUTHORIZATION, value)])).await
    }

    #[tokio::test]
    async fn each_scheme_admits_only_the_right_user_with_the_right_password() {
        let keeper = Doorkeeper::default();
        for hash in HASHES {
            let auth = only_ada(hash);
            assert_eq!(admit(&keeper, &auth, &format!("ada:{PASSWORD}")).await, Ok(()), "{hash}");
            for wrong in [&format!("bob:{PASSWORD}"), "ada:open", "ada:", "ada", ""] {
                assert_eq!(admit(&keeper, &auth, wrong).await, Err(Reason::Unauthorized), "{hash} {wrong}");
            }
        }
        let nobody = BasicAuth::default();
        assert_eq!(admit(&keeper, &nobody, &format!("ada:{PASSWORD}")).await, Err(Reason::Unauthorized));
    }

    #[tokio::test]
    async fn a_remembered_password_passes_a_full_queue_until_its_hash_changes() {
        let (keeper, right) = (Doorkeeper::default(), format!("ada:{PASSWORD}"));
        admit(&keeper, &only_ada(HASHES[0]), &right).await.unwrap();
        keeper.waiting.forget_permits(MAX_WAITING);
        assert_eq!(admit(&keeper, &only_ada(HASHES[0]), &right).await, Ok(()));
        assert_eq!(admit(&keeper, &only_ada(HASHES[1]), &right).await, Err(Reason::CapacityExceeded));
    }

    const PASSWORD: &str = "open: sesame, s'il vous plaît";
    /// Made by OpenSSL and libxcrypt.
    const HASHES: [&str; 6] = [
        "$2y$04$abcdefghijklmnopqrstuu5WMmB39pv.wwmzCQnKjB0WBi3xf5uFS",
        "$apr1$RIwvbvct$cnOGeagZrfqlViea7MKY..",
        "$1$ab$L7yPptDzgCuqYsvPihaCJ/",
        "$5$tRt4gaInBCqa3eGt$RkEx.RBrowSwti5TpQhpQUSlQMeNYq3depy4HICcZM6",
        "$6$rounds=1000$pepper$ap5DM744GtvE7/VlEqOqAjBzIGGlH.uyzts4d7ZL2CAFbI7neZyem8qJcQdXiu0biuhoWw.aNuXzZgmaL7AY4/",
        "{SHA}G86Xq84DBtMiOzPel/Sx0O2mW24=",
    ];
}
