"""Uses as much as it is asked to."""

import contextlib
import threading
import time

from flask import request


def main() -> str:
    amount = int(request.args.get("amount", 0))
    if request.args.get("use") == "memory":
        return str(len(b"x" * (amount << 20)) >> 20)
    if request.args.get("use") == "threads":
        threading.stack_size(1 << 16)
        done = threading.Event()
        with contextlib.suppress(RuntimeError):
            for _ in range(amount):
                threading.Thread(target=done.wait).start()
        count = threading.active_count()
        done.set()
        return str(count)
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        pass
    return "done"
