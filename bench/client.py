"""One checked call on a new connection. A raw socket keeps the client's own cost out of the figure."""

import re
import secrets
import socket
import time
from dataclasses import dataclass

from bench.errors import WrongReply

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 120
STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    port: int
    path: str = "/"
    host: str = LOOPBACK
    address: str = LOOPBACK

    @property
    def url(self) -> str:
        return f"http://{self.address}:{self.port}{self.path}"


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes

    def expect(self, body: str) -> None:
        if self != Reply(200, body.encode()):
            raise WrongReply(f"expected 200 {body!r}, got {self.status} {self.body[:300]!r}")


@dataclass(frozen=True)
class Span:
    """Two readings of `time.perf_counter`."""

    start: float
    end: float

    @property
    def milliseconds(self) -> float:
        return (self.end - self.start) * 1000


def fresh_name() -> str:
    """A name that a stale reply, or another caller's, cannot hold."""
    return secrets.token_hex(4)


def parse_reply(received: bytes) -> Reply | None:
    """None means that more is to come."""
    head, separator, body = received.partition(b"\r\n\r\n")
    if not separator:
        return None
    status, length = STATUS.match(head), CONTENT_LENGTH.search(head)
    if not status or not length:
        raise WrongReply(f"expected an HTTP reply of known length, got {received[:300]!r}")
    return Reply(int(status[1]), body) if len(body) >= int(length[1]) else None


def greet(endpoint: Endpoint) -> Span:
    """Times a call from before `connect` to the reply's last byte.

    Raises ConnectionRefusedError if nothing listens yet, and WrongReply for any other failure.
    """
    name = fresh_name()
    request = f"GET {endpoint.path} HTTP/1.1\r\nHost: {endpoint.host}\r\nx-name: {name}\r\n\r\n".encode()
    with socket.socket() as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        try:
            start = time.perf_counter()
            connection.connect((endpoint.address, endpoint.port))
            connection.sendall(request)
            reply, end = _receive(connection)
        except ConnectionRefusedError:
            raise
        except OSError as error:
            raise WrongReply(f"{endpoint.url}: {error}") from error
    reply.expect(f"hello {name}")
    return Span(start, end)


def _receive(connection: socket.socket) -> tuple[Reply, float]:
    received = b""
    while chunk := connection.recv(4096):
        arrival = time.perf_counter()
        received += chunk
        if reply := parse_reply(received):
            return reply, arrival
    raise WrongReply(f"the connection closed after {received[:300]!r}")
