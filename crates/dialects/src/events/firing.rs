//! From what a trigger object asks for to the model's triggers.

use bytes::Bytes;
use hearth_model::cron::Schedule;
use hearth_model::{Delivery, ObjectRef, ObjectWatch, Policy, Source, Stamp, Subscription, Success, Trigger};
use http::{HeaderName, HeaderValue, Method};
use jiff::Timestamp;

use super::broker::{BrokerSettings, BrokerType, Flaw, MAX_CONCURRENCY, Names};
use crate::Place;
use crate::kubernetes::{Config, Configs, Metadata, SECRETS};
use crate::status::{Reason, Verdict};

/// Of the kinds that can be watched, those that the embedded API has.
const KINDS_ON_ONE_MACHINE: [&str; 2] = ["Pod", "Service"];

/// What the operator has chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TriggerSettings {
    /// For triggers that name no broker.
    pub kafka: BrokerSettings,
    pub nats: BrokerSettings,
    pub watches_any_namespace: bool,
    /// Whether the record of failed messages is on a disk that goes with the server.
    pub loses_record: bool,
}

/// All of a trigger but its functions.
#[derive(Clone, Debug, PartialEq)]
pub struct Firing {
    pub(crate) origin: Origin,
    pub(crate) method: Method,
    /// Empty, or a path with its escapes and its query.
    pub(crate) subpath: String,
    pub(crate) headers: Vec<(HeaderName, Stamp)>,
    pub(crate) passes_headers: bool,
    pub(crate) success: Success,
    pub(crate) retries: u32,
    /// A topic's settings may replace it.
    pub(crate) concurrency: usize,
    /// Upstream's name for the condition that the source is in order.
    pub(crate) condition: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Clock { schedule: Schedule, payload: Bytes },
    Objects(ObjectWatch),
    Topic(Topic),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topic {
    pub broker: BrokerType,
    pub name: String,
    pub response_topic: Option<String>,
    pub error_topic: Option<String>,
    pub settings: BrokerSettings,
    /// In the trigger's namespace. Its keys replace `settings`.
    pub secret: Option<String>,
    pub group: Group,
    /// Where this kind of object names a broker, for an error.
    pub where_to_name_it: &'static str,
}

/// How upstream names a consumer group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Group {
    ByUid,
    ForEachFunction,
}

pub struct Callee {
    pub target: ObjectRef,
    pub path: String,
    /// `None` while nothing is published for it.
    pub policy: Option<Policy>,
}

/// A header whose value never changes.
pub(crate) fn fixed(name: &'static str, value: &str) -> Option<(HeaderName, Stamp)> {
    Some((HeaderName::from_static(name), Stamp::Fixed(HeaderValue::from_str(value).ok()?)))
}

impl Firing {
    /// One POST at a time, with no retry.
    pub(crate) fn plain(origin: Origin) -> Self {
        Self {
            origin,
            method: Method::POST,
            subpath: String::new(),
            headers: Vec::new(),
            passes_headers: false,
            success: Success::Below400,
            retries: 0,
            concurrency: 1,
            condition: None,
        }
    }

    pub fn secret(&self, owner: &ObjectRef) -> Option<ObjectRef> {
        let Origin::Topic(Topic { secret: Some(name), .. }) = &self.origin else { return None };
        Some(ObjectRef::new(SECRETS, &owner.namespace, name))
    }

