"""A server whose builds get their dependencies from a local index that wants a password."""

import pytest
from e2e.builds.sources import LOGIN, Source, publish
from harness import Server
from harness.origin import Origin


@pytest.fixture(scope="session")
def origin():
    with Origin(LOGIN) as own:
        publish(own)
        yield own


@pytest.fixture(scope="session")
def make_builder(hearth_binary, origin, python_libraries, node_libraries, tmp_path_factory):
    """The workers' own libraries are not on the local index, and so are installed first."""
    return lambda *args: Server(hearth_binary, tmp_path_factory.mktemp("builder"), args, origin.settings())


@pytest.fixture(scope="session")
def builder(make_builder):
    shared = make_builder()
    try:
        yield shared.start()
    finally:
        shared.stop()


@pytest.fixture
def source(builder, origin, name) -> Source:
    return Source(builder, origin, name)


@pytest.fixture
def private_source(make_builder, origin, name, request):
    """Makes a `source` on a server of its own. The words are arguments of `up`."""

    def make(*args: str) -> Source:
        server = make_builder(*args)
        request.addfinalizer(server.stop)
        return Source(server.start(), origin, name)

    return make
