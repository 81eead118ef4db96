"""What only Kafka has: partitions, consumer groups and their offsets, SCRAM and compressed batches."""

import contextlib
import socket
import struct
from collections import defaultdict

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions
from full.triggers.subscribers import KubelessSubscriber
from harness import wait_until
from harness.waiting import PATIENCE

# In milliseconds since 1970.
LONG_AGO = 1_000_000_000_000


@pytest.fixture
def sort():
    return "kafka"


def numbered(count, prefix=""):
    return [f"{prefix}{number}".encode() for number in range(count)]


def produce(broker, topic, bodies, settings=None, **details):
    producer = Producer(broker.client_settings() | (settings or {}))
    for body in bodies:
        producer.produce(topic, body, **details)
    assert producer.flush(PATIENCE) == 0


def produce_with_raw_header(broker, topic, name):
    """An empty message, in a request of version 3. Client libraries take only text for a header's name."""
    record = bytes([0, 0, 0, 1, 0, 2, 2 * len(name)]) + name + bytes([0])
    checked = struct.pack(">hiqqqhiiB", 0, 0, -1, -1, -1, -1, -1, 1, 2 * len(record)) + record
    batch = struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, crc32c(checked)) + checked
    request = struct.pack(">hhihhhiih", 0, 3, 1, 0, -1, 1, 30_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    with socket.create_connection((broker.host, broker.port), PATIENCE) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        assert connection.recv(1)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def consumer_in(broker, group):
    settings = {"group.id": group, "enable.auto.commit": False, "partition.assignment.strategy": "range"}
    return contextlib.closing(Consumer(broker.client_settings() | settings))


def commit(broker, group, topic, offset):
    with consumer_in(broker, group) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)


def members(broker, group):
    admin = AdminClient(broker.client_settings())
    return admin.describe_consumer_groups([group])[group].result(PATIENCE).members


def add_second_partition(broker, topic):
    admin = AdminClient(broker.client_settings())
    admin.create_partitions([NewPartitions(topic, 2)])[topic].result(PATIENCE)
    wait_until(lambda: len(admin.list_topics(topic, PATIENCE).topics[topic].partitions) == 2)


def from_now_on(subscriber):
    return subscriber.broker.metadata(subscriber.topic) | {"offsetResetPolicy": "latest"}


def test_order_holds_within_each_partition_under_retries(subscriber):
    subscriber.start(partitions=3, retries=1)
    for partition in range(3):
        subscriber.send(*numbered(6, f"{partition}:"), partition=partition)

    seen = defaultdict(list)
    for _ in range(3 * 9):
        call = subscriber.call()
        partition, number = map(int, call.body.split(b":"))
        call.answer(500 if number % 2 == 0 and number not in seen[partition] else 200)
        seen[partition].append(number)

    assert seen == {partition: [0, 0, 1, 2, 2, 3, 4, 4, 5] for partition in range(3)}


def test_a_stuck_partition_holds_up_no_other_and_loses_nothing(subscriber, broker):
    # More than hearth keeps of one partition, so that it is paused and fetched again.
    backlog = [it.ljust(200_000) for it in numbered(60)]
    subscriber.start(partitions=2)
    subscriber.send(*backlog, partition=0)
    stuck = subscriber.call()

    subscriber.send(*numbered(5, "other"), partition=1)
    assert subscriber.handle(5) == numbered(5, "other")
    wait_until(lambda: broker.committed(subscriber.topic) == 5)

    bodies = [stuck.answer().body, *subscriber.handle(59)]
    assert [it.rstrip() for it in bodies] == numbered(60)
    wait_until(lambda: broker.committed(subscriber.topic) == 65)


def test_a_named_group_resumes_at_its_offset(subscriber, broker):
    subscriber.make_topic(subscriber.topic)
    subscriber.send(*numbered(5))
    commit(broker, "from-before", subscriber.topic, 3)

    subscriber.start(metadata=from_now_on(subscriber) | {"consumerGroup": "from-before"})

    assert subscriber.handle(2) == [b"3", b"4"]


def test_kubeless_resumes_at_the_offset_of_upstreams_group(make_subscriber, broker, name):
    subscriber = make_subscriber(broker, KubelessSubscriber)
    subscriber.make_topic(subscriber.topic)
    subscriber.send(*numbered(5))
    commit(broker, f"{name}_{name}_{name}_{subscriber.topic}", subscriber.topic, 3)

    subscriber.start()

    assert subscriber.handle(2) == [b"3", b"4"]


def test_fission_resumes_at_the_offset_of_the_group_named_by_its_uid(make_subscriber, broker, own_server):
    subscriber = make_subscriber(broker, on=own_server(f"--kafka-brokers={broker.address}"))
    subscriber.deploy()
    subscriber.make_topic(subscriber.topic)
    subscriber.send(*numbered(5))
    # A trigger has no UID until it exists, so at first it has nothing to read.
    subscriber.put(subscriber.trigger(mqtkind="fission", metadata={}, topic="absent"))
    commit(broker, subscriber.get(subscriber.kind, subscriber.name)["metadata"]["uid"], subscriber.topic, 3)

    subscriber.put(subscriber.trigger(mqtkind="fission", metadata={}))

    assert subscriber.handle(2) == [b"3", b"4"]


