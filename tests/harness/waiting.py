"""Tests wait for conditions, never for a fixed time."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

# Seconds. Only a test that is about to fail waits this long.
PATIENCE = 60

T = TypeVar("T")


def wait_until(condition: Callable[[], T], timeout: float = PATIENCE) -> T:
    """Returns the first true value that `condition` gives."""
    __tracebackhide__ = True
    began = time.monotonic()
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > began + timeout:
            source = inspect.getsource(condition) if inspect.isroutine(condition) else repr(condition)
            raise AssertionError(f"still {value!r} after {timeout} s: {source.strip()}")
        time.sleep(pause)
        # A long wait is for pods, whose start needs the cores that asking takes.
        pause = min(pause * 2, 0.1 if time.monotonic() - began < 1 else 0.3)
    return value
