"""The response that Flask would make of a plain return value, without making a Response."""

from typing import Final

from flask.json.provider import DefaultJSONProvider

from ..exchange import Exchange, encode_head
from .app import app

_HTML: Final = "text/html; charset=utf-8"
_JSON: Final = "application/json"
_HEADS: Final = {content_type: encode_head(["content-type", content_type]) for content_type in (_HTML, _JSON)}

# Werkzeug rewrites or removes these headers, and the bodies of these statuses.
_SPECIAL_HEADERS: Final = frozenset(("content-length", "location", "content-location"))
_PLAIN_STATUSES: Final = frozenset(range(200, 600)) - {204, 304}


def respond_plainly(exchange: Exchange, value: object) -> bool:
    """False leaves the value to Flask. Types must match exactly, since a subclass may behave otherwise."""
    status = 200
    headers: object = None
    if type(value) is tuple:
        if len(value) == 3:
            value, status, headers = value
        elif len(value) != 2:
            return False
        elif type(value[1]) is int:
            value, status = value
        elif type(value[1]) is dict:
            value, headers = value
        else:
            return False
        if type(status) is not int or status not in _PLAIN_STATUSES:
            return False

    if type(value) is str:
        body, content_type = value.encode(), _HTML
    elif type(value) is bytes:
        body, content_type = value, _HTML
    elif (type(value) is dict or type(value) is list) and _json_is_compact():
        body, content_type = f"{app.json.dumps(value, separators=(',', ':'))}\n".encode(), _JSON
    else:
        return False

    head = _HEADS[content_type] if headers is None else _head_with(headers, content_type)
    if head is None:
        return False
    exchange.respond(status, head, body, add_length=True)
    return True


def _json_is_compact() -> bool:
    provider = app.json
    return (
        type(provider) is DefaultJSONProvider
        and provider.compact is None
        and provider.mimetype == _JSON
        and not app.config["DEBUG"]
    )


def _head_with(headers: object, content_type: str) -> bytes | None:
    if type(headers) is not dict:
        return None
    fields: list[str] = []
    seen: set[str] = set()
    for name, value in headers.items():
        if type(name) is not str or type(value) is not str:
            return None
        name = name.lower()
        if name in _SPECIAL_HEADERS or name in seen:
            return None
        seen.add(name)
        fields += (name, value)
    if "content-type" not in seen:
        fields += ("content-type", content_type)
    return encode_head(fields)
