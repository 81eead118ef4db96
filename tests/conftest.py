"""Fixtures that run the real binary."""

import contextlib
import itertools
import os
import platform
import re
import secrets
import shutil
import socket
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from e2e.probe import EXTENSIONS
from harness import REPOSITORY, Server, apps, node
from harness.catalogue import installed_libraries
from harness.cluster import Cluster
from harness.gate import Gatehouse
from harness.revisions import Subject

SERVERS = pytest.StashKey[list[Server]]()
STDERR_SHOWN = 8000

_numbers = itertools.count(1)


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="test on Kubernetes; see scripts/test-kubernetes")
    parser.addoption("--installed", action="store_true", help="with --cluster: test the hearth that is there")
    parser.addoption("--family", action="append", help="of the catalogue's families, test only these")
    parser.addoption("--worker", action="append", help="in tests/languages, test only these workers")


def pytest_collection_modifyitems(config, items):
    """Keeps the tests of one backend, and of the chosen languages. Those that disturb hearth come last."""

    def is_wanted(item) -> bool:
        return suits_backend(item) and is_chosen(item)

    def suits_backend(item) -> bool:
        if item.path.is_relative_to(REPOSITORY / "tests/cluster") == config.option.cluster:
            return True
        is_portable = item.get_closest_marker("both_backends") and not item.get_closest_marker("one_machine")
        return bool(is_portable) and has_its_turn(item)

    def is_chosen(item) -> bool:
        if config.option.worker and item.path.is_relative_to(REPOSITORY / "tests/languages"):
            return cases(item).get("deployed") in config.option.worker
        family = item.get_closest_marker("family")
        return not (family and config.option.family) or family.args[0] in config.option.family

    def cases(item) -> dict:
        return item.callspec.params if hasattr(item, "callspec") else {}

    def has_its_turn(item) -> bool:
        """Pods are slow to start, so on Kubernetes a test takes one of the languages, always the same."""
        own = list(EXTENSIONS)[zlib.crc32(item.originalname.encode()) % len(EXTENSIONS)]
        return cases(item).get("language", own) == own

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = sorted(filter(is_wanted, items), key=lambda item: bool(item.get_closest_marker("disruptive")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows what the servers of a failed test have said."""
    report = yield
    if report.failed:
        fixtures = [value for value in item.funcargs.values() if isinstance(value, Server)]
        if clusters := [it for it in fixtures if isinstance(it, Cluster)]:
            own = item.funcargs.get("name") or getattr(item.funcargs.get("hearth"), "namespace", "default")
            report.sections += clusters[0].evidence(own, "default")
        for server in dict.fromkeys(item.stash.get(SERVERS, []) + fixtures):
            if server.process:
                report.sections.append((f"stderr of {server.folder}", server.stderr()[-STDERR_SHOWN:]))
    return report


@pytest.fixture(scope="session")
def hearth_binary() -> Path:
    binary = Path(os.environ.get("HEARTH_BIN", REPOSITORY / "target/debug/hearth")).resolve()
    assert binary.is_file(), f"{binary} does not exist; run scripts/test, or set HEARTH_BIN"
    return binary


@pytest.fixture(scope="session")
def gatehouse(pytestconfig):
    with Gatehouse(node.ADDRESS) if pytestconfig.option.cluster else Gatehouse() as house:
        yield house


@pytest.fixture(scope="session")
def server(hearth_binary, gatehouse, tmp_path_factory, pytestconfig):
    """Shared by all tests, so each uses its own `name`. With --cluster it is an installation."""
    if pytestconfig.option.cluster:
        cluster = Cluster(hearth_binary, tmp_path_factory.mktemp("cluster"))
        yield cluster.attach() if pytestconfig.option.installed else cluster.start()
        return
    shared = Server(
        hearth_binary, tmp_path_factory.mktemp("shared-server"), [f"--host-port={gatehouse.port}"]
    )
    try:
        yield shared.start()
        assert shared.is_running(), f"the shared server has ended:\n{shared.stderr()}"
    finally:
        shared.stop()


@pytest.fixture(scope="session")
def server_image(server) -> str:
    """Puts the image of tests/apps/server on the shared server."""
    return apps.load(server)


@pytest.fixture
def subject(server, server_image, name):
    """A Knative Service for the shared server, which the test has yet to create."""
    made = Subject(server, name)
    yield made
    made.delete()


@pytest.fixture
def make_server(hearth_binary, tmp_path_factory, request):
    """Makes servers for this test alone. Words are arguments of `up`, and keywords those of `Server`."""
    with contextlib.ExitStack() as stops:

        def make(*args, start=True, binary=hearth_binary, folder=None, **options) -> Server:
            private = Server(binary, folder or tmp_path_factory.mktemp("server"), args, **options)
            request.node.stash.setdefault(SERVERS, []).append(private)
            stops.callback(private.stop)
            return private.start() if start else private

        yield make


@pytest.fixture
def name(request) -> str:
    """A name for objects, routes or a namespace that no other test has."""
    words = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    if request.config.option.cluster:
        # A cluster may outlive a run.
        return f"t{secrets.token_hex(2)}-{words[:22]}".rstrip("-")
    return f"t{next(_numbers)}-{words[:24]}".rstrip("-")


@pytest.fixture
def dead_registry():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def gate(gatehouse, name):
    """Only the shared server and a `private_probe` can reach it."""
    own = gatehouse.gate(name)
    yield own
    own.release_all()


@pytest.fixture(scope="session")
def serve_function(server):
    """Deploys a file or a folder, and returns its base URL."""

    def serve(path: Path, entrypoint: str = "", env: dict[str, str] | None = None) -> str:
        flags = [f"--env={key}={value}" for key, value in (env or {}).items()]
        if entrypoint:
            flags.append(f"--entrypoint={entrypoint}")
        return server.deploy(path, f"--name=served-{next(_numbers)}", *flags)

    return serve


@pytest.fixture(scope="session")
def python_libraries(serve_function) -> Path:
    """The Python worker's libraries, which hearth installs for its first Python function."""
    serve_function(REPOSITORY / "examples/hello")
    return installed_libraries("python", platform.python_version())


@pytest.fixture(scope="session")
def kubeless_python_libraries(tmp_path_factory) -> Path:
    """Those of the Python worker for Kubeless, which are few enough to install without hearth."""
    folder = tmp_path_factory.mktemp("kubeless-python-libraries")
    pins = REPOSITORY / "crates/runtimes/workers/python/requirements-kubeless.txt"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, "-r", pins], check=True)
    return folder


@pytest.fixture(scope="session")
def kubeless_node_libraries(tmp_path_factory) -> Path:
    """Those of the Node.js worker for Kubeless, in a folder of the name that its build expects."""
    folder = tmp_path_factory.mktemp("kubeless-node-libraries") / "kubeless"
    folder.mkdir()
    for name in ("package.json", "package-lock.json"):
        shutil.copy(REPOSITORY / "crates/runtimes/workers/node/kubeless" / name, folder)
    options = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run(["npm", "ci", *options], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def node_libraries(serve_function) -> Path:
    """The Node.js worker's libraries, which hearth installs for its first Node.js function."""
    serve_function(REPOSITORY / "examples/echo")
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True)
    return installed_libraries("node", version.strip())
