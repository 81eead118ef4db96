"""Fixtures for tests that hold for every language."""

import contextlib

import pytest
from e2e.probe import EXTENSIONS, Probe


@pytest.fixture(params=EXTENSIONS)
def language(request) -> str:
    return request.param


@pytest.fixture(autouse=True)
def tidy_cluster(request):
    """An Environment holds pods even when it is idle, and a node takes only so many."""
    if not request.config.option.cluster:
        yield
        return
    cluster, name = request.getfixturevalue("server"), request.getfixturevalue("name")
    yield
    cluster.delete_all_named(name)


@pytest.fixture
def make_probe(server, name, language):
    """Makes probes for the shared server, and deletes them afterwards to free their instances."""
    with contextlib.ExitStack() as cleanups:

        def make(suffix: str = "") -> Probe:
            cleanups.callback(server.run, "delete", name + suffix, check=False)
            return cleanups.enter_context(Probe(server, name + suffix, language))

        yield make


@pytest.fixture
def probe(make_probe) -> Probe:
    """Not yet applied or deployed."""
    return make_probe()


@pytest.fixture
def private_probe(make_server, gatehouse, name, language):
    """Like `probe`, on a server of its own."""
    with Probe(make_server(f"--host-port={gatehouse.port}"), name, language) as own:
        yield own
