"""Loads a Kubeless function, and calls it by the cheapest way that gives Bottle's answer."""

import re
from time import monotonic
from typing import Final

import bottle
from bottle import HTTPResponse, response

from ..blocking import BlockingAdapter
from ..exchange import Exchange
from ..wsgi import Responder
from .app import METHODS, app
from .event import build_context, build_event, has_event_headers, limit_bodies, read_streamed_body
from .handler import load_handler
from .metrics import CallMetrics
from .request import BODY, PicklableBottleRequest, current, environ_of, lazy_request, release
from .results import PLAIN_TYPES, check, send_plain, send_through_bottle

# Requests that Bottle's router gives straight to the function, with a path that needs no decoding.
_match_ordinary: Final = re.compile(
    rf"({'|'.join(METHODS)})\n/(?!healthz|metrics)[^%?\n\x80-\xff]*(?:[?\n]|$)".encode()
).match


class KubelessAdapter(BlockingAdapter):
    """Between calls `bottle.response` is as new, so that a call which leaves it alone need not reset it."""

    def __init__(self, code: str, entrypoint: str) -> None:
        self._code = code
        limit_bodies()
        bottle.request.bind()
        self.function = load_handler(code, entrypoint)
        self._context = build_context(self.function, entrypoint)
        metrics = CallMetrics()
        self._tallies = metrics.by_method
        app.serve_function(self._view, metrics)
        self._is_customised = app.is_customised()
        response.bind()

    def answer(self, exchange: Exchange) -> None:
        head, body = exchange.head, exchange.body
        ordinary = None if self._is_customised else _match_ordinary(head)
        request = None
        is_response_new = False
        try:
            try:
                if exchange.incoming is not None:
                    body = read_streamed_body(exchange)
                if not ordinary:
                    _answer_through_bottle(exchange, body)
                    return
                request = current.request = lazy_request(head, body)
                value = self._call(ordinary[1], build_event(request, body, has_event_headers(head)))
            except HTTPResponse as raised:
                if exchange.responding or exchange.ended:
                    raise
                # Bottle's error page names the request.
                current.request = request or lazy_request(head, b"")
                value = raised.with_traceback(None)
            is_response_new = send_plain(exchange, value)
            if not is_response_new:
                send_through_bottle(exchange, value)
        finally:
            current.request = None
            if request is not None and "environ" in request.__dict__:
                release(request.environ)
            if not is_response_new:
                response.bind()

    def _view(self) -> object:
        request = PicklableBottleRequest(bottle.request.environ)
        event = build_event(request, request.environ[BODY].getvalue(), read_headers=True)
        return self._call(request.method.encode(), event)

    def _call(self, method: bytes, event: dict[str, object]) -> object:
        tally, started = self._tallies[method], monotonic()
        try:
            value = self.function(event, self._context.copy())
            if type(value) not in PLAIN_TYPES:
                check(value)
            return value
        except Exception as error:
            tally.failures += not isinstance(error, HTTPResponse)
            raise
        finally:
            tally.add(monotonic() - started)


def _answer_through_bottle(exchange: Exchange, body: bytes) -> None:
    environ, responder = environ_of(exchange.head, body), Responder(exchange)
    try:
        responder.send(app.bottle(environ, responder.start_response))
    finally:
        release(environ)
