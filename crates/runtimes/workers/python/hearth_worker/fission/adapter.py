"""Loads a Fission function, and calls it by the cheapest way that gives Flask's answer."""

import io
import re
from collections.abc import Iterable
from typing import Any, Final

from flask.globals import _cv_app, _cv_request
from werkzeug.exceptions import HTTPException

from ..blocking import BlockingAdapter
from ..exchange import Exchange
from ..framework import METHODS
from ..loading import load_function
from ..wsgi import Responder, build_environ
from .app import ENVIRON, HOOKS, app, configure, finish_setup
from .context import LazyAppContext, LazyRequestContext
from .plain import respond_plainly

# Requests that Flask's router gives straight to the view: all with an allowed method, unless the path
# holds an encoded newline. HEAD is left out because its response loses the body.
_LAZY_METHODS: Final = "|".join(method for method in METHODS if method != "HEAD")
_is_ordinary: Final = re.compile(
    rf"(?:{_LAZY_METHODS})\n/[^%?\n]*(?:%(?!0[aA])[^%?\n]*)*(?:[?\n]|$)".encode()
).match

# Fission loads a function while serving this request, so code can use the context as it is imported.
_LOAD_REQUEST: Final = b"POST\n/v2/specialize\nhost\n127.0.0.1:8888"

_config: Final = app.config


class FissionAdapter(BlockingAdapter):
    def __init__(self, code: str, entrypoint: str) -> None:
        self._code = code
        configure(code)
        app_token = _cv_app.set(LazyAppContext())
        request_token = _cv_request.set(LazyRequestContext(_LOAD_REQUEST, io.BytesIO))
        try:
            self.function = load_function(code, entrypoint)
        finally:
            _cv_request.reset(request_token)
            _cv_app.reset(app_token)
        finish_setup(self.function)

    def answer(self, exchange: Exchange) -> None:
        # With a secret key, Flask may renew a session's cookie although the handler never looks at it.
        if any(HOOKS) or _config["SECRET_KEY"] or _config["TRUSTED_HOSTS"] or not _is_ordinary(exchange.head):
            responder = Responder(exchange)
            environ = build_environ(ENVIRON, exchange.head, exchange.open_body())
            responder.send(app(environ, responder.start_response))
            return

        context = LazyRequestContext(exchange.head, exchange.open_body)
        app_token = _cv_app.set(LazyAppContext())
        request_token = _cv_request.set(context)
        try:
            try:
                value = self.function()
            except HTTPException as error:
                value = app.handle_user_exception(error)
            if not context.affects_response and respond_plainly(exchange, value):
                return
            responder = Responder(exchange)
            body = _start_flask_response(value, context, responder)
        finally:
            _cv_request.reset(request_token)
            _cv_app.reset(app_token)
            if (request := context.built_request) is not None:
                # The request and its environ refer to each other, which would keep the body in memory.
                request.environ["werkzeug.request"] = None
                if "files" in request.__dict__:
                    request.close()
        # As in Flask, a generator runs outside the contexts unless it asks for them.
        responder.send(body)


def _start_flask_response(value: Any, context: LazyRequestContext, responder: Responder) -> Iterable[bytes]:
    response = app.make_response(value)
    if context.affects_response:
        response = app.process_response(response)
    return response(context.request.environ, responder.start_response)
