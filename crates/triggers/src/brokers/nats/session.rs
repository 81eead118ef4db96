//! One connection to NATS. It ends with its first loss, so that each new one has its address checked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerError};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::brokers::CALL_TIMEOUT;
use crate::brokers::dialer::{Dialer, Endpoint};

/// The library gives up at the third unanswered ping.
const PING_PERIOD: Duration = Duration::from_secs(2);

pub struct Session {
    pub client: Client,
    /// "NATS at host:port"
    pub server: String,
    news: Arc<News>,
}

/// What the server and the library say outside any call.
#[derive(Default)]
struct News {
    ended: CancellationToken,
    last_error: Mutex<Option<String>>,
    last_forbidden_publish: Mutex<String>,
    dropped: AtomicU64,
}

impl Session {
    pub async fn open(dialer: &Dialer<'_>, name: &str) -> Result<Self, String> {
        let ((client, news), server) = dialer.connect(|endpoint| connect(endpoint, name.to_owned())).await?;
        Ok(Self { client, server, news })
    }

    /// Waits until the connection is of no more use, and says why.
    pub async fn ended(&self) -> String {
        self.news.ended.cancelled().await;
        match &*self.news.last_error.lock() {
            Some(error) => format!("{} said: {error}. Check the user's permissions and limits", self.server),
            None => self.lost(),
        }
    }

    pub fn lost(&self) -> String {
        format!("the connection to {} was lost. Check that it is running", self.server)
    }

    /// The server's words, if it has just refused a message for this subject.
    pub fn forbids(&self, subject: &str) -> Option<String> {
        let error = self.news.last_forbidden_publish.lock();
        error.contains(&format!("\"{subject}\"")).then(|| error.clone())
    }

    /// How many messages the library has had no room for since the last call.
    pub fn take_dropped(&self) -> u64 {
        self.news.dropped.swap(0, Ordering::Relaxed)
    }
}

impl News {
    fn note(&self, event: Event) {
        match event {
            Event::Disconnected | Event::Closed => self.ended.cancel(),
            Event::SlowConsumer(_) => drop(self.dropped.fetch_add(1, Ordering::Relaxed)),
            Event::ServerError(ServerError::Other(error)) if error.contains("Violation for Publish") => {
                *self.last_forbidden_publish.lock() = error;
            }
            // A user who may only subscribe to its subject has no inbox, and without JetStream needs none.
            Event::ServerError(ServerError::Other(error)) if error.contains("\"_INBOX.") => {}
            Event::ServerError(error) => {
                *self.last_error.lock() = Some(error.to_string().trim_start_matches("nats: ").into());
                self.ended.cancel();
            }
            _ => {}
        }
    }
}

async fn connect(endpoint: Endpoint, name: String) -> Result<(Client, Arc<News>), String> {
    let news = Arc::new(News::default());
    let listener = news.clone();
    let mut options = ConnectOptions::new()
        .name(name)
        .ping_interval(PING_PERIOD)
        .connection_timeout(CALL_TIMEOUT)
        .request_timeout(Some(CALL_TIMEOUT))
        .ignore_discovered_servers()
        // The least that it allows: 0 means no limit.
        .max_reconnects(1)
        .event_callback(move |event| {
            listener.note(event);
            std::future::ready(())
        });
    options = match endpoint.login {
        Some(login) if login.user.is_empty() => options.token(login.password.0),
        Some(login) => options.user_and_password(login.user, login.password.0),
        None => options,
    };
    let url = format!("nats://{}", endpoint.socket);
    let connected = match endpoint.tls {
        Some(tls) => {
            let options = options.require_tls(true).tls_server_name(endpoint.host).tls_client_config(tls);
            // For TLS the library reads the machine's authorities from the disk, needed or not.
            let runtime = tokio::runtime::Handle::current();
            let connecting = tokio::task::spawn_blocking(move || runtime.block_on(options.connect(url)));
            connecting.await.map_err(|error| error.to_string())?
        }
        None => options.connect(url).await,
    };
    match connected {
        Ok(client) => Ok((client, news)),
        Err(error) if error.kind() == ConnectErrorKind::AuthorizationViolation => {
            Err(error.kind().to_string())
        }
        // What follows the semicolon is advice for programmers.
        Err(error) => Err(error.to_string().split("; tls_server_name()").take(1).collect()),
    }
}
