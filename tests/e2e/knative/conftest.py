"""Namespaces in which the image of tests/apps/server can be run."""

import pytest
from e2e.knative.space import Space
from harness import apps


@pytest.fixture
def space(server, server_image, name):
    with Space(server, name) as own:
        yield own


@pytest.fixture
def other_space(space):
    """Its name comes before that of `space`, which decides ties."""
    with Space(space.server, f"a-{space.name}") as own:
        yield own


@pytest.fixture
def private_space(make_server) -> Space:
    """On a server of its own, for a test that changes settings or restarts it."""
    server = make_server()
    apps.load(server)
    return Space(server, "own")
