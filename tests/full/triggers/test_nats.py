"""What holds only for NATS, with and without JetStream."""

import pytest
from harness import wait_until
from harness.waiting import PATIENCE
from nats.js.api import ConsumerConfig


@pytest.fixture
def core(make_subscriber, brokers):
    return make_subscriber(brokers("nats"))


@pytest.fixture
def stream(make_subscriber, brokers):
    """Its stream exists."""
    subscriber = make_subscriber(brokers("jetstream"))
    subscriber.make_topic(subscriber.topic)
    return subscriber


def jetstream(subscriber, action):
    return subscriber.broker.call(lambda it: action(it.jetstream(timeout=PATIENCE)))


def consumer(subscriber):
    return jetstream(subscriber, lambda it: it.consumer_info(subscriber.topic, subscriber.topic))


def test_a_wildcard_is_read_under_the_queue_name_of_kubeless(core):
    name = core.name
    core.topic = f"{name}.*"
    core.start()
    core.broker.send(f"{name}.paid", b"first")
    call = core.call().answer()
    assert (call.body, call.headers["ce-subject"]) == (b"first", f"{name}.paid")

    # Members of one queue share the messages. With another name, each would get all.
    queue = f"{name}_{name}_{name}_{core.topic}"
    member = core.broker.call(lambda it: it.subscribe(core.topic, queue))
    bodies = [b"%d" % number for number in range(40)]
    core.broker.send(f"{name}.paid", *bodies)
    taken = [core.broker.call(lambda _: member.next_msg()).data for _ in range(member.pending_msgs)]
    core.broker.call(lambda _: member.unsubscribe())
    assert 0 < len(taken) < len(bodies)
    assert core.handle(len(bodies) - len(taken)) == [it for it in bodies if it not in taken]


def test_what_a_slow_function_loses_is_reported(core):
    core.start()
    core.send(b"held")
    core.call()
    core.send(*[bytes(1_000_000)] * 70)
    wait_until(lambda: "were dropped, because the function" in core.status().get("lastError", ""))
    assert core.status()["connected"]


def test_what_is_held_outlasts_a_change_to_the_trigger(core):
    core.start()
    core.send(b"1", b"2", b"3")
    assert core.handle(1) == [b"1"]
    held = core.call()
    core.subscribe(retries=7)
    core.await_status(reason="Connecting")
    assert [held.answer().body, *core.handle(1)] == [b"2", b"3"]
    core.await_ready()
    core.assert_nothing_else_comes()


def test_what_is_held_outlasts_a_restart_of_the_server(core):
    core.start()
    core.send(b"1", b"2")
    held = core.call()
    core.broker.stop()
    core.await_status(connected=False)
    core.broker.start()
    core.await_ready()
    assert [held.answer().body, *core.handle(1)] == [b"1", b"2"]
    core.assert_nothing_else_comes()


def test_a_migrated_trigger_resumes_from_the_push_consumer_of_upstream(stream):
    topic = stream.topic
    stream.send(b"1", b"2", b"3", b"4")

    async def be_the_connector(client):
        inbox = await client.subscribe(client.new_inbox())
        pushing = ConsumerConfig(
            durable_name=topic, deliver_subject=inbox.subject, filter_subject=topic, ack_wait=3600
        )
        await client.jetstream(timeout=PATIENCE).add_consumer(topic, pushing)
        for _ in range(2):
            await (await inbox.next_msg(PATIENCE)).ack_sync(PATIENCE)
        await inbox.unsubscribe()

    stream.broker.call(be_the_connector)
    before = consumer(stream)
    stream.send(b"5")
    stream.start()
    assert stream.handle(3) == [b"3", b"4", b"5"]
    wait_until(lambda: stream.broker.committed(topic) == 5)
    assert consumer(stream).config == before.config


def test_a_handler_slower_than_ackwait_runs_once(stream):
    topic = stream.topic
    stream.start(metadata=stream.broker.metadata(topic) | {"ackwait": "1s"})
    stream.send(b"slow", b"waiting")
    held = stream.call()

    async def outlast_ackwait(jetstream):
        # A consumer that reports no progress is the clock.
        silent = await jetstream.pull_subscribe(topic, "silent", topic, ConsumerConfig(ack_wait=3))
        while (await silent.fetch(1, PATIENCE))[0].metadata.num_delivered == 1:
            pass

    jetstream(stream, outlast_ackwait)
    assert consumer(stream).config.ack_wait == 1
    assert [held.answer().body, *stream.handle(1)] == [b"slow", b"waiting"]
    stream.assert_nothing_else_comes()
    assert consumer(stream).delivered.consumer_seq == 3


def test_what_a_killed_server_held_comes_first_without_waiting_for_ackwait(
    make_subscriber, brokers, own_server
):
    stream = make_subscriber(brokers("jetstream"), on=own_server())
    stream.start(metadata=stream.broker.metadata(stream.topic) | {"ackwait": "1h"})
    stream.send(b"1", b"2")
    stream.call()
    wait_until(lambda: consumer(stream).num_ack_pending == 2)
    stream.restart()
    stream.send(b"3")
    assert stream.handle(3) == [b"1", b"2", b"3"]


def test_large_messages_are_pulled_in_several_requests(stream):
    bodies = [bytes([number]) * 1_000_000 for number in range(30)]
    stream.send(*bodies)
    stream.start()
    held = stream.call()
    assert consumer(stream).num_ack_pending < len(bodies)
    assert [held.answer().body, *stream.handle(len(bodies) - 1)] == bodies
    assert "lastError" not in stream.status()


def test_a_deleted_consumer_is_made_again(stream):
    stream.start(metadata={"natsServer": stream.broker.url, "consumer": stream.topic})
    jetstream(stream, lambda it: it.delete_consumer(stream.topic, stream.topic))
    stream.assert_nothing_else_comes()


def test_a_failure_is_recorded_if_no_stream_holds_the_error_topic(stream):
    stream.start(errorTopic=stream.error_topic).send(b"poison")
    assert stream.handle(1, 500) == [b"poison"]
    stream.await_status(recordedFailures=1)
    stream.assert_nothing_else_comes()
