"""In a pod, starts workers and builds for the agent, which is in another container.

docs/worker-protocol.md has the orders. This also runs on a Python that is too old for the worker, so
that the agent can say so.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import sys
import time
from typing import Any, NoReturn

RUN = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "run")
RETRY_SECONDS = 0.02
CANNOT_RUN = 127
# Of cgroup v2 and v1.
MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


class Starter:
    def __init__(self) -> None:
        self.child = 0
        self.is_stopping = False
        self.unread = b""
        self.exits, exit_signals = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(exit_signals, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self.stop)

    def stop(self, *_: object) -> None:
        if not self.child:
            os._exit(0)
        self.is_stopping = True
        self.tell_child(signal.SIGTERM)

    def tell_child(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.child, number)

    def attend(self, agent: socket.socket) -> None:
        """One connection is one process, which ends with it."""
        self.unread, kills = b"", memory_kills()
        send(agent, describe_image())
        try:
            status = None
            while status is None:
                ready, _, _ = select.select([agent.fileno(), self.exits], [], [])
                if self.exits in ready:
                    os.read(self.exits, 4096)
                if agent.fileno() in ready:
                    self.obey(agent)
                status = self.reap()
        finally:
            self.kill_the_rest()
        is_exit = os.WIFEXITED(status)
        end = {"code": os.WEXITSTATUS(status)} if is_exit else {"signal": os.WTERMSIG(status)}
        send(agent, {**end, "outOfMemory": memory_kills() > kills})

    def obey(self, agent: socket.socket) -> None:
        received = agent.recv(1 << 16)
        if not received:
            raise ConnectionResetError
        *lines, self.unread = (self.unread + received).split(b"\n")
        for order in map(json.loads, lines):
            if "start" in order:
                self.child = start(order["start"])
            elif "signal" in order:
                self.tell_child(order["signal"])
            else:
                sys.stdout.buffer.write(order["print"].encode("latin-1"))
                sys.stdout.buffer.flush()

    def reap(self) -> int | None:
        """The child's status, if it has ended. As process 1, this also inherits orphans."""
        while self.child:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                break
            if pid == self.child:
                return status
        return None

    def kill_the_rest(self) -> None:
        if not self.child:
            return
        with contextlib.suppress(OSError):
            # Only process 1 knows that all others are this container's.
            os.kill(-1 if os.getpid() == 1 else -self.child, signal.SIGKILL)
            while True:
                os.wait()
        self.child = 0


def start(order: dict[str, Any]) -> int:
    with contextlib.ExitStack() as opened:

        def open_fd(path: str, flags: int) -> int:
            fd = os.open(path, flags)
            opened.callback(os.close, fd)
            return fd

        output = open_fd(f"{RUN}/output", os.O_WRONLY)
        fds = [open_fd(os.devnull, os.O_RDONLY), output, output]
        if order["isWorker"]:
            fds.append(opened.enter_context(connect("frames")).fileno())
            fds.append(open_fd(f"{RUN}/tickets", os.O_RDONLY | os.O_NONBLOCK))
        return os.fork() or become(order, fds)


def become(order: dict[str, Any], fds: list[int]) -> NoReturn:
    try:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        # Moved out of the way first, so that placing one cannot close another.
        for target, fd in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(fds)) for fd in fds]):
            os.dup2(fd, target)
        if os.path.isdir(order["directory"]):
            os.chdir(order["directory"])
        os.execvpe(order["command"][0], order["command"], order["env"])
    except (OSError, ValueError) as error:
        os.write(2, f"cannot run {order['command'][0]}: {error}\n".encode())
    finally:
        os._exit(CANNOT_RUN)


def connect(name: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(f"{RUN}/{name}")
    except OSError:
        connection.close()
        raise
    return connection


def send(agent: socket.socket, message: dict[str, Any]) -> None:
    agent.sendall(json.dumps(message).encode() + b"\n")


def describe_image() -> dict[str, Any]:
    libc = "musl"
    with contextlib.suppress(OSError, ValueError):
        libc = "gnu" if os.confstr("CS_GNU_LIBC_VERSION") else libc
    return {
        "version": ".".join(map(str, sys.version_info[:3])),
        "executable": sys.executable,
        "variant": f"{sys.implementation.cache_tag}{sys.abiflags}-{libc}",
        "packages": [path for path in sys.path if "-packages" in path],
        "env": dict(os.environ),
    }


def memory_kills() -> int:
    for path in MEMORY_EVENTS:
        with contextlib.suppress(OSError), open(path) as events:
            return sum(int(line.split()[1]) for line in events if line.startswith("oom_kill "))
    return 0


def main() -> None:
    starter = Starter()
    while not starter.is_stopping and not os.path.exists(f"{RUN}/../ended"):
        try:
            with connect("orders") as agent:
                starter.attend(agent)
        except OSError:
            time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main()
