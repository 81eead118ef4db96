"""Pods are slow to start, so the tests of a module share their functions."""

import secrets

import pytest
from e2e.triggers.recorder import Recorder


@pytest.fixture(scope="module")
def shared_recorder(server, gatehouse):
    with Recorder(server, f"t{secrets.token_hex(2)}-triggers", gatehouse) as own:
        own.hearth.apply(*own.fission_function(), own.kubeless_function())
        yield own


@pytest.fixture
def recorder(shared_recorder):
    yield shared_recorder
    shared_recorder.clear()


@pytest.fixture
def hearth(recorder):
    """Works in the recorder's namespace."""
    return recorder.hearth


@pytest.fixture
def private_recorder(make_server, gatehouse, name):
    """Makes one with its Fission function, on a server of its own with these arguments."""

    def make(*args: str) -> Recorder:
        own = Recorder(make_server(f"--host-port={gatehouse.port}", *args), name, gatehouse)
        own.hearth.apply(*own.fission_function())
        return own

    yield make
    gatehouse.gate(name).release_all()
