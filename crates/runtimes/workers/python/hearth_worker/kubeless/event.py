"""The function's two arguments. Both are plain dicts."""

import os
from collections.abc import Callable
from typing import Any, Final, TypeVar

import bottle

from ..exchange import Exchange
from ..failures import LoadError
from .request import PicklableBottleRequest

Number = TypeVar("Number", int, float)

_DEFAULT_TIMEOUT: Final = 180.0
_DEFAULT_MEMFILE_MAX: Final = 100 * 1024 * 1024
_HEADERS: Final = {
    name: "HTTP_" + name.upper().replace("-", "_")
    for name in ("event-id", "event-type", "event-time", "event-namespace")
}


def build_context(function: object, handler: str) -> dict[str, object]:
    return {
        "function-name": getattr(function, "__name__", handler.rpartition(".")[2]),
        "timeout": _number("FUNC_TIMEOUT", float, _DEFAULT_TIMEOUT),
        "runtime": os.environ.get("FUNC_RUNTIME"),
        "memory-limit": os.environ.get("FUNC_MEMORY_LIMIT"),
    }


def limit_bodies() -> None:
    """Bottle parses no JSON or form that is longer."""
    bottle.BaseRequest.MEMFILE_MAX = _number("FUNC_MEMFILE_MAX", int, _DEFAULT_MEMFILE_MAX)


def _number(variable: str, parse: Callable[[str], Number], default: Number) -> Number:
    text = os.environ.get(variable)
    try:
        return parse(text) if text else default
    except ValueError:
        raise LoadError(f"the variable {variable} must be a number such as {default}, not {text!r}") from None


def read_streamed_body(exchange: Exchange) -> bytes:
    """The event holds all of it, so there has to be a limit."""
    most = max(bottle.BaseRequest.MEMFILE_MAX, _DEFAULT_MEMFILE_MAX)
    source, chunks, size = exchange.open_body(), [], 0
    while chunk := source.read1(1024 * 1024):
        chunks.append(chunk)
        size += len(chunk)
        if size > most:
            raise bottle.HTTPError(413, "Request entity too large")
    return b"".join(chunks)


def build_event(request: PicklableBottleRequest, body: bytes, read_headers: bool) -> dict[str, Any]:
    event: dict[str, Any] = {
        "data": body,
        "event-id": None,
        "event-type": None,
        "event-time": None,
        "event-namespace": None,
        "extensions": {"request": request},
    }
    if read_headers:
        environ = request.environ
        if environ.get("CONTENT_TYPE") == "application/json":
            event["data"] = request.json
        for name, key in _HEADERS.items():
            if key in environ:
                event[name] = environ[key].encode("latin-1").decode(errors="replace")
    return event


def has_event_headers(head: bytes) -> bool:
    """False only if no header has a say in the event."""
    return b"\nevent-" in head or b"\napplication/json" in head
