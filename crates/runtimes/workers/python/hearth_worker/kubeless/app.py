"""Kubeless's routes, on Bottle's default application, which a function's module may add to."""

from collections.abc import Callable
from typing import Any, Final

import bottle
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest

from .metrics import CallMetrics

METHODS: Final = ("DELETE", "GET", "PATCH", "POST")


class Application:
    def __init__(self) -> None:
        self.bottle: Final = bottle.app()
        self.bottle.get("/healthz")(lambda: "OK")
        self.bottle.get("/metrics")(self._show_metrics)
        # Bottle tries ANY last, so routes that the module adds come first, as they do in Kubeless.
        self.bottle.route("/<:re:.*>", "ANY")(self._route)
        self._original = self._parts()
        self.forget_function()

    def serve_function(self, view: Callable[[], object], metrics: CallMetrics) -> None:
        self._view, self._metrics = view, metrics
        # Otherwise hearth logs an exception and writes the reply.
        self.bottle.config["catchall"] = 500 in self.bottle.error_handler

    def forget_function(self) -> None:
        self._view = lambda: None
        self._metrics = CallMetrics()

    def is_customised(self) -> bool:
        """Whether a shortcut past Bottle's dispatch could give a different answer."""
        return self._parts() != self._original

    def _parts(self) -> list[int]:
        app = self.bottle
        return [*map(len, (app.routes, app.plugins, app.error_handler, *app._hooks.values()))]

    def _route(self) -> object:
        if bottle.request.method not in (*METHODS, "HEAD"):
            raise bottle.HTTPError(405, "Method not allowed.", Allow=",".join(METHODS))
        return self._view()

    def _show_metrics(self) -> Any:
        bottle.response.content_type = CONTENT_TYPE_PLAIN_0_0_4
        return generate_latest(REGISTRY) + generate_latest(self._metrics)


app: Final = Application()
