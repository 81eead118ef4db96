//! A RabbitMQ queue. What a connection has not acknowledged goes back to the queue when it ends.

mod convert;
mod session;

use std::convert::Infallible;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::try_join_all;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::{FieldTable, ShortString};
use lapin::{Channel, Consumer};

use self::session::Session;
use super::dialer::Dialer;
use super::hold::{Hold, Window};
use super::in_time;
use super::publisher::lend;
use super::pump::{self, Ledger};
use crate::intake::Intake;

/// Few, since RabbitMQ cannot limit them in bytes.
const MESSAGES_PER_SLOT: usize = 4;

pub async fn consume(
    dialer: &Dialer<'_>,
    virtual_host: &str,
    queue: &str,
    intake: &Intake,
) -> Result<(), String> {
    let window = Window::new(intake.concurrency(), MESSAGES_PER_SLOT);
    let name =
        ShortString::try_new(queue).map_err(|error| format!("the topic cannot name a queue: {error}"))?;
    let session = Arc::new(Session::open(dialer, virtual_host, intake.client_name()).await?);
    let server = &session.server;
    let (channel, consumer) = in_time(subscribe(&session, name, window)).await.map_err(|why| {
        if why.contains("NOT_FOUND - no queue") {
            format!("the queue {queue} does not exist in virtual host {virtual_host} of {server}. Declare it")
        } else {
            format!("cannot read the queue {queue} of {server}: {why}")
        }
    })?;
    intake.connected(lend(&session));
    let reader = &Reader { session: &session, channel, queue };
    pump::run(intake, window, reader, |hold| async move { reader.read(consumer, &hold).await }).await
}

async fn subscribe(
    session: &Session,
    queue: ShortString,
    window: Window,
) -> lapin::Result<(Channel, Consumer)> {
    let channel = session.connection.create_channel().await?;
    channel.basic_qos(window.messages.try_into().unwrap_or(u16::MAX), BasicQosOptions::default()).await?;
    let (tag, options) = (ShortString::default(), BasicConsumeOptions::default());
    let consumer = channel.basic_consume(queue, tag, options, FieldTable::default()).await?;
    Ok((channel, consumer))
}

struct Reader<'a> {
    session: &'a Session,
    channel: Channel,
    queue: &'a str,
}

impl Reader<'_> {
    /// Needs no room, as the server keeps to the prefetch count.
    async fn read(&self, mut consumer: Consumer, hold: &Hold<u64>) -> Result<Infallible, String> {
        while let Some(delivery) = consumer.next().await {
            let delivery = delivery.map_err(|error| self.lost(&error.to_string()))?;
            let message = convert::incoming(self.queue, &delivery.properties, delivery.data);
            hold.add(message, delivery.delivery_tag);
        }
        let (server, queue) = (&self.session.server, self.queue);
        Err(format!("{server} stopped serving the queue {queue}. Check that it still exists"))
    }

    fn lost(&self, why: &str) -> String {
        format!("the connection to {} was lost: {why}. Check that it is running", self.session.server)
    }
}

impl Ledger for Reader<'_> {
    /// The delivery tag.
    type Receipt = u64;

    async fn acknowledge(&self, handled: &[u64]) -> Result<(), String> {
        let acks: Vec<_> =
            handled.iter().map(|tag| self.channel.basic_ack(*tag, BasicAckOptions::default())).collect();
        in_time(try_join_all(acks)).await.map(drop).map_err(|why| self.lost(&why))
    }

    /// The server confirms the channel's end only after all that was sent on it.
    async fn release(&self, _: &[u64]) -> Result<(), String> {
        let closing = async {
            self.channel.close(REPLY_SUCCESS, "stopping".into()).await?;
            self.session.connection.close(REPLY_SUCCESS, "stopping".into()).await
        };
        in_time(closing).await.map_err(|why| self.lost(&why))
    }
}
