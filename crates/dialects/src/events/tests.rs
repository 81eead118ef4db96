use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_model::{ObjectRef, Policy, Reader, Source, Subscription, Trigger};
use serde_json::{Value, json};

use super::*;
use crate::kubernetes::{Config, Configs, Metadata, SECRETS};
use crate::status::Verdict;
use crate::{Place, fission};

const PEM: &str = "-----BEGIN X-----";

fn lower(broker: &str, metadata: Value, secret: Value) -> Result<Trigger, Verdict> {
    let resource = "messagequeuetriggers.fission.io";
    let mut object = json!({
        "metadata": {"name": "it", "namespace": "shop", "uid": "1-2"},
        "spec": {
            "functionref": {"name": "f"}, "mqtkind": "keda", "messageQueueType": broker, "topic": "in",
            "metadata": metadata, "secret": "s",
        },
    });
    let encode =
        |(key, value): (&String, &Value)| (key.clone(), BASE64_STANDARD.encode(value.as_str().unwrap()));
    let data = Value::from_iter(secret.as_object().unwrap().iter().map(encode));
    let configs = Configs::from_iter([(
        ObjectRef::new(SECRETS, "shop", "s"),
        Config::of(SECRETS, &json!({"data": data})),
    )]);
    let mut operator = TriggerSettings::default();
    for (key, value) in [("bootstrapServers", "theirs:1"), ("username", "operator"), ("password", "p")] {
        operator.kafka.set(key, value);
    }
    let policy = Some(Policy { max_instances: 4, requests_per_instance: 5, ..Policy::PLAIN });
    let callee =
        Callee { target: ObjectRef::new(fission::FUNCTIONS, "shop", "f"), path: "/f".into(), policy };
    let firing = fission::read_event_trigger(resource, &mut object)?.firing;
    firing.lower(&Metadata::of(resource, &object), &callee, &configs, &operator, &Place::Machine)
}

fn subscription(broker: &str, metadata: Value, secret: Value) -> Subscription {
    let Source::Broker(subscription) = lower(broker, metadata, secret).unwrap().source else {
        unreachable!()
    };
    *subscription
}

fn summary(Subscription { broker, .. }: &Subscription) -> String {
    let addresses = Vec::from_iter(broker.addresses.iter().map(ToString::to_string)).join(",");
    let login = broker.login.as_ref().map(|it| format!("{}:{}@", it.user, it.password.0)).unwrap_or_default();
    format!("{login}{addresses}{}", if broker.tls.is_some() { " tls" } else { "" })
}

#[test]
fn each_way_to_name_a_broker_is_read() {
    for (broker, metadata, secret, expected) in [
        ("kafka", json!({"brokerList": "a, [::1]:7"}), json!({}), "a:9092,[::1]:7"),
        ("kafka", json!({"bootstrapServers": "a"}), json!({"BOOTSTRAP_SERVERS": "SSL://b:1\n"}), "b:1 tls"),
        ("kafka", json!({"bootstrapServers": "a", "sasl": "none"}), json!({"username": "u"}), "a:9092"),
        (
            "nats-jetstream",
            json!({"natsServer": "nats://token@a"}),
            json!({"ca.crt": PEM}),
            ":token@a:4222 tls",
        ),
        ("rabbitmq", json!({}), json!({"host": "amqps://u:p%40,@a/%2F"}), "u:p@,@a:5671 tls"),
        ("redis", json!({"address": "a:1", "passwordFromEnv": "PW"}), json!({"PW": "p"}), ":p@a:1"),
        ("redis", json!({"address": "a:1", "passwordFromEnv": "p"}), json!({}), ":p@a:1"),
    ] {
        assert_eq!(summary(&subscription(broker, metadata, secret)), expected);
    }
}

#[test]
fn the_operators_login_goes_only_to_the_operators_broker_and_as_the_operator_set_it() {
    let of = |metadata| summary(&subscription("kafka", metadata, json!({})));
    assert_eq!(of(json!({})), "operator:p@theirs:1");
    assert_eq!(of(json!({"bootstrapServers": "mine:1"})), "mine:1");
    assert_eq!(of(json!({"unsafeSsl": "true"})), "theirs:1");
}

#[test]
fn a_flaw_is_named_by_its_key_and_never_by_its_value() {
    for (broker, secret, expected) in [
        ("rabbitmq", json!({"host": "http://u:hunter2@a"}), "host must be an address such as amqp://"),
        ("redis", json!({"address": "a:hunter2"}), "address must be an address"),
        ("redis", json!({"address": "redis://a/hunter2"}), "address may end only in a database's number"),
        ("redis", json!({"address": "169.254.0.1:1"}), "address must not be a link-local"),
        ("redis", json!({"password": "hunter2"}), "it names no broker; set address in spec.metadata"),
        ("nats-jetstream", json!({}), "or pass --nats-url to `hearth up`"),
        ("kafka", json!({"sasl": "hunter2"}), "sasl must be one of plaintext, "),
        ("kafka", json!({"sasl": "plaintext", "password": "hunter2"}), "username is required"),
        ("kafka", json!({"tls": "enable", "key": "hunter2"}), "key must be in PEM"),
        ("kafka", json!({"cert": PEM}), "key is required"),
    ] {
        let message = lower(broker, json!({}), secret).unwrap_err().message;
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_group_is_named_by_the_uid_unless_the_settings_name_it() {
    let group = |metadata| match subscription("kafka", metadata, json!({})).reader {
        Reader::Kafka { group, .. } => group,
        _ => unreachable!(),
    };
    assert_eq!([json!({}), json!({"consumerGroup": "mine"})].map(group), ["1-2", "mine"]);
}

#[test]
fn no_more_is_taken_at_once_than_the_function_has_room_for() {
    let taken = |metadata| lower("rabbitmq", metadata, json!({"host": "a"})).unwrap().concurrency;
    assert_eq!([json!({}), json!({"concurrent": "3"}), json!({"concurrent": "99"})].map(taken), [10, 3, 20]);
}
