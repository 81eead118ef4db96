"""One request and its response, with the flow control of both bodies."""

import io
from collections import deque
from contextlib import AbstractContextManager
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


def encode_head(fields: list[str]) -> bytes:
    """Joins the names and values of a response's headers."""
    text = "\n".join(fields)
    if fields and (text.count("\n") >= len(fields) or "\r" in text):
        raise ValueError("Header values must not contain newline characters.")
    return text.encode("latin-1")


class Inbox:
    """Where the frames of an exchange come from."""

    __slots__ = ("connection", "lock")

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # A handler may read its body on another thread. Exchanges with no streaming never lock.
        self.lock: AbstractContextManager[object] = RLock()

    def catch_up(self, current: "Exchange") -> None:
        """Handles the frames that have arrived, unless an event loop does."""

    def wait(self, current: "Exchange") -> None:
        """Blocks until there may be news of `current`."""
        raise RuntimeError("this worker's requests cannot block")


class SerialInbox(Inbox):
    """Hands out requests in order, and holds those that arrive while another is being served."""

    __slots__ = ("_waiting",)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._waiting: dict[int, Exchange] = {}

    def next_request(self) -> "Exchange":
        if self._waiting:
            return self._waiting.pop(next(iter(self._waiting)))
        while True:
            kind, request_id, more, head_size, payload = self.connection.receive()
            if kind == REQUEST:
                return Exchange(self, request_id, more, head_size, payload)

    def catch_up(self, current: "Exchange") -> None:
        while self.connection.has_input():
            self.wait(current)

    def wait(self, current: "Exchange") -> None:
        kind, request_id, more, argument, payload = self.connection.receive()
        if kind == REQUEST:
            if len(self._waiting) >= _MAX_WAITING:
                raise ProtocolError(f"more than {_MAX_WAITING} requests are waiting")
            self._waiting[request_id] = Exchange(self, request_id, more, argument, payload)
            return
        exchange = current if request_id == current.id else self._waiting.get(request_id)
        if exchange is not None:
            exchange.hear(kind, more, argument, payload)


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
        "mark",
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
        # What precedes its output: None until it first prints, and empty if nothing does.
        self.mark: str | None = None
        self.cancelled = False
        self.responding = False
        self.ended = False

    def hear(self, kind: int, more: int, argument: int, payload: bytes) -> None:
        if kind == CREDIT:
            self.credit += argument
        elif kind == CANCEL:
            self.cancelled = True
        elif kind == DATA and self.incoming is not None:
            self.incoming.add(payload, more)

    def open_body(self) -> io.BufferedIOBase:
        return io.BytesIO(self.body) if self.incoming is None else io.BufferedReader(self.incoming)

    def respond(self, status: int, head: bytes, body: bytes, add_length: bool = False) -> None:
        """Sends a whole response. Beyond RESPONSE_CREDIT, `head` states its length or `add_length` is set."""
        size = len(head) + len(body)
        if size <= RESPONSE_CREDIT:
            elapsed = (monotonic_ns() - self.started) // 1000 + 1
            if elapsed > _MAX_ELAPSED:
                elapsed = _MAX_ELAPSED
            self.end(pack_header(size, self.id, RESPONSE, 0, status, len(head), elapsed) + head + body)
        else:
            if add_length:
                head += b"\ncontent-length\n%d" % len(body)
            self.begin_response(status, head, body)
            self.end_response()

    def begin_response(self, status: int, head: bytes, start: bytes) -> None:
        with self.inbox.lock:
            self.write(start, self.send_head(status, head, start))

    def send_head(self, status: int, head: bytes, start: bytes) -> int:
        """Never waits. Returns how much of `start` went with it."""
        if len(head) > _MAX_RESPONSE_HEAD:
            raise ValueError(f"the response's headers take {len(head)} bytes, over {_MAX_RESPONSE_HEAD}")
        self.responding = True
        allowed = start[:RESPONSE_CREDIT]
        self.credit -= len(allowed)
        self.inbox.connection.send(encode(RESPONSE, self.id, head + allowed, 1, status, len(head)))
        return len(allowed)

    def write(self, chunk: bytes, offset: int = 0) -> None:
        """Sends more of the response as credit allows. Raises CallerGone once nobody reads it."""
        with self.inbox.lock:
            self.inbox.catch_up(self)
            while (offset := self.send_some(chunk, offset)) < len(chunk):
                self.inbox.wait(self)

    def send_some(self, chunk: bytes, offset: int) -> int:
        """Like `write`, but never waits. Returns how far it got."""
        if self.cancelled or self.ended:
            raise CallerGone
        while self.credit and offset < len(chunk):
            piece = chunk[offset : offset + min(self.credit, MAX_PAYLOAD)]
            offset += len(piece)
            self.credit -= len(piece)
            self.inbox.connection.send(encode(DATA, self.id, piece, 1))
        return offset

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

    def is_exhausted(self) -> bool:
        return self._complete and not self._chunks

    def take(self, most: int = MAX_PAYLOAD) -> memoryview:
        """Never waits. With nothing to give, it asks hearth for more."""
        if not self._chunks:
            if not (self._complete or self._exchange.cancelled or self._exchange.ended):
                self._grant_credit()
            return memoryview(b"")
        chunk = self._chunks.popleft()
        if most < len(chunk):
            self._chunks.appendleft(chunk[most:])
        self._promised -= min(most, len(chunk))
        return chunk[:most]

    def readinto(self, buffer: "WriteableBuffer") -> int:
        exchange, target = self._exchange, memoryview(buffer).cast("B")
        with exchange.inbox.lock:
            while not (chunk := self.take(len(target))):
                if self._complete or not target:
                    return 0
                if exchange.cancelled or exchange.ended:
                    raise CallerGone
                exchange.inbox.wait(exchange)
            target[: len(chunk)] = chunk
            return len(chunk)

    def _grant_credit(self) -> None:
        if self._promised <= _BODY_WINDOW // 2:
            exchange = self._exchange
            exchange.inbox.connection.send(
                encode(CREDIT, exchange.id, argument=_BODY_WINDOW - self._promised)
            )
            self._promised = _BODY_WINDOW
