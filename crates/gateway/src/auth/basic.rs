//! Basic authentication. Password hashes are slow on purpose, so few are computed at once, away from
//! the threads that serve requests, and a password that was right is remembered.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hearth_model::{BasicAuth, PasswordHash, Reason};
use http::HeaderValue;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Refusal, hashes};

/// SHA-crypt's work grows with the square of a password's length.
const MAX_CREDENTIAL_BYTES: usize = 512;
const MAX_WAITING: usize = 1024;
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 1 << 16;

pub struct Passwords {
    /// By the stored hash, so a changed password is asked for anew.
    remembered: ArcSwap<imbl::HashMap<PasswordHash, [u8; 32]>>,
    waiting: Semaphore,
    hashing: Arc<Semaphore>,
}

impl Default for Passwords {
    fn default() -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let (waiting, hashing) = (Semaphore::new(MAX_WAITING), Semaphore::new(half_the_cores).into());
        Self { remembered: ArcSwap::default(), waiting, hashing }
    }
}

impl Passwords {
    /// `may_guess` is asked again after a wait, in which the same caller may have been `wrong` many times.
    pub async fn user(
        &self,
        auth: &BasicAuth,
        encoded: &str,
        may_guess: impl Fn() -> Result<(), Refusal>,
        wrong: impl Fn() -> Refusal,
    ) -> Result<String, Refusal> {
        may_guess()?;
        let (user, password) = credentials(encoded).ok_or_else(&wrong)?;
        let known = auth.users.get(&user);
        // An unknown user takes as long as a wrong password, so that the time gives no name away.
        let hash = known.or(auth.users.values().next()).ok_or_else(&wrong)?;
        let digest = Sha256::new().chain_update(&hash.text.0).chain_update(&password).finalize().into();
        let is_remembered = || known.is_some_and(|hash| self.remembers(hash, &digest));
        if is_remembered() {
            return Ok(user);
        }
        let turn = self.turn().await.ok_or(Reason::CapacityExceeded)?;
        may_guess()?;
        // Of a burst with one password, only the first few are hashed.
        if is_remembered() {
            return Ok(user);
        }
        // The work holds the turn, as it goes on when the caller hangs up.
        let stored = hash.clone();
        let work = tokio::task::spawn_blocking(move || (hashes::verify(&stored, &password), turn)).await;
        if !matches!(work, Ok((true, _))) || known.is_none() {
            return Err(wrong());
        }
        self.remember(hash, digest);
        Ok(user)
    }

    async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        let _place = self.waiting.try_acquire().ok()?;
        tokio::time::timeout(MAX_WAIT, self.hashing.clone().acquire_owned()).await.ok()?.ok()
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

fn credentials(encoded: &str) -> Option<(String, Vec<u8>)> {
    if encoded.len() > MAX_CREDENTIAL_BYTES / 3 * 4 {
        return None;
    }
    let mut user = STANDARD.decode(encoded).ok()?;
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

    async fn admit(keeper: &Passwords, auth: &BasicAuth, credentials: &str) -> Result<(), Reason> {
        let user =
            keeper.user(auth, &STANDARD.encode(credentials), || Ok(()), || Reason::Unauthorized.into()).await;
        user.map(drop).map_err(|refusal| refusal.reason)
    }

    #[tokio::test]
    async fn each_scheme_admits_only_the_right_user_with_the_right_password() {
        let keeper = Passwords::default();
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
        let (keeper, right) = (Passwords::default(), format!("ada:{PASSWORD}"));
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
