//! The settings that say how to reach a broker and read from it. Their names are KEDA's.

use std::collections::BTreeMap;
use std::time::Duration;

use hearth_model::{Broker, BrokerLogin, BrokerTls, Reader, SaslMechanism, Sensitive, duration};

use super::address::{self, Location};

/// More would hold many messages in memory, and gain nothing.
pub(crate) const MAX_CONCURRENCY: usize = 1000;
const DEFAULT_ACK_WAIT: Duration = Duration::from_secs(30);
const MIN_ACK_WAIT: Duration = Duration::from_secs(1);
/// Other spellings, as they are once folded.
const ALIASES: [(&str, &str); 5] = [
    ("brokerlist", "bootstrapservers"),
    ("enabletls", "tls"),
    ("cacrt", "ca"),
    ("tlscrt", "cert"),
    ("tlskey", "key"),
];
/// With the address, these make a connection.
const CREDENTIALS: [&str; 10] =
    ["username", "password", "passwordFromEnv", "token", "sasl", "tls", "ca", "cert", "key", "unsafeSsl"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerType {
    Kafka,
    Nats,
    JetStream,
    RabbitMq,
    Redis,
}

impl BrokerType {
    pub fn address_key(self) -> &'static str {
        match self {
            Self::Kafka => "bootstrapServers",
            Self::Nats | Self::JetStream => "natsServer",
            Self::RabbitMq => "host",
            Self::Redis => "address",
        }
    }

    /// Says what is wrong with an address that an operator gives.
    pub fn check_address(self, text: &str) -> Result<(), String> {
        address::parse(self, text).map(drop)
    }

    pub(crate) fn takes(self, key: &str) -> bool {
        self.keys().iter().any(|known| folded(known) == folded(key))
    }

    /// The key that one which it does not take may be meant for.
    pub(crate) fn closest_key(self, key: &str) -> Option<&'static str> {
        let distance = |known: &&str| strsim::osa_distance(&folded(known), &folded(key));
        self.keys().into_iter().filter(|known| distance(known) <= 2.min(known.len() / 3)).min_by_key(distance)
    }

    /// The flag by which an operator names one for all triggers, if there is such a flag.
    pub(crate) fn default_flag(self) -> Option<&'static str> {
        match self {
            Self::Kafka => Some("--kafka-brokers"),
            Self::Nats | Self::JetStream => Some("--nats-url"),
            Self::RabbitMq | Self::Redis => None,
        }
    }

    fn keys(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Kafka => &["consumerGroup", "offsetResetPolicy"],
            Self::Nats | Self::RabbitMq => &[],
            Self::JetStream => &["stream", "consumer", "ackwait"],
            Self::Redis => &["consumerGroup", "databaseIndex"],
        };
        [&[self.address_key(), "concurrent"][..], &CREDENTIALS, own].concat()
    }
}

/// Upstream turns each key into a variable's name, so `bootstrapServers` and `BOOTSTRAP_SERVERS` are one.
fn folded(key: &str) -> String {
    let key = key.replace(['_', '-', '.'], "").to_ascii_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key.clone(), |(_, name)| (*name).to_owned())
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BrokerSettings(BTreeMap<String, Sensitive<String>>);

