"""WSGI on top of an exchange: the environ, and sending what an application answers."""

import io
import sys
from collections.abc import Callable, Iterable
from typing import Any, Final
from urllib.parse import unquote

from .exchange import Exchange, encode_head

Environ = dict[str, Any]

_MAX_KNOWN_HEADERS: Final = 512


def base_environ(host: str, port: int) -> Environ:
    """What all requests to a server at that address have in common."""
    return {
        "SCRIPT_NAME": "",
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": "127.0.0.1",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.input_terminated": True,
        "wsgi.multithread": False,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }


class _EnvironKeys(dict[str, str]):
    """The environ key of each header name, remembered. A header to be dropped has the empty key."""

    def __missing__(self, name: str) -> str:
        # X_User could otherwise pass for an X-User that a proxy vouches for.
        key = "" if "_" in name else name.upper().replace("-", "_")
        if key not in ("", "CONTENT_TYPE", "CONTENT_LENGTH"):
            key = "HTTP_" + key
        if len(self) >= _MAX_KNOWN_HEADERS:
            self.clear()
        self[name] = key
        return key


_environ_key: Final = _EnvironKeys().__getitem__


def build_environ(base: Environ, head: bytes, body: io.BufferedIOBase) -> Environ:
    fields = head.decode("latin-1").split("\n")
    environ = base.copy()
    environ.update(zip(map(_environ_key, fields[2::2]), fields[3::2]))  # noqa: B905
    if len(environ) - len(base) < len(fields) // 2 - 1:
        environ.update(_join_repeated(fields))
    environ.pop("", None)

    path, _, environ["QUERY_STRING"] = fields[1].partition("?")
    environ["PATH_INFO"] = unquote(path, "latin-1") if "%" in path else path
    environ["REQUEST_METHOD"] = fields[0]
    environ["wsgi.input"] = body
    environ["wsgi.errors"] = sys.stderr
    return environ


def _join_repeated(fields: list[str]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in zip(fields[2::2], fields[3::2], strict=False):
        values.setdefault(_environ_key(name), []).append(value)
    return {key: ("; " if key == "HTTP_COOKIE" else ",").join(parts) for key, parts in values.items()}


class Responder:
    """Holds a response's head back until the body starts, so that a short one takes a single frame."""

    __slots__ = ("_exchange", "_head", "_length", "_status")

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._status = 0
        self._head = b""
        self._length: str | None = None

    def send(self, chunks: Iterable[bytes]) -> None:
        """Sends the body that an application returned, and ends the exchange."""
        exchange = self._exchange
        try:
            for chunk in chunks:
                self._write(chunk)
            if exchange.ended:
                return
            if exchange.responding:
                exchange.end_response()
            else:
                exchange.respond(self._started_status(), self._head, b"")
        finally:
            if close := getattr(chunks, "close", None):
                close()

    def start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], None]:
        if exc_info and (self._exchange.responding or self._exchange.ended):
            raise exc_info[1]
        code = status.partition(" ")[0]
        if not (code.isdecimal() and 200 <= int(code) <= 999):
            raise ValueError(f"{status!r} is not the status of a final HTTP response")
        self._head = encode_head([field for header in headers for field in header])
        self._length = next((value for name, value in headers if name.lower() == "content-length"), None)
        self._status = int(code)
        return self._write

    def _write(self, chunk: bytes) -> None:
        exchange = self._exchange
        if not isinstance(chunk, (bytes, bytearray)):
            raise TypeError(f"a response's body must be made of str or bytes, not {type(chunk).__name__}")
        if exchange.ended:
            if chunk:
                raise ValueError("the response's body is longer than its Content-Length")
        elif exchange.responding or not chunk:
            # An empty chunk sends nothing, but still notices a caller that has gone.
            exchange.write(chunk)
        elif str(len(chunk)) == self._length:
            exchange.respond(self._started_status(), self._head, chunk)
        else:
            exchange.begin_response(self._started_status(), self._head, chunk)

    def _started_status(self) -> int:
        if not self._status:
            raise RuntimeError("the WSGI application did not call start_response")
        return self._status
