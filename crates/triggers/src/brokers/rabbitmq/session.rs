//! One connection to RabbitMQ, and publishing through it.

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::tcp::RustlsConnector;
use lapin::types::ShortString;
use lapin::uri::{AMQPUri, AMQPUserInfo};
use lapin::{AsyncTcpStream, Channel, Confirmation, Connection, ConnectionProperties};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::convert;
use crate::brokers::dialer::{Dialer, Endpoint};
use crate::brokers::publisher::Outlet;
use crate::message::{Message, PublishError};

/// Either side gives up after twice this. RabbitMQ advises against less.
const HEARTBEAT_SECONDS: u16 = 5;
const PUBLISHING_CHANNELS: usize = 64;

pub struct Session {
    pub connection: Connection,
    /// "RabbitMQ at host:port"
    pub server: String,
    /// Each carries one message at a time. A returned message does not say which publish it was, and a
    /// forbidden one closes its channel.
    idle_channels: Mutex<Vec<Channel>>,
    publishing: Semaphore,
}

impl Session {
    pub async fn open(dialer: &Dialer<'_>, virtual_host: &str, name: &str) -> Result<Self, String> {
        let attempt = |endpoint| async move {
            connect(endpoint, virtual_host, name).await.map_err(|error| error.to_string())
        };
        let (connection, server) = dialer.connect(attempt).await?;
        let publishing = Semaphore::new(PUBLISHING_CHANNELS);
        Ok(Self { connection, server, idle_channels: Mutex::default(), publishing })
    }

    async fn publish(&self, queue: ShortString, message: &Message) -> lapin::Result<Confirmation> {
        let _turn = self.publishing.acquire().await;
        let idle = self.idle_channels.lock().pop();
        let channel = match idle {
            Some(channel) => channel,
            None => {
                let channel = self.connection.create_channel().await?;
                channel.confirm_select(ConfirmSelectOptions::default()).await?;
                channel
            }
        };
        let default_exchange = ShortString::default();
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let properties = convert::outgoing_properties(message);
        let sent = channel.basic_publish(default_exchange, queue, options, &message.body, properties).await?;
        let confirmation = sent.await?;
        self.idle_channels.lock().push(channel);
        Ok(confirmation)
    }
}

impl Outlet for Session {
    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        use PublishError::{Refused, Unconfirmed};
        let (queue, server) = (&message.topic, &self.server);
        let name = ShortString::try_new(queue).map_err(|error| Refused(error.to_string()))?;
        if self.connection.status().blocked() {
            return Err(Unconfirmed(format!("{server} takes no messages. Check its memory and disk alarms")));
        }
        match self.publish(name, message).await {
            Ok(Confirmation::Ack(None)) => Ok(()),
            Ok(Confirmation::Ack(Some(_))) => {
                Err(Refused(format!("the queue {queue} does not exist. Declare it")))
            }
            Ok(_) => {
                Err(Unconfirmed(format!("{server} did not keep the message. Check whether {queue} is full")))
            }
            Err(error) if error.is_amqp_soft_error() => Err(Refused(error.to_string())),
            Err(error) => Err(Unconfirmed(error.to_string())),
        }
    }
}

async fn connect(endpoint: Endpoint, virtual_host: &str, name: &str) -> lapin::Result<Connection> {
    let Endpoint { host, socket, login, tls } = endpoint;
    // Only for the handshake. With no login it has RabbitMQ's guest.
    let mut uri = AMQPUri { vhost: virtual_host.into(), ..AMQPUri::default() };
    uri.query.heartbeat = Some(HEARTBEAT_SECONDS);
    if let Some(login) = login {
        uri.authority.userinfo = AMQPUserInfo { username: login.user, password: login.password.0 };
    }
    let tls = tls.map(RustlsConnector::from);
    let properties = ConnectionProperties::default().with_connection_name(name.into());
    Connection::connector(
        uri,
        lapin::runtime::default_runtime()?,
        async move |_, runtime| {
            let plain = AsyncTcpStream::connect(&runtime, socket).await?;
            match &tls {
                Some(tls) => Ok(plain.into_rustls(tls, &host).await?),
                None => Ok(plain),
            }
        },
        properties,
    )
    .await
}
