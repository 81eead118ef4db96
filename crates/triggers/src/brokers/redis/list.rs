//! A Redis list. Each message is moved to a second list while it is handled, so a crash loses none.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use redis::{cmd, pipe};

use super::connection::Connection;
use super::{BLOCK, KEEP_PERIOD, MESSAGES_PER_SLOT};
use crate::brokers::dialer::Dialer;
use crate::brokers::hold::{Hold, Window};
use crate::brokers::publisher::{Outlet, lend};
use crate::brokers::pump::{self, Ledger};
use crate::intake::Intake;
use crate::message::{Message, PublishError};

pub async fn consume(
    dialer: &Dialer<'_>,
    database: u32,
    key: &str,
    in_progress: &str,
    intake: &Intake,
) -> Result<(), String> {
    let connection = Connection::open(dialer, database).await?;
    let reader = Connection::open(dialer, database).await?;
    // Fails for a key of another type.
    connection.call::<usize>(key, cmd("LLEN").arg(key)).await?;
    let list = &Arc::new(List { connection, key: key.into(), in_progress: in_progress.into() });
    intake.connected(lend(list));
    let window = Window::new(intake.concurrency(), MESSAGES_PER_SLOT);
    pump::run(intake, window, &**list, |hold| async move { list.read(&reader, &hold).await }).await
}

struct List {
    connection: Connection,
    key: String,
    in_progress: String,
}

impl List {
    async fn read(&self, reader: &Connection, hold: &Hold<Bytes>) -> Result<Infallible, String> {
        let in_progress = &self.in_progress;
        loop {
            // At the start, and again when idle: a broken connection's last read may have been served late.
            if hold.is_empty() {
                self.take(
                    reader.call(in_progress, cmd("LRANGE").arg(in_progress).arg(0).arg(-1)).await?,
                    hold,
                );
            }
            while self.take_batch(reader, hold).await? {}
        }
    }

    /// False if the list stayed empty.
    async fn take_batch(&self, reader: &Connection, hold: &Hold<Bytes>) -> Result<bool, String> {
        let Self { key, in_progress, .. } = self;
        let route = (key, in_progress, "LEFT", "RIGHT");
        let room = hold.room().await;
        let mut waiting = pipe();
        waiting.cmd("BLMOVE").arg(route).arg(BLOCK.as_secs()).cmd("LLEN").arg(key);
        let (first, left): (Option<Vec<u8>>, usize) = reader.call_all(key, &waiting).await?;
        let Some(first) = first else { return Ok(false) };
        self.take(vec![Some(first)], hold);

        let mut more = pipe();
        for _ in 0..left.min(room - 1) {
            more.cmd("LMOVE").arg(route);
        }
        if !more.is_empty() {
            self.take(reader.call_all(key, &more).await?, hold);
        }
        Ok(true)
    }

    fn take(&self, bodies: Vec<Option<Vec<u8>>>, hold: &Hold<Bytes>) {
        for body in bodies.into_iter().flatten().map(Bytes::from) {
            hold.add(Message { topic: self.key.clone(), body: body.clone(), ..Message::default() }, body);
        }
    }
}

impl Ledger for List {
    /// The message itself, since an element has no id.
    type Receipt = Bytes;

    async fn acknowledge(&self, handled: &[Bytes]) -> Result<(), String> {
        let mut removals = pipe();
        for body in handled {
            // Only one, as an equal message may still be in progress.
            removals.cmd("LREM").arg(&self.in_progress).arg(1).arg(&body[..]).ignore();
        }
        self.connection.call_all(&self.in_progress, &removals).await
    }

    fn keep_period(&self) -> Option<Duration> {
        Some(KEEP_PERIOD)
    }

    async fn keep(&self, _: &[Bytes]) -> Result<(), String> {
        self.connection.call(&self.key, &cmd("PING")).await
    }

    /// Puts them back in their old places, since a deleted trigger would never come for them. It goes by
    /// the list, which also has those of a read that was cut short.
    async fn release(&self, _: &[Bytes]) -> Result<(), String> {
        let Self { connection, key, in_progress } = self;
        // That read may still be waiting in the server, and then takes the first one again.
        for _ in 0..2 {
            let mut returns = pipe();
            for _ in 0..connection.call::<usize>(in_progress, cmd("LLEN").arg(in_progress)).await? {
                returns.cmd("LMOVE").arg((in_progress, key, "RIGHT", "LEFT")).ignore();
            }
            if !returns.is_empty() {
                connection.call_all::<()>(key, returns.atomic()).await?;
            }
        }
        Ok(())
    }
}

impl Outlet for List {
    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        self.connection.publish(cmd("RPUSH").arg(&message.topic).arg(&message.body[..])).await
    }
}
