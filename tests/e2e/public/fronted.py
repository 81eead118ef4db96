"""A server with flags of a module's own, and a container behind it."""

import contextlib
import json
import socket
from collections.abc import Iterator
from pathlib import Path

from e2e.knative.proxied import Proxied
from e2e.knative.space import Space
from harness import PATIENCE, Server, apps, web
from harness.certificates import socket_address

HTTPS = "--https-listen=127.0.0.1:0"


@contextlib.contextmanager
def fronted(binary: Path, folder: Path, *flags: str) -> Iterator[Proxied]:
    server = Server(binary, folder, flags)
    try:
        apps.load(server.start())
        with Space(server, "front") as space:
            yield Proxied.serve(space)
    finally:
        server.stop()


def https_url(server: Server) -> str:
    return json.loads((server.data_dir / "endpoints.json").read_text())["https"]


def dial(url: str, source: str = "127.0.0.1") -> socket.socket:
    """`source` is any address of loopback, and stands for one caller."""
    return socket.create_connection(socket_address(url), PATIENCE, (source, 0))


def call_from(service: Proxied, source: str = "127.0.0.1") -> web.Connection:
    """If the server closes it, the next request fails."""
    connection = web.Connection(service.url)
    connection.http.sock, connection.http.auto_open = dial(service.space.server.gateway, source), False
    return connection
