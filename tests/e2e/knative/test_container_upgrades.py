"""WebSockets to containers, with a real client, and other upgrades."""

import os

import pytest
from e2e.knative.proxied import Proxied, manifest, read_until
from harness import PATIENCE, knative, web
from harness.metrics import Scrape
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect


def dial(service: Proxied, **options) -> ClientConnection:
    connection = service.connect()
    connection.settimeout(None)
    settings = {"open_timeout": PATIENCE, "ping_interval": None, "max_size": None, "compression": None}
    return connect(f"ws://{service.authority}/protocols/socket", sock=connection, **settings | options)


def echo(socket: ClientConnection, message: str | bytes) -> str | bytes:
    socket.send(message)
    return socket.recv(PATIENCE)


@pytest.mark.parametrize("port", ["http1", "h2c"])
@pytest.mark.both_backends
def test_the_container_makes_the_handshake_and_the_close(space, port):
    with dial(Proxied.serve(space, "it", port), subprotocols=["one", "two"], compression="deflate") as socket:
        assert socket.subprotocol == "two"
        assert [extension.name for extension in socket.protocol.extensions] == ["permessage-deflate"]
        for message in "text", os.urandom(2 << 20):
            assert echo(socket, message) == message
        socket.close(4001, "done")
        assert (socket.close_code, socket.close_reason) == (4001, "done")


def test_a_socket_holds_a_slot_and_its_upgrade_is_the_start_of_its_reply(space):
    limits = {"containerConcurrency": 1, "responseStartTimeoutSeconds": 2}
    service = Proxied.serve(space, annotations=knative.scaling(max_scale=1), **limits)
    with dial(service) as socket:
        assert web.request(service.url).reason == "response_start_timeout"
        assert echo(socket, "still open") == "still open"
        counted = Scrape(space.server, namespace=space.name).by("hearth_responses_total", "code")
        assert (counted["101"], counted["504"]) == (1, 1)
    assert web.get(service.url).text == "hello"


def test_traffic_keeps_a_socket_from_being_idle(space):
    service = Proxied.serve(space, idleTimeoutSeconds=2)
    with dial(service) as busy, dial(service) as silent:
        while silent.close_code is None:
            assert echo(busy, "ping") == "ping"
        assert silent.close_code == 1008
        assert "idleTimeoutSeconds" in silent.close_reason
        assert echo(busy, "last") == "last"


def test_a_socket_outlasts_an_update_but_not_its_container(space):
    service = Proxied.serve(space)
    with dial(service) as socket:
        space.serve(manifest(service.name, greeting="second"))
        assert echo(socket, "old") == "old"
        with pytest.raises(ConnectionClosed):
            echo(socket, "exit")
        assert socket.close_code == 1011


def test_any_protocol_is_carried_but_more_http(space):
    service = Proxied.serve(space)
    with service.open("POST /protocols/upgrade", "Connection: Upgrade", "Upgrade: echo/1") as connection:
        assert b"upgrade: echo/1\r\n" in read_until(connection, b"\r\n\r\n")
        connection.sendall(b"\x88 raw")
        connection.shutdown(1)
        assert connection.makefile("rb").read() == b"\x88 raw"
    upgrade = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert web.request(service.url + "/protocols/upgrade", headers=upgrade).status == 426
