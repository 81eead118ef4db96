"""Makes the process look like an ordinary Python program to the user's code, and ends it."""

import atexit
import contextlib
import os
import signal
import site
import sys
import traceback
from typing import Final, NoReturn

from . import output

FRAMES_FD: Final = 3
TICKETS_FD: Final = 4

# How long the user's atexit functions may take.
_EXIT_SECONDS: Final = 3

_WORKER_FOLDER: Final = os.path.dirname(os.path.dirname(__file__))
_WORKER_SCRIPTS: Final = [name[:-3] for name in os.listdir(_WORKER_FOLDER) if name.endswith(".py")]

_is_users_fork = False


def prepare(convention: str) -> None:
    signal.signal(signal.SIGTERM, _on_sigterm)
    os.set_blocking(FRAMES_FD, True)
    os.set_inheritable(FRAMES_FD, False)
    os.set_inheritable(TICKETS_FD, False)
    os.register_at_fork(after_in_child=_detach_fork)
    output.open_logs(convention)

    sys.path[:] = [entry for entry in sys.path if entry != _WORKER_FOLDER]
    for name in _WORKER_SCRIPTS:
        sys.modules.pop(name, None)
    # Otherwise a process that multiprocessing spawns would run the worker's script.
    vars(sys.modules["__main__"]).pop("__file__", None)
    del sys.argv[1:]
    # No later instance would see what this one wrote.
    sys.dont_write_bytecode = True
    # -S leaves out exit() and quit().
    site.setquit()


def leave(status: int) -> NoReturn:
    """Exits without unwinding, since the frames below may be a template's or a handler's."""
    try:
        if not _is_users_fork:
            signal.signal(signal.SIGALRM, lambda *_: os._exit(status))
            signal.alarm(_EXIT_SECONDS)
            atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
    finally:
        os._exit(status)


def leave_after(error: BaseException) -> NoReturn:
    """Exits as the interpreter would if `error` reached it."""
    status = 1
    try:
        if not isinstance(error, SystemExit):
            traceback.print_exception(error)
        elif error.code is None or isinstance(error.code, int):
            status = (error.code or 0) & 0xFF
        else:
            print(error.code, file=sys.stderr)
    finally:
        leave(status)


def _on_sigterm(*_: object) -> None:
    leave(0)


def _detach_fork() -> None:
    """A fork that returns from the handler writes its response to nowhere, reads an end and exits."""
    global _is_users_fork
    if _is_users_fork:
        return
    _is_users_fork = True
    output.disown_in_fork()
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, FRAMES_FD, inheritable=False)
    os.dup2(nowhere, TICKETS_FD, inheritable=False)
    os.close(nowhere)
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
