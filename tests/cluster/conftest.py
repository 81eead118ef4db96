"""Fixtures for tests that only Kubernetes can run. All share one installation, the fixture `server`."""

import pytest
from e2e.knative.space import Space
from harness.cluster import Cluster


@pytest.fixture
def space(server, name):
    """The test's own namespace."""
    with Space(server, name) as own:
        yield own


@pytest.fixture
def hearth(server, space) -> Cluster:
    """Works in the test's own namespace."""
    return server.within(space.name)


@pytest.fixture(autouse=True)
def restored(request):
    if not request.node.get_closest_marker("disruptive"):
        yield
        return
    cluster = request.getfixturevalue("server")
    yield
    cluster.install()
