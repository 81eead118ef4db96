"""Gives frames to requests that run at the same time, whichever event loop runs them."""

from abc import abstractmethod

from .exchange import Exchange, Inbox
from .frames import REQUEST, Connection


class Switchboard(Inbox):
    """Frames are written without yielding: hearth always reads, and credit keeps them small."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._open: dict[int, Exchange] = {}

    @abstractmethod
    def schedule(self, exchange: Exchange) -> None:
        """Has the request started after those that came before it."""

    @abstractmethod
    def wake(self, exchange: Exchange) -> None:
        """Resumes all that wait for news of the request."""

    def receive(self) -> None:
        kind, request_id, more, argument, payload = self.connection.receive()
        if kind == REQUEST:
            exchange = self._open[request_id] = Exchange(self, request_id, more, argument, payload)
            self.schedule(exchange)
        elif request_id in self._open:
            self._open[request_id].hear(kind, more, argument, payload)
            self.wake(self._open[request_id])

    def forget(self, exchange: Exchange) -> None:
        self._open.pop(exchange.id, None)
        self.wake(exchange)
