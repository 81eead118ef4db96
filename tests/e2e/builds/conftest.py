"""Servers whose builds get their dependencies from a local index that wants a password."""

import pytest
from e2e.builds.sources import LOGIN, Source, publish
from harness import Server
from harness.origin import Origin


@pytest.fixture(scope="session")
def origin(python_libraries, node_libraries):
    """The workers' own libraries are not on it, and so are installed first."""
    with Origin(LOGIN) as own:
        publish(own)
        yield own


@pytest.fixture(scope="session")
def builder(hearth_binary, origin, tmp_path_factory):
    shared = Server(hearth_binary, tmp_path_factory.mktemp("builder"), env=origin.settings())
    try:
        yield shared.start()
    finally:
        shared.stop()


@pytest.fixture
def source(builder, origin, name) -> Source:
    return Source(builder, origin, name)


@pytest.fixture
def private_source(make_server, origin, name):
    """Makes a `source` on a server of its own. The words are arguments of `up`."""
    return lambda *args: Source(make_server(*args, env=origin.settings()), origin, name)
