"""One request and its response, with the flow control of both bodies."""

import io
from collections import deque
from threading import RLock
from time import monotonic_ns
from typing import TYPE_CHECKING, Final

from .frames import (
    CANCEL,
    CREDIT,
    DATA,
    MAX_PAYLOAD,
    REQUEST,
    RESPONSE,
    Connection,
    ProtocolError,
    encode,
    pack_header,
)

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

RESPONSE_CREDIT: Final = 256 * 1024
_MAX_ELAPSED: Final = 2**32 - 1
# A head of this size still shares a frame with all the body that there is credit for.
_MAX_RESPONSE_HEAD: Final = MAX_PAYLOAD - RESPONSE_CREDIT
# The most of a request's body that may be in transit or waiting to be read.
_BODY_WINDOW: Final = 256 * 1024
_MAX_WAITING: Final = 4096


class CallerGone(ConnectionError):
    def __init__(self) -> None:
        super().__init__("the caller has gone")


class Inbox:
    """Hands out requests in order, and holds those that arrive while another is being served."""

    __slots__ = ("_waiting", "connection", "lock")

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # A handler may read its body on another thread. Exchanges with no streaming never lock.
        self.lock = RLock()
        self._waiting: dict[int, Exchange] = {}

    def next_request(self) -> "Exchange":
        if self._waiting:
            return self._waiting.pop(next(iter(self._waiting)))
        while True:
            kind, request_id, more, head_size, payload = self.connection.receive()
            if kind == REQUEST:
                return Exchange(self, request_id, more, head_size, payload)

    def receive_during(self, current: "Exchange") -> None:
        """Waits for one frame and gives it to the request that it is for."""
        kind, request_id, more, argument, payload = self.connection.receive()
        if kind == REQUEST:
            if len(self._waiting) >= _MAX_WAITING:
                raise ProtocolError(f"more than {_MAX_WAITING} requests are waiting")
            self._waiting[request_id] = Exchange(self, request_id, more, argument, payload)
            return
        exchange = current if request_id == current.id else self._waiting.get(request_id)
        if exchange is None:
            return
        if kind == CREDIT:
            exchange.credit += argument
        elif kind == CANCEL:
            exchange.cancelled = True
        elif kind == DATA and exchange.incoming is not None:
            exchange.incoming.add(payload, more)


class Exchange:
    __slots__ = (
        "body",
        "cancelled",
        "credit",
        "ended",
        "head",
        "id",
        "inbox",
        "incoming",
        "responding",
        "started",
    )

    def __init__(self, inbox: Inbox, request_id: int, more: int, head_size: int, payload: bytes) -> None:
        self.inbox = inbox
        self.id = request_id
        self.head = payload[:head_size]
        self.body = payload[head_size:]
        self.incoming = IncomingBody(self) if more else None
        self.credit = RESPONSE_CREDIT
        self.started = 0
        self.cancelled = False
        self.responding = False
        self.ended = False

    def open_body(self) -> io.BufferedIOBase:
        return io.BytesIO(self.body) if self.incoming is None else io.BufferedReader(self.incoming)

    def respond(self, status: int, head: bytes, body: bytes) -> None:
        """Sends a whole response. `head` must state the length of a body beyond RESPONSE_CREDIT."""
        size = len(head) + len(body)
        if size <= RESPONSE_CREDIT:
            elapsed = (monotonic_ns() - self.started) // 1000 + 1
            if elapsed > _MAX_ELAPSED:
                elapsed = _MAX_ELAPSED
            self.end(pack_header(size, self.id, RESPONSE, 0, status, len(head), elapsed) + head + body)
        else:
            self.begin_response(status, head, body)
            self.end_response()

    def begin_response(self, status: int, head: bytes, start: bytes) -> None:
        if len(head) > _MAX_RESPONSE_HEAD:
            raise ValueError(f"the response's headers take {len(head)} bytes, over {_MAX_RESPONSE_HEAD}")
        with self.inbox.lock:
            self.responding = True
            allowed = start[:RESPONSE_CREDIT]
            self.credit -= len(allowed)
            self.inbox.connection.send(encode(RESPONSE, self.id, head + allowed, 1, status, len(head)))
            self.write(start, len(allowed))

    def write(self, chunk: bytes, offset: int = 0) -> None:
        """Sends more of the response as credit allows. Raises CallerGone once nobody reads it."""
        connection = self.inbox.connection
        with self.inbox.lock:
            while True:
                while connection.has_input():
                    self.inbox.receive_during(self)
                if self.cancelled:
                    raise CallerGone
                if offset >= len(chunk):
                    return
                if not self.credit:
                    self.inbox.receive_during(self)
                    continue
                piece = chunk[offset : offset + min(self.credit, MAX_PAYLOAD)]
                offset += len(piece)
                self.credit -= len(piece)
                connection.send(encode(DATA, self.id, piece, 1))

    def end_response(self) -> None:
        self.end(encode(DATA, self.id))

    def end(self, last_frame: bytes) -> None:
        if self.incoming is None:
            self.ended = True
        else:
            with self.inbox.lock:
                self.ended = True
                self.incoming = None
        self.inbox.connection.send(last_frame)


class IncomingBody(io.RawIOBase):
    """A body that arrives in DATA frames. hearth is asked for none of it until the first read."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._chunks: deque[memoryview] = deque()
        self._complete = False
        # Bytes that credit was granted for and that have not been read.
        self._promised = 0

    def add(self, chunk: bytes, more: int) -> None:
        if chunk:
            self._chunks.append(memoryview(chunk))
        self._complete = not more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        exchange = self._exchange
        with exchange.inbox.lock:
            while not self._chunks:
                if self._complete:
                    return 0
                if exchange.cancelled or exchange.ended:
                    raise CallerGone
                self._grant_credit()
                exchange.inbox.receive_during(exchange)
            target = memoryview(buffer).cast("B")
            chunk = self._chunks.popleft()
            size = min(len(target), len(chunk))
            target[:size] = chunk[:size]
            if size < len(chunk):
                self._chunks.appendleft(chunk[size:])
            self._promised -= size
            return size

    def _grant_credit(self) -> None:
        if self._promised <= _BODY_WINDOW // 2:
            exchange = self._exchange
            exchange.inbox.connection.send(
                encode(CREDIT, exchange.id, argument=_BODY_WINDOW - self._promised)
            )
            self._promised = _BODY_WINDOW
