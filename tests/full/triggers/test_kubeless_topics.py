"""What only KafkaTrigger and NATSTrigger have: selectors, their groups' names, and retries by default."""

import itertools
from collections import defaultdict

import pytest
from full.triggers.sorts import kubeless_brokers, on
from full.triggers.subscribers import KubelessSubscriber
from harness import wait_until

DEFAULT_ATTEMPTS = 6


@pytest.fixture
def subscriber(make_subscriber, broker):
    return make_subscriber(broker, KubelessSubscriber)


def await_audience(subscriber, *functions: str) -> None:
    """Waits until a new message is given to just these functions, once each."""
    numbers = itertools.count()
    heard = defaultdict(list)

    def is_reached() -> bool:
        subscriber.send(b"%d" % (sent := next(numbers)))
        # This also gives the others time for the message before.
        while functions[0] not in heard[sent]:
            call = subscriber.call().answer()
            heard[int(call.body)].append(call.function)
        return sorted(heard[sent - 1]) == sorted(heard[sent - 2]) == sorted(functions)

    wait_until(is_reached)


@kubeless_brokers
def test_a_selector_follows_functions_as_they_come_and_go(subscriber):
    subscriber.subscribe()
    subscriber.await_status(ready="False", reason="ReferenceMissing")

    subscriber.deploy("first")
    subscriber.await_ready()
    await_audience(subscriber, "first")

    subscriber.deploy("second")
    await_audience(subscriber, "first", "second")

    subscriber.patch("Function", "second", metadata={"labels": {"function": "other"}})
    await_audience(subscriber, "first")

    subscriber.delete("Function", "first")
    subscriber.await_status(ready="False", reason="ReferenceMissing")


@on("kafka")
def test_a_message_is_committed_only_once_it_is_handled_or_recorded(subscriber, broker):
    """Kubeless skips a message whose handler throws, or whose function is away."""
    group = "_".join([subscriber.name] * 3 + [subscriber.topic])
    subscriber.start(retries=None).send(b"flaky")
    assert subscriber.handle(2, 500) == [b"flaky"] * 2
    third = subscriber.call()
    assert (third.body, broker.committed(group)) == (b"flaky", 0)
    third.answer()
    wait_until(lambda: broker.committed(group) == 1)

    subscriber.send(b"hopeless")
    assert subscriber.handle(DEFAULT_ATTEMPTS - 1, 500) == [b"hopeless"] * (DEFAULT_ATTEMPTS - 1)
    # It has been in hand for seconds, in which a commit by the clock would have come.
    last = subscriber.call()
    assert (last.body, broker.committed(group)) == (b"hopeless", 1)
    last.answer(500)
    subscriber.await_status(recordedFailures=1)
    wait_until(lambda: broker.committed(group) == 2)

    subscriber.delete("Function", subscriber.name)
    subscriber.await_status(ready="False")
    subscriber.send(b"patient")
    subscriber.deploy()
    assert subscriber.handle(1) == [b"patient"]
