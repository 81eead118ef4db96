"""The server under a service manager."""

import os
import signal
import socket
from pathlib import Path

import pytest
from e2e.sandbox.users import require_root
from e2e.service.manager import Service
from harness import REPOSITORY, wait_until, web
from harness.load import Load

ALL = ["api", "https", "http", "internal"]


@pytest.fixture(scope="module")
def service(hearth_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with Service(hearth_binary, folder, ALL, "--drain-timeout=70", env={"WATCHDOG_USEC": "2000000"}) as it:
        it.start().hear("READY=1")
        it.deploy(REPOSITORY / "examples/hello")
        yield it


def test_it_serves_on_the_sockets_that_it_is_passed(service):
    assert service.gateway == f"http://{service.address('http')}"
    assert service.internal == f"http://{service.address('internal')}"
    assert service.api == f"https://{service.address('api')}"
    assert f"https://{service.address('https')}" in (service.data_dir / "endpoints.json").read_text()
    assert web.get(f"{service.gateway}/hello").text == "Hello, world!\n"


def test_nothing_of_the_managers_reaches_the_keeper_or_a_sandbox(service):
    passed = {os.readlink(f"/proc/self/fd/{it.fileno()}") for it in service.sockets.values()}
    web.get(f"{service.gateway}/hello")
    assert service.workers()
    for process in service.descendants():
        assert not any(name in process.read("environ") for name in ("NOTIFY_SOCKET", "LISTEN_")), process
        held = {os.path.basename(os.path.realpath(it)) for it in Path(f"/proc/{process.pid}/fd").glob("*")}
        assert not held & passed, process


def test_it_feeds_the_watchdog(service):
    assert service.hear("WATCHDOG=1")


def test_the_consoles_link_stays_out_of_the_journal(service):
    assert "hearth console" in service.stderr()
    assert "/console" not in service.stderr()


def test_root_finds_the_services_data_folder(service, tmp_path):
    require_root("put a folder in the place of /run")
    show_run = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /run && exec "$@"',
        service.folder / "run",
    ]
    client = service.within("default")
    client.client_prefix = [
        *show_run,
        "env",
        "--unset=HEARTH_DATA_DIR",
        "--unset=XDG_DATA_HOME",
        f"HOME={tmp_path}",
    ]
    assert "hello" in client.run("list").stdout
    client.client_prefix.append(f"XDG_DATA_HOME={tmp_path}")
    assert str(tmp_path) in client.run("list", check=False).stderr


def test_a_restart_refuses_no_connection_and_fails_no_request(service):
    with Load(f"{service.gateway}/hello", clients=4) as load:
        service.process.send_signal(signal.SIGTERM)
        assert "EXTEND_TIMEOUT_USEC=100000000" in service.hear("STOPPING=1")
        assert service.wait() == 0
        with web.Connection(service.gateway) as meanwhile:
            meanwhile.send("/hello")
            service.start().hear("READY=1")
            assert meanwhile.reply().status == 200
        load.await_more()


def test_a_connection_that_is_open_at_the_stop_gets_a_last_answer(service):
    with web.Connection(service.gateway) as kept:
        assert kept.request("/hello").status == 200
        service.process.send_signal(signal.SIGTERM)
        service.hear("STOPPING=1")
        wait_until(lambda: kept.request("/hello").headers["Connection"] == "close")
    assert service.wait() == 0
    service.start().hear("READY=1")


@pytest.mark.parametrize(
    ("names", "flag", "words"),
    [
        (["http", "internal", "apy"], "--api-listen=0", 'a socket named "apy"; set FileDescriptorName='),
        (
            ["http", "internal", "api"],
            "--listen=127.0.0.2:0",
            "--listen is 127.0.0.2:0, but the service manager",
        ),
    ],
)
def test_sockets_that_do_not_fit_are_refused(hearth_binary, tmp_path, names, flag, words):
    with Service(hearth_binary, tmp_path, names, flag) as service:
        service.launch()
        assert service.wait() == 1
        assert words in service.stderr()


def test_a_socket_that_does_not_listen_is_refused(hearth_binary, tmp_path):
    with Service(hearth_binary, tmp_path, ["internal", "api"], "--listen=0") as service:
        service.sockets["http"] = socket.socket()
        service.launch()
        assert service.wait() == 1
        assert "the socket http does not listen on TCP" in service.stderr()
