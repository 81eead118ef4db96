"""`box` is on the shared server. `users_box` is on root's server, and then on an ordinary user's."""

import os

import pytest
from e2e.containers.boxes import Box
from e2e.sandbox.conftest import open_folder
from e2e.sandbox.users import User, require_root
from harness import apps

__all__ = ["open_folder"]


@pytest.fixture
def box(server, server_image, name):
    own = Box(server, name)
    yield own
    own.delete()


@pytest.fixture(scope="session", params=["root", "ordinary"])
def container_user(request, hearth_binary, open_folder) -> User:
    if request.param == "root":
        require_root("run hearth as root")
    elif os.geteuid() == 0:
        folder = open_folder / "containers"
        (folder / "cache").mkdir(parents=True, exist_ok=True)
        return User.without_account(hearth_binary, folder, warm_cache=folder / "cache")
    return User.of_the_suite(hearth_binary, open_folder)


@pytest.fixture(scope="session")
def users_server(container_user):
    with container_user.serve() as hearth:
        apps.load(hearth)
        yield hearth


@pytest.fixture
def users_box(users_server, name):
    own = Box(users_server, name)
    yield own
    own.delete()
