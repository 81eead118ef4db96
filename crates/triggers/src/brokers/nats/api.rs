//! JetStream's API: finds or makes the consumer, and publishes to streams.
//!
//! The library's own consumers hide the messages that they buffer, so nobody could report progress on those.

use std::time::Duration;

use async_nats::RequestErrorKind;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::convert;
use super::session::Session;
use crate::brokers::publisher::Outlet;
use crate::message::{Message, PublishError};

const CONSUMER_NOT_FOUND: u32 = 10014;
const STREAM_NOT_FOUND: u32 = 10059;
const DEFAULT_MAX_ACK_PENDING: usize = 1000;

pub struct Wanted<'a> {
    pub subject: &'a str,
    pub stream: Option<&'a str>,
    pub consumer: &'a str,
    pub ack_wait: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Consumer {
    pub stream_name: String,
    pub name: String,
    pub config: Config,
    pub delivered: Position,
    pub ack_floor: Position,
    pub num_ack_pending: u64,
    push_bound: bool,
}

/// Times are in nanoseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    /// Set for a push consumer.
    pub deliver_subject: Option<String>,
    pub deliver_group: Option<String>,
    pub ack_wait: u64,
    pub max_batch: Option<usize>,
    pub max_bytes: Option<usize>,
    pub max_expires: Option<u64>,
    max_ack_pending: i64,
    ack_policy: String,
    filter_subject: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Position {
    pub consumer_seq: u64,
    pub stream_seq: u64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer<T> {
    Refusal { error: Refusal },
    Given(T),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    /// As in HTTP.
    code: u16,
    err_code: u32,
    description: String,
}

pub struct Api(pub Session);

impl Api {
    /// One that exists is used as it is, so that a trigger resumes where upstream's connector stopped.
    pub async fn find_or_make(&self, wanted: &Wanted<'_>, window: usize) -> Result<Consumer, String> {
        let Wanted { subject, consumer: name, .. } = *wanted;
        let server = &self.0.server;
        let stream = match wanted.stream {
            Some(stream) => stream.to_owned(),
            None => (self.stream_of(subject).await?)
                .ok_or_else(|| format!("no stream of {server} holds the subject {subject}. Create one"))?,
        };
        if let Some(bad) = [&stream, name].into_iter().find(|it| !is_name(it)) {
            return Err(format!(
                "{bad:?} cannot name a stream or a consumer. Leave out spaces and . * > / \\"
            ));
        }
        let mut answer = self.call(format!("CONSUMER.INFO.{stream}.{name}"), None).await?;
        if matches!(&answer, Answer::Refusal { error } if error.err_code == CONSUMER_NOT_FOUND) {
            let config = json!({
                "durable_name": name,
                "filter_subject": subject,
                "deliver_policy": "all",
                "ack_policy": "explicit",
                "ack_wait": u64::try_from(wanted.ack_wait.as_nanos()).unwrap_or(u64::MAX),
                // 0 leaves it to the server, whose operator may have set a limit.
                "max_ack_pending": if window > DEFAULT_MAX_ACK_PENDING { window } else { 0 },
            });
            let request = json!({"stream_name": stream, "config": config});
            answer = self.call(format!("CONSUMER.DURABLE.CREATE.{stream}.{name}"), Some(request)).await?;
        }
        let unusable =
            |why: &str| format!("cannot use the consumer {name} of stream {stream} at {server}: {why}");
        match answer {
            Answer::Given(consumer) => {
                objection(&consumer, subject).map_or(Ok(consumer), |it| Err(unusable(&it)))
            }
            Answer::Refusal { error } if error.err_code == STREAM_NOT_FOUND => {
                Err(format!("the stream {stream} does not exist in {server}. Create it"))
            }
            Answer::Refusal { error } => Err(unusable(&error.description)),
        }
    }

    pub async fn confirm_exists(&self, consumer: &Consumer) -> Result<(), String> {
        let Consumer { stream_name: stream, name, .. } = consumer;
        match self.call::<Consumer>(format!("CONSUMER.INFO.{stream}.{name}"), None).await? {
            Answer::Given(_) => Ok(()),
            Answer::Refusal { error } => Err(self.ended(consumer, &error.description)),
        }
    }

    pub fn ended(&self, consumer: &Consumer, why: &str) -> String {
        let Consumer { stream_name: stream, name, .. } = consumer;
        format!("{} stopped serving the consumer {name} of stream {stream}: {why}", self.0.server)
    }

    async fn stream_of(&self, subject: &str) -> Result<Option<String>, String> {
        #[derive(Deserialize)]
        struct Names {
            streams: Option<Vec<String>>,
        }
        match self.call::<Names>("STREAM.NAMES".into(), Some(json!({"subject": subject}))).await? {
            Answer::Given(names) => Ok(names.streams.into_iter().flatten().next()),
            Answer::Refusal { error } => {
                Err(format!("cannot list the streams of {}: {}", self.0.server, error.description))
            }
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        name: String,
        body: Option<Value>,
    ) -> Result<Answer<T>, String> {
        let Session { client, server, .. } = &self.0;
        let subject = format!("$JS.API.{name}");
        let body = body.map(|it| it.to_string()).unwrap_or_default();
        let reply =
            client.request(subject.clone(), body.into()).await.map_err(|error| match error.kind() {
                RequestErrorKind::NoResponders => {
                    format!("{server} does not serve JetStream. Enable it there")
                }
                _ => {
                    let why = self.0.forbids(&subject).unwrap_or_else(|| error.to_string());
                    format!("{server} did not answer {subject}: {why}. Check it, and the user's permissions")
                }
            })?;
        serde_json::from_slice(&reply.payload)
            .map_err(|error| format!("{server} gave a strange answer to {subject}: {error}"))
    }
}

impl Outlet for Api {
    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(rename = "seq")]
            _sequence: u64,
        }
        let subject = &message.topic;
        let (headers, body) = (convert::outgoing_headers(message), message.body.clone());
        let why = match self.0.client.request_with_headers(subject.clone(), headers, body).await {
            Ok(reply) => match serde_json::from_slice::<Answer<Stored>>(&reply.payload) {
                Ok(Answer::Given(_)) => return Ok(()),
                Ok(Answer::Refusal { error }) if error.code < 500 => {
                    return Err(PublishError::Refused(error.description));
                }
                Ok(Answer::Refusal { error }) => return Err(PublishError::Unconfirmed(error.description)),
                Err(_) => "something other than a stream answered".into(),
            },
            Err(error) => match error.kind() {
                RequestErrorKind::InvalidSubject | RequestErrorKind::MaxPayloadExceeded => {
                    return Err(PublishError::Refused(error.to_string()));
                }
                _ => error.to_string(),
            },
        };
        if let Some(why) = self.0.forbids(subject) {
            return Err(PublishError::Refused(why));
        }
        // A stream that is electing its leader does not answer either.
        Err(match self.stream_of(subject).await {
            Ok(None) => PublishError::Refused(format!("no stream holds the subject {subject}. Create one")),
            _ => PublishError::Unconfirmed(why),
        })
    }
}