    pub fn lower(
        &self,
        owner: &Metadata,
        callee: &Callee,
        configs: &Configs,
        operator: &TriggerSettings,
        place: &Place,
    ) -> Result<Trigger, Verdict> {
        let (source, concurrency) = match &self.origin {
            Origin::Clock { schedule, payload } => {
                let start = Timestamp::from_second(owner.created).unwrap_or_default();
                (
                    Source::Clock { schedule: schedule.clone(), start, payload: payload.clone() },
                    self.concurrency,
                )
            }
            Origin::Objects(watch) => {
                check_watch(watch, &owner.name, operator, place)?;
                (Source::Objects(watch.clone()), self.concurrency)
            }
            Origin::Topic(topic) => {
                let secret = self.secret(&owner.name);
                let secret = secret.as_ref().map(|name| Config::find(configs, name)).transpose()?;
                let (subscription, asked) = topic.lower(owner, &callee.target, secret, operator, place)?;
                let capacity = callee.policy.as_ref().map_or(MAX_CONCURRENCY, capacity);
                let concurrency = asked.unwrap_or(self.concurrency).min(capacity).clamp(1, MAX_CONCURRENCY);
                (Source::Broker(Box::new(subscription)), concurrency)
            }
        };
        let path = format!("{}{}", callee.path, self.subpath).parse();
        let delivery = Delivery {
            method: self.method.clone(),
            path: path
                .map_err(|why| Verdict::new(Reason::InvalidSpec, format!("its path is not valid: {why}")))?,
            headers: self.headers.clone(),
            passes_headers: self.passes_headers,
            success: self.success,
            retries: self.retries,
        };
        let (owner, uid, target) = (owner.name.clone(), owner.uid.clone(), callee.target.clone());
        Ok(Trigger { owner, uid, target, source, delivery, concurrency })
    }
}

fn capacity(policy: &Policy) -> usize {
    (policy.max_instances as usize).saturating_mul(policy.requests_per_instance as usize)
}

fn check_watch(
    watch: &ObjectWatch,
    owner: &ObjectRef,
    operator: &TriggerSettings,
    place: &Place,
) -> Result<(), Verdict> {
    if *watch.namespace != *owner.namespace && !operator.watches_any_namespace {
        let message = format!(
            "it may watch only its own namespace, {}, and not {}; an operator allows more with `{} \
             --watch-any-namespace`",
            owner.namespace,
            watch.namespace,
            server_command(place)
        );
        return Err(Verdict::new(Reason::ReferenceForbidden, message));
    }
    if !place.is_cluster() && !KINDS_ON_ONE_MACHINE.contains(&watch.kind) {
        let message = format!("one machine has no {}s; it has Pods and Services to watch", watch.kind);
        return Err(Verdict::new(Reason::WatchFailed, message));
    }
    Ok(())
}

fn server_command(place: &Place) -> &'static str {
    if place.is_cluster() { "hearth install" } else { "hearth up" }
}

impl Topic {
    /// With the concurrency that its settings ask for.
    fn lower(
        &self,
        owner: &Metadata,
        function: &ObjectRef,
        secret: Option<&Config>,
        operator: &TriggerSettings,
        place: &Place,
    ) -> Result<(Subscription, Option<usize>), Verdict> {
        let mut settings = self.settings.clone();
        for (key, value) in secret.iter().flat_map(|secret| &secret.data) {
            settings.set(key, &String::from_utf8_lossy(&value.0));
        }
        let flag = self.broker.default_flag();
        if flag.is_some() {
            let default = if self.broker == BrokerType::Kafka { &operator.kafka } else { &operator.nats };
            settings = settings.or_default(self.broker, default);
        }
        let invalid = |(key, why): Flaw| {
            Verdict::new(Reason::ReferenceInvalid, format!("in its broker's settings, {key} {why}"))
        };
        let connection = settings.connection(self.broker, &self.names(owner, function)).map_err(invalid)?;
        let (broker, reader) = connection.ok_or_else(|| {
            let by_flag = flag.map(|flag| format!(", or pass {flag} to `{}`", server_command(place)));
            let (key, by_flag) = (self.broker.address_key(), by_flag.unwrap_or_default());
            let message = format!("it names no broker; set {key} in {}{by_flag}", self.where_to_name_it);
            Verdict::new(Reason::BrokerUnavailable, message)
        })?;
        let Self { name: topic, response_topic, error_topic, .. } = self.clone();
        let subscription = Subscription { broker, reader, topic, response_topic, error_topic };
        Ok((subscription, settings.concurrency().map_err(invalid)?))
    }

    fn names(&self, owner: &Metadata, function: &ObjectRef) -> Names {
        let ObjectRef { namespace, name, .. } = &owner.name;
        let group = match self.group {
            Group::ByUid => owner.uid.clone(),
            Group::ForEachFunction => format!("{namespace}_{name}_{}_{}", function.name, self.name),
        };
        Names {
            group,
            is_group_fixed: self.group == Group::ForEachFunction,
            own: format!("hearth_{namespace}_{name}"),
        }
    }
}
