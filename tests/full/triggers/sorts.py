"""Marks that run a test once for each sort of broker that it applies to."""

import pytest
from harness.brokers import SORTS


def on(*sorts: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("sort", sorts)


every_broker = on(*SORTS)
# Core NATS keeps nothing.
durable_brokers = on(*(sort for sort in SORTS if sort != "nats"))
kubeless_brokers = on("kafka", "nats")
# For what does not depend on the broker.
one_broker = on("jetstream")