/// A name becomes one token of a subject.
fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || ".*>/\\".contains(it))
}

fn objection(consumer: &Consumer, subject: &str) -> Option<String> {
    const REMEDY: &str = "Delete it, or name another in `consumer`";
    let config = &consumer.config;
    let is_push = config.deliver_subject.is_some();
    if config.ack_policy != "explicit" {
        Some(format!("its ack policy is {}, which could lose messages. {REMEDY}", config.ack_policy))
    } else if let Some(filter) = config.filter_subject.as_deref().filter(|it| *it != subject) {
        Some(format!("it reads {filter}, not {subject}. {REMEDY}"))
    } else if is_push && config.max_ack_pending <= 0 {
        Some("it would push its whole backlog at once. Set its max_ack_pending".into())
    } else if is_push && consumer.push_bound && config.deliver_group.is_none() {
        Some("it pushes to another subscriber. Stop that one".into())
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(push_bound: bool, changes: Value) -> Option<String> {
        let mut config = json!({"ack_policy": "explicit", "max_ack_pending": 1000});
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let consumer = serde_json::from_value(json!({"config": config, "push_bound": push_bound})).unwrap();
        objection(&consumer, "orders")
    }

    #[test]
    fn pull_and_push_consumers_are_reused() {
        assert_eq!(judge(false, json!({"max_ack_pending": -1})), None);
        assert_eq!(judge(false, json!({"deliver_subject": "in", "filter_subject": "orders"})), None);
        assert_eq!(judge(true, json!({"deliver_subject": "in", "deliver_group": "all"})), None);
    }

    #[test]
    fn a_consumer_that_would_break_a_promise_is_refused() {
        for (push_bound, changes, words) in [
            (false, json!({"ack_policy": "all"}), "ack policy is all"),
            (false, json!({"filter_subject": "bills"}), "reads bills, not orders"),
            (false, json!({"deliver_subject": "in", "max_ack_pending": -1}), "max_ack_pending"),
            (true, json!({"deliver_subject": "in"}), "another subscriber"),
        ] {
            assert!(judge(push_bound, changes).unwrap().contains(words), "{words}");
        }
    }
}
