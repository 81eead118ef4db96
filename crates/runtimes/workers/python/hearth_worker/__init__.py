"""hearth's Python worker: loads one function and calls it, as docs/worker-protocol.md describes."""

import gc
import importlib
from typing import NoReturn

from . import process, serving
from .frames import Connection, Disconnected
from .framework import Framework
from .rehearsal import rehearse

__all__ = ["import_framework", "preload", "serve"]

_PACKAGES = {"--fastapi": ".fission_fastapi", "--kubeless": ".kubeless"}
# The interpreter rewrites code that has run a few times, and forks should share the result.
_PRELOAD_ROUNDS = 10


def import_framework(options: list[str]) -> Framework:
    """A worker has one, and the libraries of that one only."""
    package = next((_PACKAGES[option] for option in options if option in _PACKAGES), ".fission")
    framework: Framework = importlib.import_module(package, __name__).FRAMEWORK
    return framework


def preload(framework: Framework) -> None:
    """Does the work that forked workers can share. Leaves no thread and no descriptor open."""
    for name in framework.shared_modules:
        importlib.import_module(name)
    for _ in range(_PRELOAD_ROUNDS):
        rehearse(framework)
    gc.collect()


def serve(framework: Framework, warm: bool) -> NoReturn:
    """Speaks the protocol on descriptors 3 and 4, then ends the process."""
    try:
        process.prepare(framework.convention)
        framework.start_logging()
        if warm:
            rehearse(framework)
            # Resets the collector's counts, so that it does not run during the first request.
            gc.collect(0)
        serving.run(framework, Connection(process.FRAMES_FD), process.TICKETS_FD)
    except Disconnected:
        process.leave(0)
    except BaseException as error:
        process.leave_after(error)
