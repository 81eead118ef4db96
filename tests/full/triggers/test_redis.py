"""What holds only for Redis's lists and streams."""

import json
import signal

import pytest
from harness import wait_until
from harness.brokers.redis import RedisList


@pytest.fixture
def from_list(make_subscriber, brokers):
    return make_subscriber(brokers("redis_list"))


@pytest.fixture
def from_stream(make_subscriber, brokers):
    return make_subscriber(brokers("redis_stream"))


def lists(subscriber) -> dict[str, list[bytes]]:
    """Its topic, and whatever hearth keeps beside it."""
    with subscriber.broker.client() as client:
        return {key.decode(): client.lrange(key, 0, -1) for key in client.keys(f"*{subscriber.topic}*")}


def test_equal_messages_in_a_list_each_survive_a_kill(make_subscriber, brokers, own_server):
    subscriber = make_subscriber(brokers("redis_list"), on=own_server()).start()
    subscriber.send(b"same", b"same", b"other", b"same")
    subscriber.handle(1)
    subscriber.call()
    wait_until(lambda: list(lists(subscriber).values()) == [[b"same", b"other", b"same"]])
    subscriber.restart()
    assert subscriber.handle(3) == [b"same", b"other", b"same"]
    subscriber.assert_nothing_else_comes()
    wait_until(lambda: not lists(subscriber))


def test_a_deleted_trigger_puts_back_what_it_had_not_handled(from_list):
    bodies = [b"%d" % number for number in range(30)]
    from_list.send(*bodies)
    # With no function, the messages wait.
    from_list.subscribe()
    wait_until(lambda: len(lists(from_list)) == 2)
    from_list.delete(from_list.kind, from_list.name)
    wait_until(lambda: lists(from_list) == {from_list.topic: bodies})


def test_a_key_of_the_wrong_type_is_named(from_list):
    with from_list.broker.client() as client:
        client.xadd(from_list.topic, {"body": "x"})
    from_list.deploy()
    from_list.subscribe()
    status = from_list.await_status(reason="BrokerUnavailable")
    assert f"{from_list.topic} has the wrong type" in status["message"]


def test_an_entry_with_no_body_is_a_json_object_in_any_database(from_stream):
    with from_stream.broker.client(database=3) as client:
        entry = client.xadd(from_stream.topic, {"item": "tea", "count": 2})
    from_stream.start(metadata=from_stream.broker.metadata(from_stream.topic) | {"databaseIndex": "3"})
    call = from_stream.call().answer()
    assert (json.loads(call.body), call.headers["ce-id"]) == ({"item": "tea", "count": "2"}, entry.decode())


def test_only_entries_that_another_consumer_has_abandoned_are_claimed(from_stream):
    topic = group = from_stream.topic
    with from_stream.broker.client() as client:
        deleted, abandoned, busy = (client.xadd(topic, {"body": it}) for it in ("deleted", "left", "busy"))
        client.xgroup_create(topic, group, 0)
        client.xreadgroup(group, "other", {topic: ">"})
        client.xclaim(topic, group, "other", 0, [deleted, abandoned], idle=3_600_000)
        client.xdel(topic, deleted)

        from_stream.start()
        assert from_stream.handle(1) == [b"left"]
        from_stream.assert_nothing_else_comes()
        wait_until(lambda: client.xpending(topic, group)["pending"] == 1)
        assert client.xpending(topic, group)["min"] == busy


def test_a_server_that_falls_silent_is_noticed_while_idle(from_list):
    from_list.start()
    from_list.broker.process.send_signal(signal.SIGSTOP)
    try:
        from_list.await_status(connected=False, reason="BrokerUnavailable")
    finally:
        from_list.broker.process.send_signal(signal.SIGCONT)
    from_list.await_ready()
    from_list.assert_nothing_else_comes()


def test_a_server_that_wants_a_client_certificate_gets_one(make_subscriber, tmp_path):
    with RedisList(tmp_path, is_secure=True) as broker:
        subscriber = make_subscriber(broker.start())
        subscriber.send(b"secret")
        with broker.client() as client:
            client.config_set("tls-ca-cert-file", str(broker.certificates.authority))
            client.config_set("tls-auth-clients", "yes")
        subscriber.deploy()
        subscriber.subscribe(secret=broker.credentials())
        subscriber.await_status(reason="BrokerUnavailable")

        own = broker.certificates
        subscriber.put_secret(
            **broker.credentials(), cert=own.certificate.read_text(), key=own.key.read_text()
        )
        assert subscriber.handle(1) == [b"secret"]
