"""How messages reach a function that succeeds: whole, in order, and no faster than it takes them."""

import random

from full.triggers.sorts import durable_brokers, every_broker, on, one_broker
from harness import wait_until

BODIES = [bytes(range(256)), b"", random.Random(0).randbytes(900_000), "héllo\r\n".encode()]


def numbered(count: int) -> list[bytes]:
    return [b"%d" % number for number in range(count)]


@every_broker
def test_bodies_pass_unchanged_to_the_function_and_on_to_the_response_topic(subscriber):
    subscriber.start(responses=True, concurrent=1).send(*BODIES)
    for body in BODIES:
        call = subscriber.call()
        assert call.body == body
        call.answer(200, body[::-1], {"Colour": "red"})

    responses = subscriber.await_responses(len(BODIES))
    assert [it.body for it in responses] == [body[::-1] for body in BODIES]
    if subscriber.broker.has_headers:
        assert {it.header("Colour") for it in responses} == {"red"}
    status = subscriber.await_status(lastRunResult="200 OK")
    assert status["lastRunTime"] and not status.get("lastError")


@every_broker
def test_order_holds_through_a_retry(subscriber):
    bodies = numbered(20)
    subscriber.start(retries=1, concurrent=1).send(*bodies)
    arrived = subscriber.handle(10) + subscriber.handle(1, 500) + subscriber.handle(10)
    assert arrived == bodies[:11] + bodies[10:]


@every_broker
def test_as_many_run_at_once_as_the_trigger_allows_and_no_more(subscriber):
    bodies = numbered(12)
    subscriber.start(concurrent=3, partitions=len(bodies)).send(*bodies)
    held = [subscriber.call() for _ in range(3)]
    answered = []
    while held:
        live = subscriber.observation()
        assert live["inFlight"] + live["waiting"] <= 3
        assert len(subscriber.gate.seen) == len(answered) + len(held)
        answered.append(held.pop(0).answer().body)
        if len(answered) + len(held) < len(bodies):
            held.append(subscriber.call())
    assert sorted(answered) == sorted(bodies)


@durable_brokers
def test_what_the_function_has_no_room_for_stays_with_the_broker(subscriber):
    bodies = numbered(8)
    subscriber.deploy(concurrency=2, requestsPerPod=1)
    subscriber.subscribe(concurrent=8, partitions=len(bodies))
    subscriber.await_ready()
    subscriber.send(*bodies)

    answered = []
    for _ in range(len(bodies) // 2):
        pair = [subscriber.call(), subscriber.call()]
        live = subscriber.observation()
        assert (live["inFlight"], live["waiting"]) == (2, 0)
        answered += [call.answer().body for call in pair]
    assert sorted(answered) == bodies


@durable_brokers
def test_a_backlog_wakes_a_function_at_zero_and_lets_it_rest_again(subscriber):
    subscriber.deploy(idletimeout=0)
    wait_until(lambda: subscriber.observation()["instances"] == 0)
    subscriber.make_topic(subscriber.topic)
    subscriber.send(*numbered(5))

    subscriber.subscribe()
    assert sorted(subscriber.handle(5)) == numbered(5)
    wait_until(lambda: subscriber.observation()["instances"] == 0)


@durable_brokers
def test_messages_wait_while_the_function_is_absent(subscriber):
    subscriber.start(errors=True, concurrent=1)
    subscriber.delete("Function", subscriber.name)
    assert subscriber.name in subscriber.await_status(ready="False")["message"]
    subscriber.send(*numbered(3))

    subscriber.deploy()
    assert subscriber.handle(3) == numbered(3)
    assert not subscriber.await_ready().get("recordedFailures")
    assert subscriber.broker.read(subscriber.error_topic) == []


@one_broker
def test_messages_wait_while_the_function_cannot_start(subscriber):
    subscriber.put_function(code="raise RuntimeError('not today')")
    subscriber.subscribe(errors=True)
    subscriber.send(b"patient")
    wait_until(lambda: "not today" in str(subscriber.get("Function", subscriber.name).get("status")))
    subscriber.await_status(ready="False")

    subscriber.deploy()
    assert subscriber.handle(1) == [b"patient"]
    assert subscriber.broker.read(subscriber.error_topic) == []


@durable_brokers
def test_a_server_that_is_stopped_finishes_its_message_and_repeats_none(make_subscriber, own_server, broker):
    subscriber = make_subscriber(broker, on=own_server()).start(concurrent=1)
    subscriber.send(b"done", b"under way")
    assert subscriber.handle(1) == [b"done"]
    under_way = subscriber.call()
    subscriber.server.process.terminate()
    under_way.answer()
    assert subscriber.server.wait() == 0

    subscriber.send(b"meanwhile")
    subscriber.restart()
    assert subscriber.handle(1) == [b"meanwhile"]
    subscriber.assert_nothing_else_comes()


@on("jetstream", "redis_list")
def test_a_trigger_that_is_made_anew_waits_for_its_predecessor_and_repeats_nothing(subscriber):
    subscriber.start(concurrent=1)
    subscriber.send(b"1", b"2", b"3")
    under_way = subscriber.call()
    subscriber.api.request("DELETE", subscriber.path(subscriber.kind, subscriber.name))
    subscriber.subscribe(concurrent=1)
    subscriber.await_status(reason="Connecting")
    assert [under_way.answer().body, *subscriber.handle(2)] == [b"1", b"2", b"3"]
    subscriber.assert_nothing_else_comes()


@on("jetstream", "redis_list")
def test_a_trigger_that_is_changed_reads_its_new_topic_and_leaves_the_old(subscriber):
    subscriber.start()
    old, subscriber.topic = subscriber.topic, f"{subscriber.topic}-new"
    subscriber.subscribe()
    subscriber.await_ready()

    subscriber.broker.send(old, b"old")
    subscriber.assert_nothing_else_comes()
    assert [it.body for it in subscriber.broker.read(old)] == [b"old"]
