import pytest
from harness.registry import Registry


@pytest.fixture
def registry():
    with Registry() as made:
        yield made


@pytest.fixture
def elsewhere():
    """Another host, since it has another port."""
    with Registry() as made:
        yield made
