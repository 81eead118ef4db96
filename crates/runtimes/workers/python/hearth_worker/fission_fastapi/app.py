"""The FastAPI application that a function sees as `request.app`."""

import inspect
import logging
import os
import sys
from typing import Any, Final

from fastapi import FastAPI, Request
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..framework import LOG_FORMAT, METHODS

_STREAM: Final = "hearth.stream"


class FunctionApp(FastAPI):
    def __init__(self) -> None:
        # With no schema there are no documentation pages, so every path is the function's.
        super().__init__(openapi_url=None)
        self.logger = logging.getLogger()
        self.function: Any = None
        for path in ("/", "/{path_name:path}"):
            self.add_api_route(path, self.userfunc_call, methods=list(METHODS), response_model=None)

    def forget_function(self) -> None:
        self.function = None

    async def userfunc_call(self, request: Request) -> object:
        # As in Fission, a sync function runs on the loop, so two of its calls never overlap.
        value = self.function(request)
        if inspect.iscoroutine(value):
            value = await value
        if isinstance(value, StreamingResponse):
            request.scope[_STREAM] = value.body_iterator
        return value

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            # Starlette leaves a generator whose caller has gone to the collector, and its `finally` with it.
            if inspect.isasyncgen(stream := scope.pop(_STREAM, None)):
                await stream.aclose()

    def build_middleware_stack(self) -> ASGIApp:
        # The outermost layer only answers for unhandled errors, and that is hearth's to do.
        stack = super().build_middleware_stack()
        return stack.app if isinstance(stack, ServerErrorMiddleware) else stack


app: Final = FunctionApp()


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(LOG_FORMAT)
    app.logger.addHandler(handler)


def set_log_level() -> None:
    level = logging.getLevelName(os.environ.get("LOG_LEVEL", ""))
    app.logger.setLevel(level if isinstance(level, int) else logging.INFO)
