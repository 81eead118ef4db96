//! librdkafka's settings, for each of the clients.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use hearth_model::SaslMechanism;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use super::Plan;

pub const TIME_TO_PUBLISH: Duration = Duration::from_secs(15);

pub fn connection(plan: &Plan) -> ClientConfig {
    let broker = &plan.broker;
    let protocol = match (&broker.login, &broker.tls) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    let mut config = ClientConfig::new();
    config
        // A broker that hangs up is mentioned only at this level.
        .set_log_level(RDKafkaLogLevel::Info)
        .set("log.thread.name", "false")
        .set("bootstrap.servers", addresses(plan))
        .set("security.protocol", protocol)
        .set("client.id", &plan.client_name)
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.connection.setup.timeout.ms", "10000")
        .set("socket.timeout.ms", "20000")
        .set("reconnect.backoff.max.ms", "2000")
        // New topics and partitions are found only by asking.
        .set("topic.metadata.refresh.interval.ms", "5000")
        .set("metadata.max.age.ms", "900000");
    if let Some(login) = &broker.login {
        let mechanism = match plan.mechanism {
            SaslMechanism::Plain => "PLAIN",
            SaslMechanism::ScramSha256 => "SCRAM-SHA-256",
            SaslMechanism::ScramSha512 => "SCRAM-SHA-512",
        };
        config
            .set("sasl.mechanism", mechanism)
            .set("sasl.username", &login.user)
            .set("sasl.password", &login.password.0);
    }
    if let Some(tls) = &broker.tls {
        match &tls.authority {
            Some(authority) => config.set("ssl.ca.pem", authority),
            // The OpenSSL that is built in does not know where this machine keeps its authorities.
            None => config.set("ssl.ca.location", std::env::var("SSL_CERT_FILE").unwrap_or("probe".into())),
        };
        if let Some((chain, key)) = &tls.identity {
            config.set("ssl.certificate.pem", chain).set("ssl.key.pem", &key.0);
        }
        if tls.skips_verification {
            config
                .set("enable.ssl.certificate.verification", "false")
                .set("ssl.endpoint.identification.algorithm", "none");
        }
    }
    config
}

pub fn member(plan: &Plan, partitions: usize) -> ClientConfig {
    let mut config = connection(plan);
    config
        .set("group.id", &plan.group)
        .set("group.instance.id", instance_id(plan, partitions))
        // Upstream's consumers offer these, and may still be in the group.
        .set("partition.assignment.strategy", "range,roundrobin")
        .set("session.timeout.ms", "10000")
        .set("heartbeat.interval.ms", "2000")
        .set("max.poll.interval.ms", "60000")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        // For an offset that the broker no longer has.
        .set("auto.offset.reset", "earliest")
        // The library's own queue costs hundreds of bytes a message, so it holds about one small fetch.
        // A batch that is larger than these limits still arrives.
        .set("queued.min.messages", "1000")
        .set("queued.max.messages.kbytes", "1024")
        .set("fetch.queue.backoff.ms", "2")
        .set("max.partition.fetch.bytes", "262144")
        .set("fetch.max.bytes", "524288")
        .set("message.max.bytes", "524288")
        // A partition that is resumed waits this long if the others are idle.
        .set("fetch.wait.max.ms", "250");
    config
}

pub fn producer(plan: &Plan) -> ClientConfig {
    let mut config = connection(plan);
    config
        .set("acks", "all")
        // A partition's next message waits for this one's confirmation.
        .set("linger.ms", "0")
        // A key goes where Java's producer would put it.
        .set("partitioner", "murmur2_random")
        .set("message.timeout.ms", TIME_TO_PUBLISH.as_millis().to_string())
        .set("topic.metadata.propagation.max.ms", "3000")
        // The broker judges sizes. It refuses a batch whole, so only small messages share one.
        .set("message.max.bytes", "100000000")
        .set("batch.size", "16384");
    config
}

/// A member that returns under the same id takes its predecessor's place at once. It also gets the same
/// partitions, whatever it subscribes to, so the id changes when those would be the wrong ones.
fn instance_id(plan: &Plan, partitions: usize) -> String {
    let mut hasher = DefaultHasher::new();
    (&plan.client_name, &plan.topic, partitions).hash(&mut hasher);
    format!("{:.200}-{:016x}", plan.client_name, hasher.finish())
}

pub fn addresses(plan: &Plan) -> String {
    plan.broker.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

pub fn unusable(error: KafkaError) -> String {
    let why = match error {
        // Its own text has the value, which may be a password.
        KafkaError::ClientConfig(_, _, key, _) => format!("{key} is not valid"),
        KafkaError::ClientCreation(why) => why,
        other => other.to_string(),
    };
    format!("cannot make a Kafka client: {why}. Check the trigger's settings and its Secret")
}
