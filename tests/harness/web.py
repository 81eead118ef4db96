"""A plain HTTP client: no proxies, redirects or retries, which could hide a fault."""

import contextlib
import http.client
import json
import socket
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from harness.waiting import PATIENCE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> "Reply":
        return cls(response.status, response.headers, response.read())

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def reason(self) -> str | None:
        """Why hearth answered in the function's place, if it did."""
        return self.headers["X-Hearth-Reason"]

    def json(self) -> Any:
        return json.loads(self.body)

    def __repr__(self) -> str:
        return f"Reply({self.status}, {self.body[:500]!r})"


class Connection(contextlib.AbstractContextManager):
    """One connection, kept alive. Paths are appended to `url`."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None):
        parts = urlsplit(url)
        self._base = url.removeprefix(f"{parts.scheme}://{parts.netloc}")
        if parts.scheme == "https":
            self.http = http.client.HTTPSConnection(parts.netloc, timeout=PATIENCE, context=tls)
        else:
            self.http = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE)
        # Browsers and curl take every name under localhost for loopback, but not every resolver does.
        if parts.hostname.endswith(".localhost"):
            self.http._create_connection = lambda _, *how: socket.create_connection(
                ("127.0.0.1", parts.port), *how
            )

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def send(
        self,
        path: str = "",
        method: str = "GET",
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> "Connection":
        """Does not wait for the reply. An iterable body with no Content-Length is sent in chunks."""
        self.http.request(method, self._base + path or "/", body, dict(headers or {}))
        return self

    def response(self) -> http.client.HTTPResponse:
        """The reply's head, with the body still to be read."""
        return self.http.getresponse()

    def reply(self) -> Reply:
        return Reply.read(self.response())

    def request(self, path: str = "", method: str = "GET", **details) -> Reply:
        return self.send(path, method, **details).reply()


def request(url: str, method: str = "GET", tls: ssl.SSLContext | None = None, **details) -> Reply:
    with Connection(url, tls) as connection:
        return connection.request("", method, **details)


def get(url: str, **details) -> Reply:
    """Like `request`, but the status must be 200."""
    reply = request(url, **details)
    assert reply.status == 200, f"{url} gave {reply}"
    return reply
