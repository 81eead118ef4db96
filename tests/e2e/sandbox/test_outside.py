"""A function's way out to other machines."""

import hashlib
import sys
from unittest import mock

import pytest
from e2e.sandbox.outside import MACHINE_ADDRESS, WORLD_ADDRESS, WORLD_NAME, make_internet
from e2e.sandbox.outside_servers import content
from e2e.sandbox.probes import UNREACHABLE, Probe
from e2e.sandbox.users import require_root
from harness import manifests

SITE = f"https://{WORLD_NAME}/"
AUTHORITY = "/configs/default/authority/pem"
RELAY_PORT = 61001
LARGE = 48 << 20
ON_EVERY_ADDRESS = [f"--{flag}=0.0.0.0:0" for flag in ("listen", "internal-listen", "api-listen")]
CONNECT = "import socket, sys; socket.create_connection(sys.argv[1:])"


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    require_root("make a network namespace with a veth pair")
    with make_internet(tmp_path_factory.mktemp("internet")) as made:
        yield made


@pytest.fixture(scope="module")
def hearth(internet, user):
    with user.prepare(within=internet.machine.enter()) as server:
        server.client_prefix = internet.machine.enter()
        with mock.patch("harness.server.ANY_PORTS", ON_EVERY_ADDRESS):
            server.start()
        yield server


@pytest.fixture(scope="module")
def probes(hearth, internet):
    authority = manifests.config_map("authority", pem=internet.authority)
    return Probe.serve_each_language(hearth, "probe", authority, configmaps=[{"name": "authority"}])


def on_the_machines_address(url: str) -> str:
    return url.replace("127.0.0.1", MACHINE_ADDRESS)


def test_names_are_resolved_by_the_machines_name_server(probe):
    assert probe.do("resolve", WORLD_NAME) == WORLD_ADDRESS
    assert probe.error("resolve", "missing.outside.test") == "ENOTFOUND"


def test_a_name_is_resolved_over_tcp_too(probe):
    found = probe.do("run", "env", "RES_OPTIONS=use-vc", "getent", "ahosts", WORLD_NAME)
    assert found.split()[0] == WORLD_ADDRESS


def test_an_https_server_is_called_and_its_certificate_checked(probe):
    assert probe.fetch(SITE, ca=AUTHORITY)["text"] == "from outside"
    assert probe.fetch_error(SITE) == "UNABLE_TO_VERIFY_LEAF_SIGNATURE"


def test_a_large_download_arrives_whole(probe):
    reply = probe.fetch(f"{SITE}{LARGE}", ca=AUTHORITY)
    assert reply["received"] == hashlib.sha256(content(LARGE)).hexdigest()


def test_a_large_upload_arrives_whole(probe):
    reply = probe.fetch(SITE, ca=AUTHORITY, upload=LARGE)
    assert reply["text"] == reply["sent"]


def test_a_closed_port_is_an_error_rather_than_a_wait(probe):
    assert probe.fetch_error(f"http://{WORLD_NAME}:81/") in UNREACHABLE
    assert probe.fetch(f"https://{WORLD_ADDRESS}/", unverified=True)["text"] == "from outside"


@pytest.mark.parametrize("listener", ["internal", "api"])
def test_the_operators_listeners_are_refused_on_the_machines_address(internet, hearth, probe, listener):
    url = on_the_machines_address(getattr(hearth, listener))
    internet.world.run(sys.executable, "-c", CONNECT, MACHINE_ADDRESS, url.rpartition(":")[2])
    assert probe.fetch(f"{on_the_machines_address(hearth.gateway)}/readyz")["status"] == 200
    assert probe.fetch_error(f"{url}/", unverified=True) in UNREACHABLE


def test_a_functions_port_is_not_open_on_the_machines_address(probes):
    port = probes["python"].do("listen", "private")
    assert probes["python"].fetch(f"http://127.0.0.1:{port}/")["text"] == "private"
    assert probes["node"].fetch_error(f"http://{MACHINE_ADDRESS}:{port}/") in UNREACHABLE


def test_the_relays_own_port_as_a_host_port_keeps_the_network_private(internet, user):
    with user.serve(f"--host-port={RELAY_PORT}", within=internet.machine.enter()) as hearth:
        assert "share this machine's network" not in hearth.warnings()
