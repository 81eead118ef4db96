"""hearth's Python worker: loads one function and calls it, as docs/worker-protocol.md describes."""

import gc
import importlib
from typing import NoReturn

from . import fission, process, serving
from .frames import Connection, Disconnected
from .rehearsal import rehearse

__all__ = ["preload", "serve"]

# Fission's server has imported requests before a function loads. It imports the others on first use.
_SHARED_MODULES = ("requests", "encodings.idna", "netrc")

# The interpreter rewrites code that has run a few times, and forks should share the result.
_PRELOAD_ROUNDS = 10


def preload() -> None:
    """Does the work that forked workers can share. Leaves no thread and no descriptor open."""
    for name in _SHARED_MODULES:
        importlib.import_module(name)
    for _ in range(_PRELOAD_ROUNDS):
        rehearse()
    gc.collect()


def serve(warm: bool) -> NoReturn:
    """Speaks the protocol on descriptors 3 and 4, then ends the process."""
    try:
        process.prepare()
        fission.start_logging()
        if warm:
            rehearse()
            # Resets the collector's counts, so that it does not run during the first request.
            gc.collect(0)
        serving.run(Connection(process.FRAMES_FD), process.TICKETS_FD)
    except Disconnected:
        process.leave(0)
    except BaseException as error:
        process.leave_after(error)
