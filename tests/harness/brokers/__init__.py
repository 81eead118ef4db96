"""Runs real message brokers, which scripts/install-brokers provides. `Broker` is their one interface."""

from harness.brokers.broker import PASSWORD, USER, Broker, Message
from harness.brokers.kafka import Kafka
from harness.brokers.nats import JetStream, Nats
from harness.brokers.rabbitmq import RabbitMq
from harness.brokers.redis import RedisList, RedisStream

SORTS: dict[str, type[Broker]] = {
    "kafka": Kafka,
    "nats": Nats,
    "jetstream": JetStream,
    "rabbitmq": RabbitMq,
    "redis_list": RedisList,
    "redis_stream": RedisStream,
}

__all__ = [
    "PASSWORD",
    "SORTS",
    "USER",
    "Broker",
    "JetStream",
    "Kafka",
    "Message",
    "Nats",
    "RabbitMq",
    "RedisList",
    "RedisStream",
]
