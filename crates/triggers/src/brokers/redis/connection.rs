//! One connection to Redis. A blocking read holds up all else on it, so a reader has its own.

use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisConnectionInfo, RedisError};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::BLOCK;
use crate::brokers::CALL_TIMEOUT;
use crate::brokers::dialer::{Dialer, Endpoint};
use crate::message::PublishError;

pub struct Connection {
    link: Link,
    /// "Redis at host:port"
    server: String,
}

struct Link {
    commands: MultiplexedConnection,
    /// Owns the socket.
    _driver: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn open(dialer: &Dialer<'_>, database: u32) -> Result<Self, String> {
        let (link, server) = dialer.connect(|endpoint| connect(endpoint, database)).await?;
        Ok(Self { link, server })
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, RedisError> {
        command.query_async(&mut self.link.commands.clone()).await
    }

    /// `key` is for the error.
    pub async fn call<T: FromRedisValue>(&self, key: &str, command: &Cmd) -> Result<T, String> {
        self.ask(command).await.map_err(|error| self.explain(key, &error))
    }

    pub async fn call_all<T: FromRedisValue>(&self, key: &str, commands: &Pipeline) -> Result<T, String> {
        commands.query_async(&mut self.link.commands.clone()).await.map_err(|error| self.explain(key, &error))
    }

    pub async fn publish(&self, command: &Cmd) -> Result<(), PublishError> {
        self.ask(command).await.map_err(|error| match error.code() {
            Some("WRONGTYPE" | "NOPERM") => PublishError::Refused(error.to_string()),
            _ => PublishError::Unconfirmed(error.to_string()),
        })
    }

    pub fn explain(&self, key: &str, error: &RedisError) -> String {
        let server = &self.server;
        if error.is_io_error() {
            format!("the connection to {server} was lost: {error}. Check that it is running")
        } else if error.to_string().contains("WRONGTYPE") {
            format!(
                "{key} has the wrong type in {server}. It must be a stream with `consumerGroup`, else a list"
            )
        } else {
            format!("cannot read {key} from {server}: {error}")
        }
    }
}

async fn connect(endpoint: Endpoint, database: u32) -> Result<Link, String> {
    let mut settings = RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
    if let Some(login) = &endpoint.login {
        settings = settings.set_password(&login.password.0);
        if !login.user.is_empty() {
            settings = settings.set_username(&login.user);
        }
    }
    let socket = TcpStream::connect(endpoint.socket).await.map_err(|error| error.to_string())?;
    socket.set_nodelay(true).map_err(|error| error.to_string())?;
    let greeted = match endpoint.tls {
        Some(tls) => {
            let name = ServerName::try_from(endpoint.host).map_err(|error| error.to_string())?;
            let secured = TlsConnector::from(Arc::new(tls)).connect(name, socket).await;
            greet(&settings, secured.map_err(|error| error.to_string())?).await
        }
        None => greet(&settings, socket).await,
    };
    greeted.map_err(|error| error.to_string())
}

async fn greet(
    settings: &RedisConnectionInfo,
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Link, RedisError> {
    let config = AsyncConnectionConfig::new().set_response_timeout(Some(BLOCK + CALL_TIMEOUT));
    let (mut commands, driver) = MultiplexedConnection::new_with_config(settings, socket, config).await?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(driver));
    // With no login nothing has been said yet, so a missing password or TLS would not have shown.
    redis::cmd("PING").exec_async(&mut commands).await?;
    Ok(Link { commands, _driver })
}
