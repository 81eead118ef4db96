"""The start and the end of a call, however calls take their turns."""

import sys
from os import read
from time import monotonic_ns
from typing import Final

from .exchange import CallerGone, Exchange
from .failures import describe
from .frames import FAILED, SKIPPED, Disconnected, ProtocolError, encode
from .output import current, flush_logs

# These end the worker. Any other error ends only its request.
FATAL: Final = (SystemExit, Disconnected, ProtocolError)


def start(exchange: Exchange, tickets: int) -> bool:
    """Call it just before the handler, and `disown` after. False if hearth has taken the request back."""
    try:
        if not read(tickets, 1):
            raise Disconnected
    except BlockingIOError:
        exchange.end(encode(SKIPPED, exchange.id))
        return False
    exchange.started = monotonic_ns()
    current.set(exchange)
    return True


def end_after(error: BaseException, exchange: Exchange, code: str, function: object) -> None:
    if exchange.ended:
        # hearth ignores frames for this request now, so only the log is left.
        print(describe(error, code, function).decode(), file=sys.stderr)
    elif not (isinstance(error, CallerGone) and exchange.cancelled):
        flush_logs()
        exchange.end(encode(FAILED, exchange.id, describe(error, code, function)))
    elif exchange.responding:
        exchange.end_response()
    else:
        exchange.respond(499, b"", b"")
