"""Serves a dummy function over a private socket, so that a real one finds every path warm.

In a fork, most of the gain is that the pages which these paths write to are already copied.
"""

import contextlib
import json
import os
import socket
import sys

from . import fission, serving
from .frames import FAILED, LOAD, REQUEST, Connection, Disconnected, encode
from .loading import SINGLE_FILE_MODULE

_FOLDER = os.path.join(os.path.dirname(__file__), "dummy")
_MODULE = "hearth_dummy"
# Blanked for the dummy, which must not report to anyone.
_SENTRY = "SENTRY_DSN"

_HEADERS = "host\n127.0.0.1:8888\naccept\n*/*\nuser-agent\nhearth\ncontent-type\napplication/json"


def _script(code: str, paths: list[str]) -> tuple[bytes, int]:
    """All that hearth would send, and the number of requests in it."""
    order = {"convention": "fission", "code": code, "entrypoint": f"{_MODULE}.main", "env": {_SENTRY: ""}}
    frames = [encode(LOAD, 0, json.dumps(order).encode())]
    for request_id, path in enumerate(paths, 1):
        head = f"POST\n{path}\n{_HEADERS}\ncontent-length\n2".encode()
        frames.append(encode(REQUEST, request_id, head + b"{}", argument=len(head)))
    return b"".join(frames), len(paths)


_SCRIPTS = (
    _script(_FOLDER, ["/response", "/json"]),
    _script(os.path.join(_FOLDER, f"{_MODULE}.py"), ["/text?name=a", "/"]),
)


def rehearse() -> None:
    sentry_dsn = os.environ.get(_SENTRY)
    for frames, requests in _SCRIPTS:
        _perform(frames, requests)
        _forget_dummy()
    os.environ.pop(_SENTRY, None)
    if sentry_dsn is not None:
        os.environ[_SENTRY] = sentry_dsn


def _perform(frames: bytes, requests: int) -> None:
    hearth, worker = socket.socketpair()
    tickets, ticket_writer = os.pipe()
    try:
        os.write(ticket_writer, bytes(requests))
        hearth.sendall(frames)
        hearth.shutdown(socket.SHUT_WR)
        with contextlib.suppress(Disconnected):
            serving.run(Connection(worker.fileno()), tickets)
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


def _forget_dummy() -> None:
    sys.modules.pop(_MODULE, None)
    sys.modules.pop(SINGLE_FILE_MODULE, None)
    sys.path_importer_cache.pop(_FOLDER, None)
    if _FOLDER in sys.path:
        sys.path.remove(_FOLDER)
    fission.reopen_setup()
