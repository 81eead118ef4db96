"""Servers for the slow_*.py files, which scripts/test-limits runs."""

import contextlib

import pytest
from harness import Server
from harness.capped import GIB, capped


@pytest.fixture
def make_capped(hearth_binary, tmp_path_factory):
    """Makes servers with memory and time capped. The words are arguments of `up`."""
    with contextlib.ExitStack() as stops:

        def make(*args: str) -> Server:
            server = capped(hearth_binary, tmp_path_factory.mktemp("capped"), *args, memory=GIB, seconds=300)
            stops.callback(server.stop)
            return server.start()

        yield make


@pytest.fixture
def capped_server(make_capped) -> Server:
    return make_capped()
