"""Serves a dummy function over a private socket, so that a real one finds every path warm.

In a fork, most of the gain is that the pages which these paths write to are already copied.
"""

import contextlib
import json
import os
import socket
import sys

from . import fission, serving
from .frames import LOAD, REQUEST, Connection, Disconnected, encode
from .loading import SINGLE_FILE_MODULE

_FOLDER = os.path.join(os.path.dirname(__file__), "dummy")
_MODULE = "hearth_dummy"

_HEADERS = "host\n127.0.0.1:8888\naccept\n*/*\nuser-agent\nhearth\ncontent-type\napplication/json"


def _script(code: str, paths: list[str]) -> tuple[bytes, int]:
    """All that hearth would send, and the number of requests in it."""
    order = {"convention": "fission", "code": code, "entrypoint": f"{_MODULE}.main", "env": {_MODULE: "1"}}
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
    for frames, requests in _SCRIPTS:
        try:
            _perform(frames, requests)
        finally:
            _forget_dummy()


def _perform(frames: bytes, requests: int) -> None:
    hearth, worker = socket.socketpair()
    tickets, ticket_writer = os.pipe()
    try:
        os.write(ticket_writer, bytes(requests))
        hearth.sendall(frames)
        hearth.shutdown(socket.SHUT_WR)
        with contextlib.suppress(Disconnected):
            serving.run(Connection(worker.fileno()), tickets)
    finally:
        hearth.close()
        worker.close()
        os.close(tickets)
        os.close(ticket_writer)


def _forget_dummy() -> None:
    os.environ.pop(_MODULE, None)
    sys.modules.pop(_MODULE, None)
    sys.modules.pop(SINGLE_FILE_MODULE, None)
    sys.path_importer_cache.pop(_FOLDER, None)
    if _FOLDER in sys.path:
        sys.path.remove(_FOLDER)
    fission.reopen_setup()
