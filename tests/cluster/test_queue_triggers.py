"""MessageQueueTriggers, which the controller serves from a broker on the node's address."""

import pytest
from full.triggers.subscribers import FissionSubscriber
from harness import wait_until
from harness.brokers import PASSWORD, JetStream


@pytest.fixture
def subscriber(server, name, gatehouse, tmp_path):
    """Its broker wants TLS and a password."""
    with (
        JetStream(tmp_path, gatehouse.host, is_secure=True) as broker,
        FissionSubscriber(server, name, broker.start(), gatehouse) as own,
    ):
        own.deploy()
        yield own


def test_a_trigger_logs_in_with_its_secret_and_feeds_a_pod(subscriber):
    wrong = subscriber.broker.credentials() | {"password": "battery-staple"}
    subscriber.subscribe(retries=1, responses=True, errors=True, secret=wrong)
    subscriber.send(b"poison", b"sound")
    subscriber.await_status(ready="False", reason="BrokerUnavailable")

    subscriber.patch("Secret", subscriber.name, stringData={"password": PASSWORD})
    assert subscriber.handle(2, 500) == [b"poison"] * 2
    call = subscriber.call().answer(200, b"reply")
    assert (call.body, call.headers["keda-topic"]) == (b"sound", subscriber.topic)
    assert [it.body for it in subscriber.await_errors()] == [b"poison"]
    assert [it.body for it in subscriber.await_responses()] == [b"reply"]
    subscriber.await_status(ready="True", connected=True, lastRunResult="200 OK")


@pytest.mark.disruptive
def test_a_new_controller_goes_on_with_the_topic_and_the_failure_record(subscriber, server):
    subscriber.subscribe(secret=subscriber.broker.credentials())
    subscriber.send(b"poison")
    assert subscriber.handle(1, 500) == [b"poison"]
    wait_until(lambda: subscriber.broker.committed(subscriber.topic) == 1)

    controller = server.controller()
    controller.delete()
    wait_until(lambda: not controller.exists())
    server.await_installation()
    subscriber.assert_nothing_else_comes()
    assert "1 discarded" in subscriber.command("discard").stdout
