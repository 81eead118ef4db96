"""Sends what a function returns, by Bottle's rules."""

from collections.abc import Iterable
from typing import Any, Final

from bottle import HTTPError, HTTPResponse, JSONPlugin, json_dumps, response

from ..exchange import Exchange, encode_head
from ..wsgi import Responder
from .app import app

_HTML: Final = encode_head(["content-type", response.default_content_type])
_JSON: Final = encode_head(["content-type", "application/json"])
# Types must match exactly, since a subclass may behave otherwise.
PLAIN_TYPES: Final = frozenset((str, bytes, dict, type(None)))

_dicts_to_json: Final = JSONPlugin().apply(lambda value: value, None)


def check(value: Any) -> None:
    """Raises for what Bottle cannot send, which it would answer with a page that reaches no log."""
    if isinstance(value, HTTPError):
        return
    if isinstance(value, HTTPResponse):
        value = value.body
    elif isinstance(value, Exception):
        raise value
    if isinstance(value, (list, tuple)):
        if not (first := next(filter(None, value), None)) or isinstance(first, (str, bytes, HTTPResponse)):
            return
        kind = f"a {type(value).__name__} of {type(first).__name__}"
    elif isinstance(value, Iterable) or hasattr(value, "read") or not value:
        return
    else:
        kind = type(value).__name__
    raise TypeError(f"a function cannot return {kind}; return str, bytes, a dict or a bottle.HTTPResponse")


def send_plain(exchange: Exchange, value: Any) -> bool:
    """Without making a response. False leaves the value to Bottle."""
    kind = type(value)
    if kind not in PLAIN_TYPES or response._headers or response._cookies or response._status_code != 200:
        return False
    if kind is str:
        exchange.respond(200, _HTML, value.encode(), add_length=True)
    elif kind is dict:
        exchange.respond(200, _JSON, json_dumps(value).encode(), add_length=True)
    else:
        exchange.respond(200, _HTML, value or b"", add_length=True)
    return True


def send_through_bottle(exchange: Exchange, value: object) -> None:
    """What Bottle does once a route has returned."""
    body = app.bottle._cast(_dicts_to_json(value))
    if response.status_code in (204, 304):
        if hasattr(body, "close"):
            body.close()
        body = []
    responder = Responder(exchange)
    responder.start_response(response.status_line, response.headerlist)
    responder.send(body)
