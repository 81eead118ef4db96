import pytest
from e2e.data import saved
from harness import Server


@pytest.fixture
def on_saved_folder(make_server, python_libraries):
    """Makes a server on a copy of the saved folder of a format, by default the latest. It is not started."""

    def make(number: int = saved.FORMATS[-1], *args) -> Server:
        server = make_server(*args, start=False)
        saved.unpack(number, server.data_dir)
        return server

    return make
