"""Apache Kafka in KRaft mode, with one process as broker and controller."""

import base64
import contextlib
import uuid
from collections.abc import Iterator

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from harness.brokers.broker import PASSWORD, USER, Broker, Message, installed
from harness.waiting import PATIENCE, wait_until

JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
LOGINS = "org.apache.kafka.common.security"
# So that a group forms at once, and a killed broker may soon register again.
HASTE = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.enable": "false",
}


class Kafka(Broker):
    """Makes no topic unasked. Its secure listener takes PLAIN, and SCRAM after `allow_scram`."""

    queue_type = "kafka"
    has_secure_listener = True
    ready_words = "Kafka Server started"

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._controller_port = self._reserve_port()
        # All that kafka-storage.sh needs to write, which would cost a second start of Java.
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        (self.folder / "data").mkdir()
        (self.folder / "data/meta.properties").write_text(f"version=1\nnode.id=1\ncluster.id={cluster}\n")

    def _prepare(self):
        own = self.certificates
        (self.folder / "identity.pem").write_text(own.key.read_text() + own.certificate.read_text())
        listeners = f"PLAIN://{self.host}:{self.plain_port},SECURE://{self.host}:{self.secure_port}"
        controller = f"127.0.0.1:{self._controller_port}"
        plain = f'{LOGINS}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        scram = f"{LOGINS}.scram.ScramLoginModule required;"
        settings = HASTE | {
            "node.id": 1,
            "process.roles": "broker,controller",
            "log.dirs": "data",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAIN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PLAIN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "auto.create.topics.enable": "false",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "identity.pem",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.secure.plain.sasl.jaas.config": plain,
            "listener.name.secure.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.secure.scram-sha-512.sasl.jaas.config": scram,
        }
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        options = [f"-Djava.io.tmpdir={self.folder}", "-Dorg.slf4j.simpleLogger.showDateTime=true"]
        return [*JAVA, *options, "-cp", installed("kafka") / "*", "kafka.Kafka", "server.properties"]

    def credentials(self):
        return super().credentials() | {"sasl": "plaintext"}

    def metadata(self, topic):
        return {"bootstrapServers": self.address, "consumerGroup": topic, "offsetResetPolicy": "earliest"}

    def client_settings(self) -> dict:
        """For any client of confluent_kafka."""
        return {"bootstrap.servers": f"{self.host}:{self.plain_port}", "log_level": 0}

    def allow_scram(self, password: str = PASSWORD) -> None:
        admin = AdminClient(self.client_settings())
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            login = UserScramCredentialUpsertion(
                USER, ScramCredentialInfo(mechanism, 4096), password.encode()
            )
            admin.alter_user_scram_credentials([login])[USER].result(PATIENCE)

    def make_topic(self, topic, partitions=1, config: dict[str, str] | None = None):
        admin = AdminClient(self.client_settings())
        admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result(PATIENCE)
        wait_until(lambda: len(admin.list_topics(topic, PATIENCE).topics[topic].partitions) == partitions)

    def send(self, topic, *bodies, headers=None, key: bytes | None = None, partition: int | None = None):
        """Deals them out to the partitions in turn, unless one is given."""
        failures = []
        only_failures = {"delivery.report.only.error": True, "on_delivery": lambda it, _: failures.append(it)}
        room = {"queue.buffering.max.messages": 0, "max.in.flight": 1, "retry.backoff.ms": 20}
        producer = Producer(self.client_settings() | only_failures | room)
        count = len(producer.list_topics(topic, PATIENCE).topics[topic].partitions)
        for index, body in enumerate(bodies):
            chosen = index % count if partition is None else partition
            producer.produce(topic, body, key, chosen, headers=dict(headers or {}))
        assert producer.flush(PATIENCE) == 0 and not failures, failures[:1]

    def read(self, topic):
        """Partition by partition."""
        messages = []
        with self._consumer() as consumer:
            for partition, end in enumerate(self._ends(consumer, topic)):
                if end:
                    consumer.assign([TopicPartition(topic, partition, 0)])
                    messages += _read_to_the_end(consumer)
        return messages

    def count(self, topic: str) -> int:
        with self._consumer() as consumer:
            return sum(self._ends(consumer, topic))

    def committed(self, group: str) -> int:
        """The sum of the group's offsets."""
        admin = AdminClient(self.client_settings())
        found = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
        return sum(max(it.offset, 0) for it in found.result(PATIENCE).topic_partitions)

    def _ends(self, consumer: Consumer, topic: str) -> list[int]:
        def ends() -> list[int] | None:
            # A partition has no leader for a moment after it is made, and after a restart.
            with contextlib.suppress(KafkaException):
                numbers = sorted(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
                return [consumer.get_watermark_offsets(TopicPartition(topic, it), 5)[1] for it in numbers]
            return None

        return wait_until(ends)

    @contextlib.contextmanager
    def _consumer(self) -> Iterator[Consumer]:
        onlooker = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client_settings() | onlooker | {"fetch.wait.max.ms": 10})
        with contextlib.closing(consumer):
            yield consumer


def _read_to_the_end(consumer: Consumer) -> Iterator[Message]:
    while (record := consumer.poll(PATIENCE)) is not None and not record.error():
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers() or []}
        yield Message(record.value() or b"", headers, record.key())
    assert record is not None and record.error().name() == "_PARTITION_EOF", record and record.error()
