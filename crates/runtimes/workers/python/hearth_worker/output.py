"""Marks what a call prints with its request's id. A call that prints nothing never looks for the id."""

import contextlib
import functools
import io
import sys
import threading
from contextvars import ContextVar
from typing import Final

from .exchange import Exchange, SerialInbox

# Tasks and Starlette's threads inherit it, and each greenlet has its own.
current: Final[ContextVar[Exchange | None]] = ContextVar("hearth_exchange", default=None)

_ID_HEADERS: Final = {"fission": b"x-fission-request-id", "kubeless": b"x-request-id"}
_NO_REQUEST: Final = "\x1fhearth:\x1e"
_STARTER: Final = "_hearth_exchange"

_write: Final = io.TextIOWrapper.write


class _Log(io.TextIOWrapper):
    def __init__(self, fd: int, id_header: bytes) -> None:
        # One write per line, and no buffer beneath `sys.stdout.buffer`.
        raw = io.FileIO(fd, "w", closefd=False)
        super().__init__(raw, encoding="utf-8", errors="backslashreplace", line_buffering=True)
        self._id_header = id_header

    def write(self, text: str, /) -> int:
        exchange = _owner()
        if exchange is None or not (text and isinstance(text, str)):
            return _write(self, text)
        if (mark := exchange.mark) is None:
            mark = exchange.mark = _mark_of(exchange.head, self._id_header)
        # Marked before it is buffered, since another call's newline may be what flushes it.
        _write(self, "".join((mark, text, _NO_REQUEST)) if mark else text)
        return len(text)


def open_logs(convention: str) -> None:
    sys.stdout = sys.__stdout__ = _Log(1, _ID_HEADERS[convention])  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = _Log(2, _ID_HEADERS[convention])  # type: ignore[misc]


def flush_logs() -> None:
    """An unfinished line would otherwise wait for a later call's newline."""
    for stream in (sys.__stdout__, sys.__stderr__):
        # The function may have closed it.
        with contextlib.suppress(AttributeError, OSError, RuntimeError, ValueError):
            stream.flush()  # type: ignore[union-attr]


def disown(exchange: Exchange) -> None:
    """What a call has left running may go on to do any request's work."""
    exchange.mark = ""
    current.set(None)


def disown_in_fork() -> None:
    """A fork would never learn that the call has ended."""
    if (exchange := _owner()) is not None:
        disown(exchange)


def _owner() -> Exchange | None:
    return current.get() or getattr(threading.current_thread(), _STARTER, None)


def _mark_of(head: bytes, id_header: bytes) -> str:
    fields = head.split(b"\n")
    try:
        request_id = fields[3 + 2 * fields[2::2].index(id_header)]
    except ValueError:
        return ""
    return f"\x1fhearth:{request_id.decode('latin-1')}\x1e"


def _follow_threads() -> None:
    """Where calls overlap, a pool's thread that one has started also works for the others."""
    start = threading.Thread.start

    @functools.wraps(start)
    def start_for_call(self: threading.Thread) -> None:
        exchange = _owner()
        if exchange is not None and isinstance(exchange.inbox, SerialInbox):
            setattr(self, _STARTER, exchange)
        start(self)

    threading.Thread.start = start_for_call  # type: ignore[method-assign]


_follow_threads()
