"""Flask's two contexts, with each part built when it is first used.

Pushing real ones costs ten times as much as the rest of a request. These stand in only while the
application has no hooks, so there is nothing to run when they begin or end.
"""

import io
from collections.abc import Callable

from flask import Request
from flask.ctx import AppContext, RequestContext
from flask.sessions import SessionMixin
from werkzeug.datastructures import EnvironHeaders

from ..framework import SERVER
from ..lazy import lazy
from ..wsgi import build_environ
from .app import ENVIRON, PATH_RULE, ROOT_RULE, app


class LazyAppContext(AppContext):
    # AppContext's own would build everything.
    __init__ = object.__init__

    app = app
    g = lazy(lambda _: app.app_ctx_globals_class())
    url_adapter = lazy(lambda _: app.create_url_adapter(None))
    _cv_tokens = lazy(lambda _: [])


class LazyRequestContext(RequestContext):
    app = app
    flashes = None
    # Set once the handler has used a part that has a say in the response.
    affects_response = False
    built_request: Request | None = None

    def __init__(self, head: bytes, open_body: Callable[[], io.BufferedIOBase]) -> None:
        self._head = head
        self._open_body = open_body

    def copy(self) -> RequestContext:
        return RequestContext(app, self.request.environ, self.request, self._session)

    def _build_request(self) -> Request:
        """What Request's constructor and Flask's router would make, without their cost."""
        environ = build_environ(ENVIRON, self._head, self._open_body())
        path = environ["PATH_INFO"].lstrip("/")
        if not path.isascii():
            path = path.encode("latin-1").decode(errors="replace")
        headers = object.__new__(EnvironHeaders)
        headers.__dict__ = {"_list": [], "environ": environ}
        request = self.built_request = environ["werkzeug.request"] = object.__new__(Request)
        request.__dict__ = {
            "method": environ["REQUEST_METHOD"],
            "scheme": "http",
            "server": SERVER,
            "root_path": "",
            "path": "/" + path,
            "query_string": environ["QUERY_STRING"].encode("latin-1"),
            "headers": headers,
            "remote_addr": environ["REMOTE_ADDR"],
            "environ": environ,
            "shallow": False,
            "json_module": app.json,
            "url_rule": PATH_RULE if path else ROOT_RULE,
            "view_args": {"path": path} if path else {},
        }
        return request

    def _open_session(self) -> SessionMixin:
        self.affects_response = True
        session = app.session_interface.open_session(app, self.request)
        return app.session_interface.make_null_session(app) if session is None else session

    def _start_after_request_functions(self) -> list[object]:
        self.affects_response = True
        return []

    request = lazy(_build_request)
    url_adapter = lazy(lambda self: app.create_url_adapter(self.request))
    _session = lazy(_open_session)
    _after_request_functions = lazy(_start_after_request_functions)
    _cv_tokens = lazy(lambda _: [])
