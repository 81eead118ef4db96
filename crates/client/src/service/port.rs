//! Notices that the port which a deployment had to guess is not the image's.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::status;
use crate::object::Key;
use crate::{Error, Result, Server, wait};

/// A server may open a port for metrics or debugging before its main one.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(500);

/// Ends only with an error.
pub async fn check_guess(server: &Server, service: &Key, guess: u64) -> Result<()> {
    let mut last_in_doubt = Instant::now();
    loop {
        sleep(POLL).await;
        let snapshot = wait::snapshot(server, vec![service.clone()]).await?;
        let verdict = snapshot.get(service).and_then(|it| status::current(it, &snapshot)).unwrap_or_default();
        match other_port(&verdict.message, guess) {
            None => last_in_doubt = Instant::now(),
            Some(_) if last_in_doubt.elapsed() < PATIENCE => {}
            Some(port) => {
                return Err(Error::NotReady {
                    causes: vec![format!("{service} is not ready: {}", verdict.message)],
                    hint: Some(format!(
                        "deploy it again with --port {port}, or with --port {guess} to wait longer for that one"
                    )),
                });
            }
        }
    }
}

/// The first that a Revision's message names, if the guessed one is closed.
fn other_port(message: &str, guess: u64) -> Option<u16> {
    let (_, rest) = message.split_once(&format!("nothing listens on port {guess}. It listens on "))?;
    rest.split(';').next()?.split(", ").find_map(|it| it.strip_prefix("port ")?.parse().ok())
}
