"""What becomes of a message that its function fails: retries, the error topic, and the failure record."""

import json
from concurrent.futures import ThreadPoolExecutor

from full.triggers.sorts import every_broker, on, one_broker
from harness import wait_until

POISON = b"\x00poison\xff"


def recorded(subscriber) -> list[dict]:
    return json.loads(subscriber.command("failures", "-o", "json").stdout)


@every_broker
def test_a_message_that_succeeds_on_a_retry_is_no_failure(subscriber):
    subscriber.start(retries=2, responses=True, errors=True).send(b"flaky")
    assert subscriber.handle(2, 500) == [b"flaky"] * 2
    assert subscriber.call().answer(200, b"at last").body == b"flaky"

    assert [it.body for it in subscriber.await_responses()] == [b"at last"]
    subscriber.assert_nothing_else_comes()
    assert subscriber.broker.read(subscriber.error_topic) == []


@every_broker
def test_the_error_topic_gets_the_original_and_the_rest_go_on(subscriber, sort):
    details = {"headers": {"Colour": "red"}} if subscriber.broker.has_headers else {}
    if sort == "kafka":
        details["key"] = b"customer-7"
    subscriber.start(retries=2, responses=True, errors=True, concurrent=1).send(POISON, **details)
    subscriber.send(b"sound")
    assert subscriber.handle(3, 500) == [POISON] * 3
    assert subscriber.call().answer(200, b"fine").body == b"sound"

    [error] = subscriber.await_errors()
    assert (error.body, error.key) == (POISON, details.get("key"))
    if subscriber.broker.has_headers:
        assert error.header("Colour") == "red"
        assert (error.header("MessageSource"), error.header("RecycleCounter")) == (subscriber.topic, "3")
        assert "500" in error.header("Hearth-Error")
    assert [it.body for it in subscriber.await_responses()] == [b"fine"]
    status = subscriber.await_status(ready="True", lastRunResult="200 OK")
    assert "500" in status["lastError"] and status["lastErrorTime"] and not status.get("recordedFailures")


@one_broker
def test_a_function_that_hangs_uses_up_its_attempts(subscriber):
    subscriber.deploy(functionTimeout=1)
    subscriber.subscribe(errors=True)
    subscriber.send(b"endless")
    assert [it.body for it in subscriber.await_errors()] == [b"endless"]


@one_broker
def test_a_function_that_dies_uses_up_its_attempts(subscriber):
    subscriber.deploy(code="import os\n\n\ndef main():\n    os._exit(1)\n")
    subscriber.subscribe(retries=1, errors=True)
    subscriber.send(b"fatal")
    [error] = subscriber.await_errors()
    assert (error.body, error.header("RecycleCounter")) == (b"fatal", "2")


@every_broker
def test_with_no_error_topic_a_failure_is_recorded_and_the_rest_go_on(subscriber):
    subscriber.start(concurrent=1).send(POISON)
    assert subscriber.handle(1, 500) == [POISON]
    subscriber.assert_nothing_else_comes()
    subscriber.await_status(ready="True", recordedFailures=1)

    [failure] = recorded(subscriber)
    assert (failure["function"], failure["topic"]) == (subscriber.name, subscriber.topic)
    assert failure["bytes"] == len(POISON) and "500" in failure["error"]


@on("kafka", "rabbitmq")
def test_a_failure_is_recorded_if_the_error_topic_does_not_exist(subscriber):
    subscriber.start(errorTopic=subscriber.error_topic).send(POISON)
    assert subscriber.handle(1, 500) == [POISON]
    subscriber.await_status(recordedFailures=1)
    subscriber.assert_nothing_else_comes()


@one_broker
def test_the_record_outlives_a_crash_and_is_replayed_or_discarded(make_subscriber, own_server, broker):
    subscriber = make_subscriber(broker, on=own_server()).start(responses=True)
    subscriber.send(b"mended", POISON, headers={"Colour": "red"})
    ids = [subscriber.call().answer(500).headers["ce-id"] for _ in range(2)]
    wait_until(lambda: broker.committed(subscriber.topic) == 2)

    subscriber.restart()
    wait_until(lambda: subscriber.command("failures", check=False).returncode == 0)
    assert [it["bytes"] for it in recorded(subscriber)] == [len(b"mended"), len(POISON)]
    # The stored status is from before the crash, so only a delivery shows that it is connected again.
    subscriber.assert_nothing_else_comes()

    with ThreadPoolExecutor() as background:
        replay = background.submit(subscriber.command, "replay", check=False)
        calls = [subscriber.call().answer(200, b"replayed"), subscriber.call().answer(500)]
    assert [(it.body, it.headers["colour"]) for it in calls] == [(b"mended", "red"), (POISON, "red")]
    assert [it.headers["ce-id"] for it in calls] == ids
    assert replay.result().returncode == 1 and "1 succeeded, 1 failed" in replay.result().stdout
    broker.await_message(subscriber.response_topic, b"replayed")
    assert [it["bytes"] for it in recorded(subscriber)] == [len(POISON)]
    subscriber.await_status(recordedFailures=1)

    assert "1 discarded" in subscriber.command("discard").stdout
    assert recorded(subscriber) == []
    wait_until(lambda: not subscriber.status().get("recordedFailures"))


@on("redis_list")
def test_a_full_record_stalls_the_trigger_until_it_has_room(subscriber):
    subscriber.deploy(code="def main():\n    return 'no', 500\n")
    subscriber.subscribe()
    subscriber.send(*[bytes(8 << 20)] * 9, b"small")
    stalled = subscriber.await_status(reason="Stalled", connected=True, recordedFailures=8)
    assert f"hearth trigger replay {subscriber.name}" in stalled["message"]
    assert "8 discarded" in subscriber.command("discard").stdout
    subscriber.await_status(ready="True", recordedFailures=2)
