"""What adapters share whose function is an ordinary blocking call."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

from . import calls
from .exchange import Exchange, SerialInbox
from .frames import Connection
from .output import disown


class BlockingAdapter(ABC):
    serial = True
    function: Callable[..., Any]
    _code: str

    def serve(self, connection: Connection, tickets: int) -> NoReturn:
        next_request, call = SerialInbox(connection).next_request, self.call
        while True:
            call(next_request(), tickets)

    def call(self, exchange: Exchange, tickets: int) -> None:
        if not calls.start(exchange, tickets):
            return
        try:
            self.answer(exchange)
        except calls.FATAL:
            raise
        except BaseException as error:
            calls.end_after(error, exchange, self._code, self.function)
        finally:
            disown(exchange)

    @abstractmethod
    def answer(self, exchange: Exchange) -> None:
        """Calls the function and ends the exchange, or raises."""
