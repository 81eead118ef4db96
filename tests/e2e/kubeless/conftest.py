"""Namespaces for Kubeless's objects."""

import pytest
from harness.kubeless import Home


@pytest.fixture
def home(server, name):
    with Home(server, name) as own:
        yield own


@pytest.fixture
def private_home(make_server) -> Home:
    """On a server of its own, for a test that changes kubeless-config or restarts it."""
    return Home(make_server(), "own")
