"""Imports the worker and its libraries once, then forks a sandboxed worker for each request from hearth.

Requests arrive on descriptor 3, as `protocol.rs` in hearth's sandbox crate describes. This process
holds the privileges that making a sandbox needs, so it never loads a user's code.
"""

import fcntl
import gc
import json
import os
import select
import signal
import socket
import struct
import sys
from typing import Any, NoReturn

import confine

CONTROL = 3
FIRST_INHERITED = 3
MAX_MESSAGE = 128 << 10
MAX_DESCRIPTORS = 32
SET_UP_FAILED = 125
SECCOMP_INSTRUCTION = struct.Struct("HBBI")


class Template:
    def __init__(self) -> None:
        self.control = socket.socket(fileno=CONTROL)
        self.own_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
        self.exits, self.exit_signals = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.request_of_child: dict[int, int] = {}

    def serve(self) -> tuple[confine.Sandbox, bool]:
        """Returns only in a new child, with its sandbox and whether it is going into a pool."""
        signal.set_wakeup_fd(self.exit_signals, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda _number, _frame: None)
        while True:
            ready, _, _ = select.select([CONTROL, self.exits], [], [])
            if self.exits in ready:
                os.read(self.exits, 4096)
                self.reap()
            if CONTROL in ready:
                message, fds, _, _ = socket.recv_fds(self.control, MAX_MESSAGE, MAX_DESCRIPTORS)
                if not message:
                    os._exit(0)
                if child := self.answer(json.loads(message), fds):
                    return child

    def answer(self, request: dict[str, Any], fds: list[int]) -> tuple[confine.Sandbox, bool] | None:
        spawn = request["operation"]["Spawn"]
        try:
            sandbox = read_sandbox(spawn, fds)
            pid = confine.fork_into_new_namespace(self.own_namespace) if sandbox.hostname else os.fork()
            if pid == 0:
                return sandbox, spawn["command"][-1] == "--warm"
            self.request_of_child[pid] = request["id"]
            fds.append(confine.open_process(pid))
            socket.send_fds(self.control, [json.dumps({"id": request["id"]}).encode()], fds[-1:])
        except (OSError, ValueError) as error:
            self.control.send(json.dumps({"id": request["id"], "error": str(error)}).encode())
        for fd in fds:
            os.close(fd)
        return None

    def reap(self) -> None:
        while self.request_of_child:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            self.control.send(json.dumps({"id": self.request_of_child.pop(pid), "exit": status}).encode())

    def forget(self) -> None:
        """Leaves a child nothing of the template's own."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        self.control.close()
        for fd in (self.own_namespace, self.exits, self.exit_signals):
            os.close(fd)


def read_sandbox(spawn: dict[str, Any], fds: list[int]) -> confine.Sandbox:
    descriptors: dict[str, list[int]] = {}
    for role, fd in zip(spawn["roles"], fds, strict=True):
        descriptors.setdefault(role, []).append(fd)
    seccomp = b"".join([SECCOMP_INSTRUCTION.pack(*instruction) for instruction in spawn["seccomp"]])
    return confine.Sandbox(spawn["directory"], spawn["hostname"], spawn["capabilities"], seccomp, descriptors)


def move_in(sandbox: confine.Sandbox) -> None:
    for output in sandbox.with_role("output"):
        os.dup2(output, 1)
        os.dup2(output, 2)
    confine.enter(sandbox)
    inherited = sandbox.with_role("inherited")
    # Moved out of the way first, so that placing one cannot close another.
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, FIRST_INHERITED + len(inherited)) for fd in inherited]
    for fds in sandbox.descriptors.values():
        for fd in fds:
            os.close(fd)
    for target, fd in enumerate(moved, FIRST_INHERITED):
        os.dup2(fd, target, inheritable=False)
        os.close(fd)


def main() -> NoReturn:
    sys.path.append(sys.argv[1])
    import hearth_worker

    framework = hearth_worker.import_framework(sys.argv[2:])
    hearth_worker.preload(framework)
    template = Template()
    # A collection would write to every object, and so copy the pages that children share.
    gc.collect()
    gc.freeze()
    sandbox, warm = template.serve()
    try:
        template.forget()
        move_in(sandbox)
    except OSError as error:
        os.write(2, f"hearth's sandbox {error}\n".encode())
        os._exit(SET_UP_FAILED)
    del sys.modules["confine"]
    hearth_worker.serve(framework, warm)


if __name__ == "__main__":
    main()
