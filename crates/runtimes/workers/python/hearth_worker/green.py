"""Runs each request in a greenlet of its own. Only a function that asks for gevent loads this."""

import contextlib
from _thread import allocate_lock, get_ident
from collections.abc import Callable
from time import sleep
from typing import Final, NoReturn

import gevent
from gevent.event import Event
from gevent.socket import wait_read

from .calls import FATAL
from .exchange import Exchange
from .frames import Connection
from .switchboard import Switchboard

# The imports above were made before the function could patch their modules, so they are the real ones.
_MAIN_THREAD: Final = get_ident()
_THREAD_POLL_SECONDS: Final = 0.005


class _SharedConnection(Connection):
    """Keeps frames whole when a function writes from threads of its own."""

    def __init__(self, connection: Connection) -> None:
        for name in Connection.__slots__:
            setattr(self, name, getattr(connection, name))
        self._sending = allocate_lock()

    def send(self, frame: bytes) -> None:
        with self._sending:
            super().send(frame)


class GreenSwitchboard(Switchboard):
    def __init__(self, connection: Connection, call: Callable[[Exchange], None]) -> None:
        super().__init__(_SharedConnection(connection))
        # A lock would be held while its greenlet waits.
        self.lock = contextlib.nullcontext()
        self._call = call
        self._news: dict[int, Event] = {}
        self._reader = gevent.getcurrent()

    def run(self) -> NoReturn:
        while True:
            wait_read(self.connection.fileno())
            self._receive_all()

    def schedule(self, exchange: Exchange) -> None:
        gevent.spawn(self._run_call, exchange)

    def _run_call(self, exchange: Exchange) -> None:
        try:
            self._call(exchange)
        except FATAL as error:
            gevent.kill(self._reader, error)
        finally:
            self.forget(exchange)

    def catch_up(self, current: Exchange) -> None:
        # No other greenlet runs here. Handlers send while looping over collections that others change.
        if get_ident() == _MAIN_THREAD:
            self._receive_all()

    def _receive_all(self) -> None:
        while self.connection.has_input():
            self.receive()

    def wait(self, current: Exchange) -> None:
        if get_ident() == _MAIN_THREAD:
            self._news.setdefault(current.id, Event()).wait()
        else:
            sleep(_THREAD_POLL_SECONDS)

    def wake(self, exchange: Exchange) -> None:
        if (news := self._news.pop(exchange.id, None)) is not None:
            news.set()
