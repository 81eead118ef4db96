"""Fixtures for triggers that read from real brokers. All tests share one broker of each sort."""

import contextlib

import pytest
from full.triggers.subscribers import FissionSubscriber, KubelessSubscriber, Subscriber
from harness.brokers import SORTS, Broker


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """Call it with one of `SORTS`. A test may leave that broker stopped: the next one to ask starts it."""
    made: dict[str, Broker] = {}
    with contextlib.ExitStack() as ends:

        def running(sort: str) -> Broker:
            if sort not in made:
                made[sort] = ends.enter_context(SORTS[sort](tmp_path_factory.mktemp(sort)))
            return made[sort].start()

        yield running


@pytest.fixture
def broker(brokers, sort) -> Broker:
    """For a test with a parameter or a fixture `sort`."""
    return brokers(sort)


@pytest.fixture
def own_server(make_server, gatehouse):
    """Makes a server for this test alone, whose functions can reach the gate."""
    return lambda *args: make_server(f"--host-port={gatehouse.port}", *args)


@pytest.fixture
def make_subscriber(server, own_server, gatehouse, name):
    """By default on the shared server, and of Fission if that can read from the broker."""
    with contextlib.ExitStack() as ends:

        def make(broker: Broker, dialect: type[Subscriber] | None = None, on=server, suffix="") -> Subscriber:
            dialect = dialect or (FissionSubscriber if broker.queue_type else KubelessSubscriber)
            return ends.enter_context(dialect(on, name + suffix, broker, gatehouse))

        yield make


@pytest.fixture
def subscriber(make_subscriber, broker) -> Subscriber:
    """The test has yet to `start` it."""
    return make_subscriber(broker)