def test_a_new_group_commits_its_start_before_it_is_ready(subscriber, broker):
    subscriber.make_topic(subscriber.topic)
    subscriber.send(*numbered(3))

    subscriber.start(metadata=from_now_on(subscriber))

    assert broker.committed(subscriber.topic) == 3
    subscriber.assert_nothing_else_comes()


def test_a_topic_and_a_partition_that_are_made_later_are_read_whole(subscriber, broker):
    topic = subscriber.topic
    subscriber.deploy()
    subscriber.put(subscriber.trigger(metadata=from_now_on(subscriber)))
    status = subscriber.await_status(reason="BrokerUnavailable")
    assert f'the topic "{topic}" does not exist' in status["message"]

    subscriber.make_topic(topic)
    produce(broker, topic, [b"first"], timestamp=LONG_AGO)
    assert subscriber.handle(1) == [b"first"]
    subscriber.await_ready()

    add_second_partition(broker, topic)
    produce(broker, topic, [b"second"], timestamp=LONG_AGO, partition=1)
    assert subscriber.handle(1) == [b"second"]


def test_a_partition_that_is_added_while_nobody_reads_is_read_whole(subscriber, broker):
    subscriber.start(metadata=from_now_on(subscriber))
    subscriber.api.request("DELETE", subscriber.path(subscriber.kind, subscriber.name))
    wait_until(lambda: not members(broker, subscriber.topic))

    add_second_partition(broker, subscriber.topic)
    subscriber.send(b"meanwhile", partition=1)
    subscriber.subscribe(metadata=from_now_on(subscriber))

    assert subscriber.handle(1) == [b"meanwhile"]


def test_partitions_are_shared_with_another_member_and_given_up_on_deletion(subscriber, broker):
    group = subscriber.topic
    subscriber.start(partitions=2)

    with consumer_in(broker, group) as other:
        other.subscribe([subscriber.topic])
        [theirs] = wait_until(lambda: other.poll(0.05) is None and other.assignment())
        subscriber.send(b"theirs", partition=theirs.partition)
        subscriber.send(b"ours", partition=1 - theirs.partition)
        assert subscriber.handle(1) == [b"ours"]
        assert other.poll(PATIENCE).value() == b"theirs"

    # The other member committed nothing.
    assert subscriber.handle(1) == [b"theirs"]
    subscriber.api.request("DELETE", subscriber.path(subscriber.kind, subscriber.name))
    wait_until(lambda: not members(broker, group))
    assert broker.committed(group) == 2


@pytest.mark.parametrize("mechanism", ["scram_sha256", "scram_sha512"])
def test_scram(make_subscriber, broker, mechanism):
    broker.allow_scram()
    secured = broker.secured()
    subscriber = make_subscriber(secured)
    subscriber.start(secret=secured.credentials() | {"sasl": mechanism}, responses=True)

    subscriber.send(b"question")
    subscriber.call().answer(body=b"answer")

    assert [it.body for it in subscriber.await_responses()] == [b"answer"]


def test_compressed_batches_are_read(subscriber, broker):
    subscriber.start()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        # A batch that would not shrink is sent as it is.
        bodies = [it.ljust(1000) for it in numbered(3, codec)]
        produce(broker, subscriber.topic, bodies, {"compression.type": codec})
        assert subscriber.handle(3) == bodies


def test_a_tombstone_and_a_header_with_no_value_are_delivered(subscriber, broker):
    subscriber.start()

    produce(broker, subscriber.topic, [None], key=b"gone", headers=[("void", None), ("kept", b"yes")])

    call = subscriber.call().answer()
    assert (call.body, call.headers["kept"]) == (b"", "yes")
    assert call.headers["ce-id"] == f"{subscriber.topic}:0:0"


def test_a_header_whose_name_is_not_text_blocks_nothing(subscriber, broker):
    subscriber.start()

    produce_with_raw_header(broker, subscriber.topic, b"\xff\xfe")

    assert subscriber.handle(1) == [b""]
    subscriber.assert_nothing_else_comes()


def test_the_error_topic_gets_the_key_and_what_it_refuses_is_recorded(subscriber, broker):
    broker.make_topic(subscriber.error_topic, config={"max.message.bytes": "30000"})
    subscriber.deploy()
    subscriber.make_topic(subscriber.topic)
    subscriber.put(subscriber.trigger(errors=True))

    subscriber.send(b"x" * 40_000, b"y" * 20_000, key=b"customer")
    subscriber.handle(2, 500)

    assert [(it.key, it.body) for it in subscriber.await_errors()] == [(b"customer", b"y" * 20_000)]
    subscriber.await_status(recordedFailures=1)
