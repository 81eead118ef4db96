"""Serves a dummy function over a private socket, so that a real one finds every path warm.

In a fork, most of the gain is that the pages which these paths write to are already copied.
"""

import contextlib
import functools
import json
import os
import socket
import sys

from . import serving
from .frames import FAILED, LOAD, REQUEST, Connection, Disconnected, encode
from .framework import Framework
from .loading import SINGLE_FILE_MODULE

_FOLDER = os.path.join(os.path.dirname(__file__), "dummy")
# Blanked for the dummy, which must not report to anyone, nor start gevent.
_BLANKED = {"SENTRY_DSN": "", "WSGI_FRAMEWORK": ""}

_HEADERS = "host\n127.0.0.1:8888\naccept\n*/*\nuser-agent\nhearth\ncontent-type\napplication/json"


def _script(framework: Framework, code: str, paths: list[str]) -> tuple[bytes, int]:
    """All that hearth would send, and the number of requests in it."""
    entrypoint = f"{framework.dummy}.main"
    order = {"convention": framework.convention, "code": code, "entrypoint": entrypoint, "env": _BLANKED}
    frames = [encode(LOAD, 0, json.dumps(order).encode())]
    for request_id, path in enumerate(paths, 1):
        head = f"POST\n{path}\n{_HEADERS}\ncontent-length\n2".encode()
        frames.append(encode(REQUEST, request_id, head + b"{}", argument=len(head)))
    return b"".join(frames), len(paths)


@functools.cache
def _scripts(framework: Framework) -> tuple[tuple[bytes, int], ...]:
    """One for code that a build has compiled, and one for bare source."""
    second = os.path.join(_FOLDER, f"{framework.dummy}.py") if framework.takes_lone_file else _FOLDER
    return (
        _script(framework, _FOLDER, ["/response", "/json"]),
        _script(framework, second, ["/text?name=a", "/"]),
    )


def rehearse(framework: Framework) -> None:
    before = {name: os.environ.get(name) for name in _BLANKED}
    # A lone file has no bytecode. A module's must be hidden, or the compiler would stay cold.
    own_prefix = sys.pycache_prefix
    prefixes = (own_prefix, own_prefix if framework.takes_lone_file else os.devnull)
    for (frames, requests), prefix in zip(_scripts(framework), prefixes, strict=True):
        sys.pycache_prefix = prefix
        _perform(framework, frames, requests)
        _forget_dummy(framework)
    sys.pycache_prefix = own_prefix
    for name, value in before.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


def _perform(framework: Framework, frames: bytes, requests: int) -> None:
    hearth, worker = socket.socketpair()
    tickets, ticket_writer = os.pipe()
    try:
        os.write(ticket_writer, bytes(requests))
        hearth.sendall(frames)
        hearth.shutdown(socket.SHUT_WR)
        with contextlib.suppress(Disconnected):
            serving.run(framework, Connection(worker.fileno()), tickets)
        _report_failures(Connection(hearth.fileno()))
    finally:
        hearth.close()
        worker.close()
        os.close(tickets)
        os.close(ticket_writer)


def _report_failures(replies: Connection) -> None:
    while replies.has_input():
        kind, _, _, _, payload = replies.receive()
        if kind == FAILED:
            print(f"hearth could not warm this worker up: {payload.decode()}", file=sys.stderr)


def _forget_dummy(framework: Framework) -> None:
    sys.modules.pop(framework.dummy, None)
    sys.modules.pop(SINGLE_FILE_MODULE, None)
    sys.path_importer_cache.pop(_FOLDER, None)
    if _FOLDER in sys.path:
        sys.path.remove(_FOLDER)
    framework.forget_function()
