"""The request that each dialect makes of a message, and the replies that it counts as success."""

import re
from datetime import datetime

import pytest
from full.triggers.sorts import durable_brokers, every_broker, kubeless_brokers, on, one_broker
from full.triggers.subscribers import KubelessSubscriber
from harness import wait_until

FORM = "application/x-www-form-urlencoded"
# As Go prints a time.
KUBELESS_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? \+0000 UTC"


def failures_among(subscriber, *statuses: int) -> list[int]:
    """Has the function give each status to one message. The last must be one that fails."""
    for status in statuses:
        subscriber.send(b"%d" % status)
        assert subscriber.handle(1, status) == [b"%d" % status]
    errors = subscriber.broker.await_message(subscriber.error_topic, b"%d" % statuses[-1])
    return sorted(int(it.body) for it in errors)


@durable_brokers
def test_mqtkind_keda_names_the_topics_in_headers(subscriber, sort):
    subscriber.start(responses=True, errors=True, contentType="text/csv").send(b"a,b")
    call = subscriber.call().answer()

    wanted = {
        "content-type": "text/csv",
        "keda-topic": subscriber.topic,
        "keda-response-topic": subscriber.response_topic,
        "keda-error-topic": subscriber.error_topic,
        "keda-source-name": subscriber.name,
    }
    if sort == "jetstream":
        wanted |= {
            "topic": subscriber.topic,
            "resptopic": subscriber.response_topic,
            "errortopic": subscriber.error_topic,
            "source-name": subscriber.name,
        }
    assert (call.method, call.body) == ("POST", b"a,b")
    assert {name: call.headers.get(name) for name in wanted} == wanted


@one_broker
def test_mqtkind_keda_takes_any_2xx_for_success(subscriber):
    subscriber.start(errors=True)
    # hearth itself gives some of these when a function is away or full, and then lets the message wait.
    assert failures_among(subscriber, 200, 202, 204, 302, 404, 429, 500, 503) == [302, 404, 429, 500, 503]


@on("kafka")
@pytest.mark.parametrize("mqtkind", ["fission", None])
def test_mqtkind_fission_reads_from_the_servers_broker(make_subscriber, own_server, broker, mqtkind):
    subscriber = make_subscriber(broker, on=own_server(f"--kafka-brokers={broker.address}"))
    subscriber.start(mqtkind=mqtkind, metadata={}, responses=True, errors=True, contentType="text/csv")
    subscriber.send(b"a,b", headers={"Colour": "red"})
    call = subscriber.call().answer()

    wanted = {
        "content-type": "text/csv",
        "colour": "red",
        "x-fission-mqtrigger-topic": subscriber.topic,
        "x-fission-mqtrigger-resptopic": subscriber.response_topic,
        "x-fission-mqtrigger-errortopic": subscriber.error_topic,
        "keda-topic": None,
    }
    assert (call.method, call.body) == ("POST", b"a,b")
    assert {name: call.headers.get(name) for name in wanted} == wanted
    assert failures_among(subscriber, 200, 202, 500) == [202, 500]

    group = subscriber.get(subscriber.kind, subscriber.name)["metadata"]["uid"]
    wait_until(lambda: broker.committed(group) == 4)


@kubeless_brokers
def test_kubeless_describes_the_event_and_takes_only_200_for_success(make_subscriber, broker, sort):
    subscriber = make_subscriber(broker, KubelessSubscriber).start(errors=True)
    types = {b'{"a": 1}': "application/json", b"[1]": FORM, b"7": FORM, b"a=1": FORM, b"{": FORM}
    ids = set()
    for body, content_type in types.items():
        subscriber.send(body)
        call = subscriber.call().answer()
        assert (call.method, call.body) == ("POST", body)
        assert call.headers["content-type"] == call.headers["event-type"] == content_type
        assert call.headers["event-namespace"] == f"{sort}triggers.kubeless.io"
        assert call.headers.get("event-topic") == (subscriber.topic if sort == "kafka" else None)
        assert re.fullmatch(KUBELESS_TIME, call.headers["event-time"])
        ids.add(call.headers["event-id"])
    assert len(ids) == len(types)
    assert failures_among(subscriber, 200, 202, 500) == [202, 500]


@every_broker
def test_a_delivery_is_a_cloud_event_whose_id_outlasts_retries(subscriber):
    subscriber.start(retries=1, concurrent=1).send(b"same", b"same")
    first, retry, second = (subscriber.call().answer(status).headers for status in (500, 200, 200))

    assert first["ce-specversion"] == "1.0"
    assert first["ce-type"] == "hearth.message.received"
    assert first["ce-subject"] == subscriber.topic
    resource = f"{subscriber.kind.lower()}s"
    assert re.fullmatch(
        rf"/namespaces/{subscriber.name}/{resource}[a-z.]*/{subscriber.name}", first["ce-source"]
    )
    assert datetime.fromisoformat(first["ce-time"]).tzinfo
    assert first["ce-id"] == retry["ce-id"] != second["ce-id"]


@on("kafka", "jetstream", "rabbitmq")
def test_a_messages_own_headers_arrive_and_its_own_event_wins(subscriber, sort):
    # Kafka's binding of CloudEvents has an underscore.
    prefix = "ce_" if sort == "kafka" else "ce-"
    own = {"id": "order-7", "source": "/shop", "type": "shop.ordered", "specversion": "1.0"}
    headers = {prefix + name: value for name, value in own.items()}
    subscriber.start().send(b"order", headers=headers | {"Colour": "red", "Content-Length": "1"})
    call = subscriber.call().answer()

    assert {name: call.headers[f"ce-{name}"] for name in own} == own
    assert (call.headers["colour"], call.body) == ("red", b"order")
