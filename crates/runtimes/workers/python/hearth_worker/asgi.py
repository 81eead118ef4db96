"""ASGI on top of exchanges: runs each request as a task of an asyncio loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, Final, NoReturn
from urllib.parse import unquote

from .exchange import RESPONSE_CREDIT, CallerGone, Exchange, encode_head
from .frames import Connection, Disconnected, ProtocolError
from .framework import SERVER
from .switchboard import Switchboard

Message = MutableMapping[str, Any]

_VERSIONS: Final = {"version": "3.0", "spec_version": "2.3"}
_CLIENT: Final = ("127.0.0.1", 0)


class AsyncSwitchboard(Switchboard):
    def __init__(
        self,
        connection: Connection,
        loop: asyncio.AbstractEventLoop,
        call: Callable[[Exchange], Awaitable[None]],
    ) -> None:
        super().__init__(connection)
        self._loop, self._call = loop, call
        # The loop holds its tasks only weakly.
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._news: dict[int, asyncio.Event] = {}
        self._end: asyncio.Future[NoReturn] = loop.create_future()

    def run(self) -> NoReturn:
        self._loop.add_reader(self.connection.fileno(), self._read)
        while True:
            self._loop.run_until_complete(self._end)

    def _read(self) -> None:
        try:
            self.receive()
            while self.connection.has_buffered_input():
                self.receive()
        except (Disconnected, ProtocolError) as error:
            self._stop(error)

    def _stop(self, error: BaseException) -> None:
        if self._loop.remove_reader(self.connection.fileno()):
            self._end.set_exception(error)

    def schedule(self, exchange: Exchange) -> None:
        self._tasks[exchange.id] = self._loop.create_task(self._run_call(exchange))

    async def _run_call(self, exchange: Exchange) -> None:
        try:
            await self._call(exchange)
        except (Disconnected, ProtocolError) as error:
            self._stop(error)
        finally:
            del self._tasks[exchange.id]
            self.forget(exchange)

    async def news(self, exchange: Exchange) -> None:
        await self._news.setdefault(exchange.id, asyncio.Event()).wait()

    def wake(self, exchange: Exchange) -> None:
        if news := self._news.pop(exchange.id, None):
            news.set()


def build_scope(head: bytes) -> Message:
    fields = head.split(b"\n")
    path, _, query = fields[1].partition(b"?")
    return {
        "type": "http",
        "asgi": _VERSIONS.copy(),
        "http_version": "1.1",
        "server": SERVER,
        "client": _CLIENT,
        "scheme": "http",
        "method": fields[0].decode(),
        "root_path": "",
        "path": unquote(path.decode(errors="replace")),
        "raw_path": path,
        "query_string": query,
        "headers": list(zip(fields[2::2], fields[3::2], strict=True)),
        "state": {},
    }


class Cycle:
    """The `receive` and `send` of one request."""

    __slots__ = ("_board", "_body_was_read", "_exchange", "_head", "_status")

    def __init__(self, exchange: Exchange, board: AsyncSwitchboard) -> None:
        self._exchange, self._board = exchange, board
        self._body_was_read = False
        self._status = 0
        self._head = b""

    async def receive(self) -> Message:
        exchange = self._exchange
        while not (exchange.cancelled or exchange.ended):
            if not self._body_was_read:
                incoming = exchange.incoming
                chunk = exchange.body if incoming is None else bytes(incoming.take())
                self._body_was_read = incoming is None or incoming.is_exhausted()
                if chunk or self._body_was_read:
                    return {"type": "http.request", "body": chunk, "more_body": not self._body_was_read}
            await self._board.news(exchange)
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        expected = "http.response.body" if self._status else "http.response.start"
        if self._exchange.ended or message["type"] != expected:
            raise RuntimeError(f"the response sent the ASGI message {message['type']!r} out of turn")
        if not self._status:
            self._start(message["status"], [*message.get("headers", ())])
        elif message.get("more_body"):
            await self._write(message.get("body", b""))
            # A generator that never waits must not keep out other requests, or the news that its caller left.
            await asyncio.sleep(0)
        else:
            await self._finish(message.get("body", b""))

    def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        if not (isinstance(status, int) and 200 <= status <= 999):
            raise ValueError(f"{status!r} is not the status of a final HTTP response")
        self._head = encode_head([field.decode("latin-1") for header in headers for field in header])
        self._status = status
        # A body of known length comes next, and may share the head's frame. Any other may be long in coming.
        if not any(name.lower() == b"content-length" for name, _ in headers):
            self._exchange.send_head(status, self._head, b"")

    async def _write(self, chunk: bytes) -> None:
        exchange = self._exchange
        sent = 0 if exchange.responding else exchange.send_head(self._status, self._head, chunk)
        while (sent := exchange.send_some(chunk, sent)) < len(chunk):
            await self._board.news(exchange)

    async def _finish(self, chunk: bytes) -> None:
        exchange = self._exchange
        if not exchange.responding and len(self._head) + len(chunk) <= RESPONSE_CREDIT:
            exchange.respond(self._status, self._head, chunk)
        else:
            # The response's background tasks are still to run, even if its caller has gone.
            with contextlib.suppress(CallerGone):
                await self._write(chunk)
            exchange.end_response()
        self._board.wake(exchange)
