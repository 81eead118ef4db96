"""Fission's FastAPI environment: the function, sync or async, takes one `Request`."""

from ..framework import Framework
from .adapter import FastApiAdapter
from .app import app, start_logging

__all__ = ["FRAMEWORK"]

FRAMEWORK = Framework(
    load=FastApiAdapter,
    start_logging=start_logging,
    # Starlette imports these for the first streaming response.
    shared_modules=("anyio._backends._asyncio", "concurrent.futures.thread"),
    dummy="hearth_fastapi_dummy",
    forget_function=app.forget_function,
)
