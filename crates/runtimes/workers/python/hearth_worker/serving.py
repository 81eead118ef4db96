"""The life of a worker: announce itself, load one function, then answer requests in order."""

import json
import os
import sys
import time
from collections.abc import Callable
from os import read
from time import monotonic_ns
from typing import NoReturn, Protocol

from . import fission
from .exchange import CallerGone, Exchange, Inbox
from .failures import LoadError, describe
from .frames import FAILED, LOAD, LOADED, READY, SKIPPED, Connection, Disconnected, ProtocolError, encode


class Adapter(Protocol):
    """A loaded function, and the way that its platform calls it."""

    @property
    def function(self) -> Callable[..., object]: ...

    def answer(self, exchange: Exchange) -> None:
        """Calls the function and ends the exchange, or raises."""


# Each takes the path of the code and the entrypoint.
_CONVENTIONS: dict[str, Callable[[str, str], Adapter]] = {"fission": fission.FissionAdapter}


def run(connection: Connection, tickets: int) -> NoReturn:
    connection.send(encode(READY))
    kind, _, _, _, payload = connection.receive()
    if kind != LOAD:
        raise ProtocolError(f"the first frame is of kind {kind}, not LOAD")
    order = json.loads(payload)
    code = os.path.abspath(order["code"])
    try:
        _set_variables(order.get("env") or {})
        adapter = _load(order["convention"], code, order.get("entrypoint") or "")
    except BaseException as error:
        connection.send(encode(FAILED, 0, describe(error, code)))
        # Exiting now could make hearth report the exit instead of its cause.
        while True:
            connection.receive()
    connection.send(encode(LOADED))
    _answer_requests(Inbox(connection), tickets, adapter, code)


def _set_variables(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        os.environ[name] = value
    if "TZ" in variables:
        time.tzset()


def _load(convention: str, code: str, entrypoint: str) -> Adapter:
    if convention not in _CONVENTIONS:
        raise LoadError(f"the Python worker has no calling convention named {convention!r}")
    return _CONVENTIONS[convention](code, entrypoint)


def _answer_requests(inbox: Inbox, tickets: int, adapter: Adapter, code: str) -> NoReturn:
    next_request, answer = inbox.next_request, adapter.answer
    while True:
        exchange = next_request()
        try:
            if not read(tickets, 1):
                raise Disconnected
        except BlockingIOError:
            exchange.end(encode(SKIPPED, exchange.id))
            continue
        exchange.started = monotonic_ns()
        try:
            answer(exchange)
        except (SystemExit, Disconnected, ProtocolError):
            raise
        except BaseException as error:
            _end_after(error, exchange, adapter, code)


def _end_after(error: BaseException, exchange: Exchange, adapter: Adapter, code: str) -> None:
    if exchange.ended:
        # hearth ignores frames for this request now, so only the log is left.
        print(describe(error, code, adapter.function).decode(), file=sys.stderr)
    elif not (isinstance(error, CallerGone) and exchange.cancelled):
        exchange.end(encode(FAILED, exchange.id, describe(error, code, adapter.function)))
    elif exchange.responding:
        exchange.end_response()
    else:
        exchange.respond(499, b"", b"")
