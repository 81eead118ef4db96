"""Bottle's request, whose environ is built when it is first used, and `bottle.request` on top of it."""

import io
import threading
from types import SimpleNamespace
from typing import Any, Final

import bottle

from ..lazy import lazy
from ..wsgi import Environ, base_environ, build_environ

_BASE: Final = base_environ("127.0.0.1", 8080)
_UNPICKLABLE: Final = frozenset(("wsgi.errors", "wsgi.input", "bottle.app", "bottle.route", "route.handle"))
# Where Bottle keeps the body that it has read.
BODY: Final = "bottle.request.body"


def environ_of(head: bytes, body: bytes) -> Environ:
    # Left to read the body, Bottle would look for chunks that hearth has already decoded.
    stream = io.BytesIO(body)
    environ = build_environ(_BASE, head, stream)
    environ[BODY] = stream
    return environ


class PicklableBottleRequest(bottle.BaseRequest):  # type: ignore[misc]
    """Named as in Kubeless, since a printed event shows the name."""

    environ = lazy(lambda self: environ_of(*self._received))

    def __reduce__(self) -> tuple[type, tuple[Environ]]:
        kept = {
            key: value
            for key, value in self.environ.items()
            # Bottle can parse the rest again.
            if key.startswith((BODY, "bottle.request.ext."))
            or not (key in _UNPICKLABLE or key.startswith(("bottle.request", "bottle.get")))
        }
        return type(self), (kept,)


def lazy_request(head: bytes, body: bytes) -> PicklableBottleRequest:
    """Its path must need no decoding."""
    request = object.__new__(PicklableBottleRequest)
    request.__dict__["_received"] = head, body
    return request


def release(environ: Environ) -> None:
    """Both entries refer to the environ, which would keep the body in memory until a collection."""
    environ.pop("bottle.request", None)
    environ.pop("bottle.request.headers", None)


class _Current(threading.local):
    # Whatever has the environ that `bottle.request` shows on this thread.
    request: Any = None


current: Final = _Current()


def _get_environ(_: object) -> Any:
    if current.request is None:
        raise RuntimeError("Request context not initialized.")
    return current.request.environ


def _set_environ(_: object, environ: Environ) -> None:
    current.request = SimpleNamespace(environ=environ)


bottle.LocalRequest.environ = property(_get_environ, _set_environ)
