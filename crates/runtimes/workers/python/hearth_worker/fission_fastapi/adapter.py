"""Loads a FastAPI function, and gives its requests to the application."""

import asyncio
import inspect
from collections.abc import Callable
from typing import NoReturn

from starlette.requests import ClientDisconnect

from .. import calls
from ..asgi import AsyncSwitchboard, Cycle, build_scope
from ..exchange import CallerGone, Exchange
from ..failures import LoadError
from ..frames import Connection
from ..loading import load_function
from ..output import disown
from .app import app, set_log_level


class FastApiAdapter:
    serial = False

    def __init__(self, code: str, entrypoint: str) -> None:
        self._code = code
        # Made only now, since a fork must not share a loop's descriptors with its template.
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        set_log_level()
        app.function = self._loop.run_until_complete(_load(code, entrypoint))

    def serve(self, connection: Connection, tickets: int) -> NoReturn:
        self._tickets = tickets
        self._board = AsyncSwitchboard(connection, self._loop, self._call)
        try:
            self._board.run()
        finally:
            self._loop.close()

    async def _call(self, exchange: Exchange) -> None:
        if not calls.start(exchange, self._tickets):
            return
        cycle = Cycle(exchange, self._board)
        try:
            await app(build_scope(exchange.head), cycle.receive, cycle.send)
            if not exchange.ended:
                raise CallerGone if exchange.cancelled else RuntimeError("the response was left unfinished")
        except calls.FATAL:
            raise
        except BaseException as error:
            has_left = isinstance(error, ClientDisconnect) and exchange.cancelled and not exchange.ended
            calls.end_after(CallerGone() if has_left else error, exchange, self._code, app.function)
        finally:
            disown(exchange)


async def _load(code: str, entrypoint: str) -> Callable[..., object]:
    """Fission loads a function while its loop runs, so code can start tasks as it is imported."""
    function = load_function(code, entrypoint)
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except TypeError:
        raise LoadError("a FastAPI function takes one argument, the Request, and this one does not") from None
    return function
