"""A WebSocket on top of an exchange, with the interface of gevent-ws, which Fission's handlers get."""

import contextlib
from collections import deque
from collections.abc import Iterator
from queue import Empty
from typing import Any, Final

import gevent
from gevent.lock import Semaphore
from wsproto.connection import Connection, ConnectionState, ConnectionType
from wsproto.events import CloseConnection, Event, Message, Ping
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import generate_accept_token

from .exchange import CallerGone, Exchange, IncomingBody
from .green import GreenSwitchboard

Payload = str | bytes

_DEFAULT_MAX_LENGTH: Final = 10 * 1024 * 1024
# Reading stops while the messages that the handler has not taken weigh this much.
_MAX_BACKLOG: Final = 256 * 1024
_MESSAGE_OVERHEAD: Final = 64
# Seconds for a handler to tidy up after a close, before its slot is given away.
_GRACE: Final = 0.25
# A handler that ignores this many ends would spin for ever, and never let another greenlet run.
_MAX_READS_AFTER_CLOSE: Final = 100


class Closed(EOFError):
    def __init__(self) -> None:
        super().__init__("the WebSocket is closed")


class Clients(list["WebSocket"]):
    """The open sockets. A loop over them may wait in `send`, and others come and go meanwhile."""

    def __iter__(self) -> Iterator["WebSocket"]:
        return (client for client in self[:] if not client.closed)


def is_valid_offer(environ: dict[str, Any]) -> bool:
    return bool(environ.get("HTTP_SEC_WEBSOCKET_KEY")) and environ.get("HTTP_SEC_WEBSOCKET_VERSION") == "13"


class WebSocket:
    """Making one accepts the connection."""

    def __init__(
        self, exchange: Exchange, board: GreenSwitchboard, environ: dict[str, Any], clients: Clients
    ) -> None:
        self.version: str = environ["HTTP_SEC_WEBSOCKET_VERSION"]
        self.path: str = environ["PATH_INFO"]
        self.origin: str | None = environ.get("HTTP_ORIGIN")
        self.protocol: str | None = environ.get("HTTP_SEC_WEBSOCKET_PROTOCOL")
        self.closed = False
        # The code that the caller closed with.
        self.status: int | None = None
        self.max_length = _DEFAULT_MAX_LENGTH

        self._exchange, self._board, self._clients = exchange, board, clients
        self._wire = Connection(ConnectionType.SERVER)
        self._sending = Semaphore()
        self._unfinished = bytearray()
        self._messages: deque[Payload] = deque()
        self._backlog = 0
        self._reads_after_close = 0

        token = generate_accept_token(environ["HTTP_SEC_WEBSOCKET_KEY"].encode("latin-1"))
        exchange.send_head(101, b"sec-websocket-accept\n" + token, b"")
        exchange.incoming = IncomingBody(exchange)
        clients.append(self)
        gevent.spawn(self._listen, exchange.incoming)

    def set_max_message_length(self, length: int) -> None:
        self.max_length = length

    def receive(self) -> Payload | None:
        """The next message, or None once the socket has closed."""
        while not self._messages and not self.closed:
            self._board.wait(self._exchange)
        return self.receive_nowait()

    def receive_nowait(self) -> Payload | None:
        if self._messages:
            message = self._messages.popleft()
            self._backlog -= len(message) + _MESSAGE_OVERHEAD
            self._board.wake(self._exchange)
            return message
        if not self.closed:
            raise Empty
        self._reads_after_close += 1
        if self._reads_after_close > _MAX_READS_AFTER_CLOSE:
            raise Closed
        return None

    def send(self, data: Payload) -> None:
        """Waits while the caller is behind with its reading."""
        if self.closed:
            raise Closed
        if not isinstance(data, (str, bytes, bytearray)):
            raise TypeError(f"a message must be str or bytes, not {type(data).__name__}")
        self._send(Message(data))  # type: ignore[type-var]

    def close(self, status: int = CloseReason.NORMAL_CLOSURE) -> None:
        self.mark_closed()
        self._send(CloseConnection(status))

    def mark_closed(self) -> None:
        if not self.closed:
            self.closed = True
            with contextlib.suppress(ValueError):
                self._clients.remove(self)
            self._board.wake(self._exchange)

    def _send(self, event: Event) -> None:
        with self._sending:
            may_close = self._wire.state is ConnectionState.REMOTE_CLOSING and type(event) is CloseConnection
            if not (self._wire.state is ConnectionState.OPEN or may_close):
                return
            frame = self._wire.send(event)
            try:
                self._exchange.write(frame)
            except CallerGone:
                # Not an error, or one caller's leaving would end the handler that broadcasts to it.
                self.mark_closed()
            except BaseException:
                # Such as the handler's own gevent.Timeout. Nothing can follow a part of a frame.
                self.mark_closed()
                self.end()
                raise

    def end(self) -> None:
        """Has hearth close the connection."""
        if not self._exchange.ended:
            self._exchange.end_response()

    def _listen(self, incoming: IncomingBody) -> None:
        exchange = self._exchange
        while not (self.closed or exchange.cancelled or incoming.is_exhausted()):
            chunk = incoming.take() if self._backlog < _MAX_BACKLOG else b""
            if not chunk:
                self._board.wait(exchange)
                continue
            self._wire.receive_data(bytes(chunk))
            for event in self._wire.events():
                self._handle(event)
                if self.closed:
                    break
        self.mark_closed()
        with gevent.Timeout(_GRACE, False):
            while not exchange.ended:
                self._board.wait(exchange)
        # A Close frame may still be waiting for credit.
        with self._sending:
            self.end()
        self._board.forget(exchange)

    def _handle(self, event: Event) -> None:
        if isinstance(event, Message):
            self._collect(event)
        elif isinstance(event, Ping):
            self._send(event.response())
        elif isinstance(event, CloseConnection):
            # wsproto reports a caller's breach of the protocol in the same way.
            self.status = int(event.code)
            self.close(event.code)

    def _collect(self, part: Message[Any]) -> None:
        is_text = isinstance(part.data, str)
        self._unfinished += part.data.encode() if is_text else part.data
        if len(self._unfinished) > self.max_length:
            self.close(CloseReason.MESSAGE_TOO_BIG)
        elif part.message_finished:
            message = self._unfinished.decode() if is_text else bytes(self._unfinished)
            self._unfinished.clear()
            self._messages.append(message)
            self._backlog += len(message) + _MESSAGE_OVERHEAD
            self._board.wake(self._exchange)
            # The handler gets to answer it before a Close frame behind it is seen.
            gevent.sleep(0)
