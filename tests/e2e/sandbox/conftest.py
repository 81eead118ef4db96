"""Runs each test for both kinds of user and both ways of starting a worker: Python forks, Node.js execs."""

import os
import tempfile
from pathlib import Path

import pytest
from e2e.sandbox.probes import Probe
from e2e.sandbox.users import SYSTEM_PATH, User, require_root
from harness import REPOSITORY, Server, cache_dir


def install_libraries(binary: Path, folder: Path, **env: str) -> None:
    """Done first, since the tests' servers lack the user's package settings, and some lack a network."""
    installer = Server(binary, folder, env=env)
    try:
        installer.start()
        installer.deploy(REPOSITORY / "examples/hello")
        installer.deploy(REPOSITORY / "examples/echo")
    finally:
        installer.stop()


@pytest.fixture(scope="session")
def open_folder():
    """One that any user can enter. It is not in /tmp, which every sandbox covers whatever is in it."""
    with tempfile.TemporaryDirectory(prefix="hearth-tests-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


@pytest.fixture(scope="session")
def suite_user(hearth_binary, open_folder, tmp_path_factory) -> User:
    install_libraries(hearth_binary, tmp_path_factory.mktemp("installer"))
    return User.of_the_suite(hearth_binary, open_folder)


@pytest.fixture(scope="session")
def root(request) -> User:
    require_root("run hearth as root")
    return request.getfixturevalue("suite_user")


@pytest.fixture(scope="session")
def ordinary(request, hearth_binary, open_folder, tmp_path_factory) -> User:
    if os.geteuid() != 0:
        return request.getfixturevalue("suite_user")
    install_libraries(hearth_binary, tmp_path_factory.mktemp("installer"), PATH=SYSTEM_PATH)
    return User.without_account(hearth_binary, open_folder, cache_dir())


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request) -> User:
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["python", "node"])
def language(request) -> str:
    return request.param


@pytest.fixture
def probe(probes, language) -> Probe:
    """Each module says, with `hearth` and `probes`, what server its tests share and what runs on it."""
    return probes[language]
