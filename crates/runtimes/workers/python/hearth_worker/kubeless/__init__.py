"""Kubeless's calling convention: the function takes an event and a context, and Bottle sends its result."""

from ..framework import Framework
from .adapter import KubelessAdapter
from .app import app

__all__ = ["FRAMEWORK"]

FRAMEWORK = Framework(
    load=KubelessAdapter,
    # Kubeless leaves logging as Python sets it up.
    start_logging=lambda: None,
    # What urllib and requests import on first use.
    shared_modules=("encodings.idna", "netrc"),
    dummy="hearth_kubeless_dummy",
    forget_function=app.forget_function,
    convention="kubeless",
    takes_lone_file=False,
)
