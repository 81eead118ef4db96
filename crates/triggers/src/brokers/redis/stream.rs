//! A Redis stream, read as one consumer of a group.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use redis::{Value, cmd};

use super::connection::Connection;
use super::{BLOCK, KEEP_PERIOD, MESSAGES_PER_SLOT};
use crate::brokers::dialer::Dialer;
use crate::brokers::hold::{Hold, Window};
use crate::brokers::publisher::{Outlet, lend};
use crate::brokers::pump::{self, Ledger};
use crate::intake::Intake;
use crate::message::{Message, PublishError};

const BODY_FIELD: &str = "body";
/// An entry that its consumer has not touched for this long is taken over.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const CLAIM_PERIOD: Duration = Duration::from_secs(10);
const START: &str = "0-0";
const NEVER_DELIVERED: &str = ">";

/// An id, and names and values in turn. One that was deleted while pending has none.
type Entry = (String, Option<Vec<Vec<u8>>>);

pub async fn consume(
    dialer: &Dialer<'_>,
    database: u32,
    key: &str,
    group: &str,
    intake: &Intake,
) -> Result<(), String> {
    let connection = Connection::open(dialer, database).await?;
    let reader = Connection::open(dialer, database).await?;
    match connection.ask::<()>(cmd("XGROUP").arg(("CREATE", key, group, START, "MKSTREAM"))).await {
        Err(error) if error.code() != Some("BUSYGROUP") => return Err(connection.explain(key, &error)),
        _ => {}
    }
    let consumer = intake.client_name().into();
    let stream = &Arc::new(Stream { connection, key: key.into(), group: group.into(), consumer });
    intake.connected(lend(stream));
    let window = Window::new(intake.concurrency(), MESSAGES_PER_SLOT);
    pump::run(intake, window, &**stream, |hold| async move { stream.read(&reader, &hold).await }).await
}

struct Stream {
    connection: Connection,
    key: String,
    group: String,
    consumer: String,
}

impl Stream {
    async fn read(&self, reader: &Connection, hold: &Hold<String>) -> Result<Infallible, String> {
        // After an id, the server gives this consumer's own pending entries.
        let mut after = START.to_owned();
        while let Some(last) = self.take_batch(reader, &after, hold).await? {
            after = last;
        }
        loop {
            self.claim_abandoned(reader, hold).await?;
            let claimed = Instant::now();
            while claimed.elapsed() < CLAIM_PERIOD {
                self.take_batch(reader, NEVER_DELIVERED, hold).await?;
            }
        }
    }

    /// Returns the last id that it took.
    async fn take_batch(
        &self,
        reader: &Connection,
        after: &str,
        hold: &Hold<String>,
    ) -> Result<Option<String>, String> {
        let mut read = cmd("XREADGROUP");
        read.arg(("GROUP", &self.group, &self.consumer, "COUNT", hold.room().await));
        read.arg(("BLOCK", BLOCK.as_secs() * 1000, "STREAMS", &self.key, after));
        let streams: Option<((String, Vec<Value>),)> = reader.call(&self.key, &read).await?;
        self.take(streams.map(|((_, entries),)| entries).unwrap_or_default(), hold).await
    }

    async fn claim_abandoned(&self, reader: &Connection, hold: &Hold<String>) -> Result<(), String> {
        let mut cursor = START.to_owned();
        loop {
            let mut claim = cmd("XAUTOCLAIM");
            claim.arg((&self.key, &self.group, &self.consumer, ABANDONED_AFTER.as_secs() * 1000, &cursor));
            claim.arg(("COUNT", hold.room().await));
            // Redis 7 adds a third part.
            let mut parts: Vec<Value> = reader.call(&self.key, &claim).await?;
            parts.truncate(2);
            let entries;
            (cursor, entries) = self.parse(Value::Array(parts))?;
            self.take(entries, hold).await?;
            if cursor == START {
                return Ok(());
            }
        }
    }

    async fn take(&self, entries: Vec<Value>, hold: &Hold<String>) -> Result<Option<String>, String> {
        let mut last = None;
        // Redis 6 claims a deleted entry as nil.
        for entry in entries.into_iter().filter(|it| *it != Value::Nil) {
            let (id, fields): Entry = self.parse(entry)?;
            match fields {
                Some(fields) => hold.add(message(&self.key, &id, fields), id.clone()),
                None => self.acknowledge(std::slice::from_ref(&id)).await?,
            }
            last = Some(id);
        }
        Ok(last)
    }

    fn parse<T: redis::FromRedisValue>(&self, value: Value) -> Result<T, String> {
        redis::from_redis_value(value).map_err(|error| self.connection.explain(&self.key, &error.into()))
    }
}

impl Ledger for Stream {
    type Receipt = String;

    async fn acknowledge(&self, handled: &[String]) -> Result<(), String> {
        self.connection.call(&self.key, cmd("XACK").arg((&self.key, &self.group)).arg(handled)).await
    }

    fn keep_period(&self) -> Option<Duration> {
        Some(KEEP_PERIOD)
    }

    /// To claim its own entries resets their idle time, so nobody takes them for abandoned.
    async fn keep(&self, held: &[String]) -> Result<(), String> {
        let Self { connection, key, group, consumer } = self;
        if held.is_empty() {
            return connection.call(key, &cmd("PING")).await;
        }
        connection.call(key, cmd("XCLAIM").arg((key, group, consumer, 0)).arg(held).arg("JUSTID")).await
    }

    /// They stay pending, for this consumer's next connection or for another consumer to claim.
    async fn release(&self, _: &[String]) -> Result<(), String> {
        Ok(())
    }
}

impl Outlet for Stream {
    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        let mut add = cmd("XADD");
        add.arg((&message.topic, "*", BODY_FIELD)).arg(&message.body[..]);
        for (name, value) in message.headers.iter().filter(|(name, _)| name != BODY_FIELD) {
            add.arg(name).arg(&value[..]);
        }
        self.connection.publish(&add).await
    }
}

fn message(key: &str, id: &str, names_and_values: Vec<Vec<u8>>) -> Message {
    let mut parts = names_and_values.into_iter();
    let mut fields = Vec::new();
    while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
        fields.push((String::from_utf8_lossy(&name).into_owned(), Bytes::from(value)));
    }
    let body = match fields.iter().position(|(name, _)| name == BODY_FIELD) {
        Some(index) => fields.remove(index).1,
        None => {
            let members =
                fields.drain(..).map(|(name, value)| (name, String::from_utf8_lossy(&value).into()));
            serde_json::Value::Object(members.collect()).to_string().into()
        }
    };
    let time = id.split('-').next().and_then(|it| Timestamp::from_millisecond(it.parse().ok()?).ok());
    Message { id: Some(id.into()), topic: key.into(), time, key: None, headers: fields, body }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(fields: &[&str]) -> Message {
        message("orders", "1700000000000-3", fields.iter().map(|it| it.as_bytes().to_vec()).collect())
    }

    #[test]
    fn the_field_body_is_the_body_and_the_rest_are_headers() {
        let message = entry(&["trace", "7", "body", "hello"]);
        assert_eq!(message.body, "hello");
        assert_eq!(message.headers, [("trace".to_owned(), Bytes::from("7"))]);
        assert_eq!(message.time, Timestamp::from_second(1_700_000_000).ok());
    }

    #[test]
    fn with_no_such_field_all_become_a_json_object() {
        let message = entry(&["count", "2", "item", "a \"b\""]);
        assert_eq!(message.body, r#"{"count":"2","item":"a \"b\""}"#);
        assert_eq!(message.headers, []);
    }
}