/// A key, and what is wrong with its value.
pub(crate) type Flaw = (&'static str, String);

/// What a broker knows a trigger by, unless its settings name something else.
pub(crate) struct Names {
    pub group: String,
    pub is_group_fixed: bool,
    /// The same for a trigger that is made anew.
    pub own: String,
}

impl BrokerSettings {
    pub fn set(&mut self, key: &str, value: &str) {
        if !value.trim().is_empty() {
            self.0.insert(folded(key), Sensitive(value.trim().to_owned()));
        }
    }

    pub(crate) fn names_a_broker(&self, broker: BrokerType) -> bool {
        self.get(broker.address_key()).is_some()
    }

    /// Whether each value is sound in itself. A Secret may yet bring what they lack.
    pub(crate) fn check(&self, broker: BrokerType) -> Result<(), Flaw> {
        let location = self.location(broker)?.unwrap_or_default();
        self.reader(
            broker,
            &location,
            &Names { group: String::new(), is_group_fixed: false, own: String::new() },
        )?;
        self.flag("tls").and(self.flag("unsafeSsl")).and(self.concurrency()).map(drop)
    }

    /// The operator's credentials go only to the operator's broker, and never mix with a trigger's.
    pub(crate) fn or_default(mut self, broker: BrokerType, default: &Self) -> Self {
        if !self.names_a_broker(broker) {
            let has_own = CREDENTIALS.iter().any(|key| self.get(key).is_some());
            for key in CREDENTIALS.into_iter().filter(|_| !has_own).chain([broker.address_key()]) {
                default.get(key).inspect(|value| self.set(key, value));
            }
        }
        self
    }

    /// `None` if they name no broker.
    pub(crate) fn connection(
        &self,
        broker: BrokerType,
        names: &Names,
    ) -> Result<Option<(Broker, Reader)>, Flaw> {
        let Some(location) = self.location(broker)? else { return Ok(None) };
        let reader = self.reader(broker, &location, names)?;
        let (login, tls) = (self.login(location.login)?, self.tls(location.is_secure)?);
        Ok(Some((Broker { addresses: location.addresses, login, tls }, reader)))
    }

    pub(crate) fn concurrency(&self) -> Result<Option<usize>, Flaw> {
        let count = |text: &str| text.parse().ok().filter(|count| (1..=MAX_CONCURRENCY).contains(count));
        self.read("concurrent", count, &format!("must be a whole number from 1 to {MAX_CONCURRENCY}"))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(&folded(key)).map(|value| value.0.as_str())
    }

    fn read<T>(
        &self,
        key: &'static str,
        parse: impl Fn(&str) -> Option<T>,
        rule: &str,
    ) -> Result<Option<T>, Flaw> {
        self.get(key).map(|text| parse(text).ok_or_else(|| (key, rule.to_owned()))).transpose()
    }

    fn choice<T: Copy>(&self, key: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, Flaw> {
        let chosen =
            |text: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|it| it.1);
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        self.read(key, chosen, &format!("must be one of {}", names.join(", ")))
    }

    fn flag(&self, key: &'static str) -> Result<Option<bool>, Flaw> {
        let on = ["enable", "enabled", "true"].map(|name| (name, true));
        self.choice(key, &[on, ["disable", "disabled", "false"].map(|name| (name, false))].concat())
    }

    fn location(&self, broker: BrokerType) -> Result<Option<Location>, Flaw> {
        let key = broker.address_key();
        self.get(key).map(|text| address::parse(broker, text).map_err(|why| (key, why))).transpose()
    }

    /// `Some(None)` turns the login off.
    fn sasl(&self) -> Result<Option<Option<SaslMechanism>>, Flaw> {
        self.choice(
            "sasl",
            &[
                ("plaintext", Some(SaslMechanism::Plain)),
                ("scram_sha256", Some(SaslMechanism::ScramSha256)),
                ("scram_sha512", Some(SaslMechanism::ScramSha512)),
                ("none", None),
            ],
        )
    }

    fn login(&self, in_url: Option<BrokerLogin>) -> Result<Option<BrokerLogin>, Flaw> {
        // KEDA reads it as the name of a variable, and Fission's connector as the password itself.
        let indirect = self.get("passwordFromEnv").map(|name| self.get(name).unwrap_or(name));
        let user = self.get("username").or(in_url.as_ref().map(|it| it.user.as_str()));
        let password = self.get("password").or(indirect).or(self.get("token"));
        let password = password.or(in_url.as_ref().map(|it| it.password.0.as_str()));
        match (self.sasl()?, user, password) {
            (Some(None), ..) | (None, None, None) => Ok(None),
            (Some(_), None, _) => Err(("username", "is required with sasl".to_owned())),
            (.., None) => Err(("password", "is required with a username".to_owned())),
            (_, user, Some(password)) => Ok(Some(BrokerLogin {
                user: user.unwrap_or_default().to_owned(),
                password: Sensitive(password.to_owned()),
            })),
        }
    }

    /// Whoever gives a certificate wants TLS, unless they say otherwise.
    fn tls(&self, has_secure_scheme: bool) -> Result<Option<BrokerTls>, Flaw> {
        let has_certificate = self.get("ca").or(self.get("cert")).is_some();
        if !has_secure_scheme && !self.flag("tls")?.unwrap_or(has_certificate) {
            return Ok(None);
        }
        let pem =
            |key| self.read(key, |it| it.contains("-----BEGIN ").then(|| it.to_owned()), "must be in PEM");
        let identity = match (pem("cert")?, pem("key")?) {
            (Some(cert), Some(key)) => Some((cert, Sensitive(key))),
            (None, None) => None,
            (None, Some(_)) => return Err(("cert", "is required with a key".to_owned())),
            (Some(_), None) => return Err(("key", "is required with a cert".to_owned())),
        };
        let skips_verification = self.flag("unsafeSsl")?.unwrap_or(false);
        Ok(Some(BrokerTls { authority: pem("ca")?, identity, skips_verification }))
    }

    fn reader(&self, broker: BrokerType, location: &Location, names: &Names) -> Result<Reader, Flaw> {
        let printable = |text: &str| (!text.contains(char::is_control)).then(|| text.to_owned());
        let group = self.read("consumerGroup", printable, "must be one line of text")?;
        let group = group.filter(|_| !names.is_group_fixed);
        Ok(match broker {
            BrokerType::Kafka => Reader::Kafka {
                group: group.unwrap_or_else(|| names.group.clone()),
                starts_at_earliest: self
                    .choice("offsetResetPolicy", &[("earliest", true), ("latest", false)])?
                    .unwrap_or(false),
                mechanism: self.sasl()?.flatten().unwrap_or_default(),
            },
            BrokerType::Nats => Reader::Nats { queue: names.group.clone() },
            BrokerType::JetStream => {
                let is_unfit = |c: char| c.is_whitespace() || c.is_control() || ".*>/\\".contains(c);
                let word = |text: &str| (!text.contains(is_unfit)).then(|| text.to_owned());
                let name = |key| self.read(key, word, "must have no space, \".\", \"*\", \">\" or slash");
                let wait = |text: &str| duration::parse(text).ok().filter(|wait| *wait >= MIN_ACK_WAIT);
                let ack_wait =
                    self.read("ackwait", wait, "must be a length of time such as 30s, and 1s or more")?;
                Reader::JetStream {
                    stream: name("stream")?,
                    consumer: name("consumer")?.unwrap_or_else(|| names.own.clone()),
                    ack_wait: ack_wait.unwrap_or(DEFAULT_ACK_WAIT),
                }
            }
            BrokerType::RabbitMq => {
                Reader::RabbitMq { virtual_host: location.path.clone().unwrap_or_else(|| "/".to_owned()) }
            }
            BrokerType::Redis => {
                let in_url = location.path.as_deref().map(str::parse).transpose();
                let in_url =
                    in_url.map_err(|_| ("address", "may end only in a database's number".to_owned()))?;
                let database = self.read("databaseIndex", |it| it.parse().ok(), "must be a whole number")?;
                let database = database.or(in_url).unwrap_or(0);
                match group {
                    Some(group) => Reader::RedisStream { database, group },
                    None => Reader::RedisList { database, in_progress: format!("{}:in-progress", names.own) },
                }
            }
        })
    }
}
