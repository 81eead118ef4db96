"""What holds only for RabbitMQ."""

import pika
import pytest
from harness.waiting import PATIENCE


@pytest.fixture
def sort():
    return "rabbitmq"


def test_a_missing_queue_is_named_and_read_once_it_appears(subscriber):
    subscriber.deploy()
    subscriber.put(subscriber.trigger())
    status = subscriber.await_status(ready="False", reason="BrokerUnavailable")
    assert f"the queue {subscriber.topic} does not exist" in status["message"]

    subscriber.make_topic(subscriber.topic)
    subscriber.await_ready()
    subscriber.assert_nothing_else_comes()

    with subscriber.broker.channel() as channel:
        channel.queue_delete(subscriber.topic)
    subscriber.await_status(connected=False, reason="BrokerUnavailable")


def test_properties_become_headers_and_a_reply_is_persistent(subscriber):
    subscriber.start(responses=True)
    properties = pika.BasicProperties(
        content_type="text/csv", message_id="order-7", timestamp=1_700_000_000, headers={"Count": 3}
    )
    with subscriber.broker.channel() as channel:
        channel.basic_publish("", subscriber.topic, b"a,b", properties)
    headers = subscriber.call().answer(200, b"{}", {"Content-Type": "application/json"}).headers
    assert (headers["content-type"], headers["count"], headers["ce-id"]) == ("text/csv", "3", "order-7")
    assert headers["ce-time"].startswith("2023-11-14T22:13:20")

    with subscriber.broker.channel() as channel:
        _, reply, body = next(channel.consume(subscriber.response_topic, inactivity_timeout=PATIENCE))
    assert (body, reply.content_type, reply.delivery_mode) == (b"{}", "application/json", 2)
