"""A function under WSGI_FRAMEWORK=GEVENT: its calls overlap, and it may take WebSocket connections."""

import inspect
import io
from typing import Final, NoReturn

from flask import request

from ..exchange import Exchange
from ..frames import FAILED, Connection, encode
from ..green import GreenSwitchboard
from ..loading import required_arguments
from ..websocket import Clients, Closed, WebSocket, is_valid_offer
from ..wsgi import build_environ
from .adapter import FissionAdapter
from .app import ENVIRON, app

_TEXT: Final = b"content-type\ntext/plain; charset=utf-8"
_NOT_A_HANDLER: Final = (
    b"the function was offered a WebSocket connection, and cannot be called as (ws, clients) to take it"
)


class GeventAdapter(FissionAdapter):
    serial = False

    def __init__(self, code: str, entrypoint: str) -> None:
        super().__init__(code, entrypoint)
        self._clients = Clients()
        self._takes_only_sockets = required_arguments(self.function) == 2

    def serve(self, connection: Connection, tickets: int) -> NoReturn:
        self._board = GreenSwitchboard(connection, lambda exchange: self.call(exchange, tickets))
        self._board.run()

    def answer(self, exchange: Exchange) -> None:
        if b"upgrade" in exchange.head.split(b"\n")[2::2]:
            self._connect(exchange)
        elif self._takes_only_sockets:
            exchange.respond(426, _TEXT + b"\nupgrade\nwebsocket", b"Connect with a WebSocket client.\n")
        else:
            super().answer(exchange)

    def _connect(self, exchange: Exchange) -> None:
        environ = build_environ(ENVIRON, exchange.head, io.BytesIO())
        if not is_valid_offer(environ):
            problem = b"A WebSocket handshake needs Sec-WebSocket-Key and Sec-WebSocket-Version: 13.\n"
            exchange.respond(400, _TEXT + b"\nsec-websocket-version\n13", problem)
        elif not self._takes_sockets():
            exchange.end(encode(FAILED, exchange.id, _NOT_A_HANDLER))
        else:
            ws = environ["wsgi.websocket"] = WebSocket(exchange, self._board, environ, self._clients)
            try:
                with app.request_context(environ):
                    request.cookie = request.cookies or None  # type: ignore[attr-defined]
                    self.function(ws, self._clients)
                ws.close()
            except Closed:
                ws.close()
            finally:
                ws.mark_closed()
            ws.end()

    def _takes_sockets(self) -> bool:
        try:
            inspect.signature(self.function, follow_wrapped=False).bind(None, None)
        except (TypeError, ValueError):
            return False
        return True
