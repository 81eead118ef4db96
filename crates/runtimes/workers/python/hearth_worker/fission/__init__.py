"""Fission's calling convention: the function is a Flask view that takes no arguments."""

import os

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
    if required_arguments(adapter.function) == 2:
        raise LoadError(
            "the function takes two arguments, as a WebSocket handler (ws, clients) does; "
            "set the variable WSGI_FRAMEWORK=GEVENT to serve WebSockets"
        )
    return adapter


FRAMEWORK = Framework(
    load=_load,
    start_logging=start_logging,
    # Fission's server has imported requests before a function loads. It imports the others on first use.
    shared_modules=("requests", "encodings.idna", "netrc"),
    dummy="hearth_dummy",
    forget_function=reopen_setup,
)
