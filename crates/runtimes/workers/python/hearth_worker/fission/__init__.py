"""Fission's calling convention: the function is a Flask view that takes no arguments."""

import inspect
import os

from flask import Flask

from ..failures import LoadError
from ..framework import Adapter, Framework
from ..loading import required_arguments
from .adapter import FissionAdapter
from .app import reopen_setup, start_logging

__all__ = ["FRAMEWORK"]


def _load(code: str, entrypoint: str) -> Adapter:
    if os.environ.get("WSGI_FRAMEWORK") == "GEVENT":
        from .gevent_adapter import GeventAdapter

        return GeventAdapter(code, entrypoint)
    adapter = FissionAdapter(code, entrypoint)
    if problem := _why_it_cannot_answer(adapter.function):
        raise LoadError(problem)
    return adapter


def _why_it_cannot_answer(function: object) -> str | None:
    if isinstance(function, Flask):
        return "the entrypoint is a Flask application; name a function that takes no arguments"
    if inspect.iscoroutinefunction(function):
        return "the function is async, which needs the FastAPI environment; here, make it a plain def"
    arguments = required_arguments(function)
    if arguments == 2:
        return (
            "the function takes two arguments, as a WebSocket handler (ws, clients) does; "
            "set the variable WSGI_FRAMEWORK=GEVENT to serve WebSockets"
        )
    return (
        "the function must take no arguments; it reads the request from flask.request"
        if arguments > 0
        else None
    )


FRAMEWORK = Framework(
    load=_load,
    start_logging=start_logging,
    # Fission's server has imported requests before a function loads. It imports the others on first use.
    shared_modules=("requests", "encodings.idna", "netrc"),
    dummy="hearth_dummy",
    forget_function=reopen_setup,
)
