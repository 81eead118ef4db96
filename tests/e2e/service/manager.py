"""Plays systemd's part: holds the sockets, and hears the server's notifications."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

from harness import Server
from harness.waiting import PATIENCE

# Puts the sockets at 3 and up, and becomes the server.
ACTIVATE = """
import fcntl, os, sys
given = [int(it) for it in sys.argv[1].split()]
copies = [fcntl.fcntl(it, fcntl.F_DUPFD_CLOEXEC, 100) for it in given]
for it in given:
    os.close(it)
for place, it in enumerate(copies, 3):
    os.dup2(it, place)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(given)))
os.execvp(sys.argv[2], sys.argv[2:])
"""


class Service(Server, contextlib.AbstractContextManager):
    """Gets no flags but `args`, so those or its sockets must keep it off the default ports."""

    def __init__(self, binary: Path, folder: Path, names: list[str], *args: str | Path, **options):
        super().__init__(binary, folder, args, **options)
        self.sockets = {name: socket.create_server(("127.0.0.1", 0), backlog=4096) for name in names}
        self.notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notifications.bind(str(folder / "notify"))
        self.notifications.settimeout(PATIENCE)
        (folder / "notify").chmod(0o666)
        self.runtime_dir = folder / "run/hearth"
        self.runtime_dir.mkdir(parents=True)

    def __exit__(self, *_: object) -> None:
        self.stop()
        for it in (*self.sockets.values(), self.notifications):
            it.close()

    def address(self, name: str) -> str:
        return "{}:{}".format(*self.sockets[name].getsockname())

    def launch(self) -> None:
        passed = [it.fileno() for it in self.sockets.values()]
        activate = [sys.executable, "-c", ACTIVATE, " ".join(map(str, passed))]
        env = self.env | {
            "LISTEN_FDNAMES": ":".join(self.sockets),
            "NOTIFY_SOCKET": self.notifications.getsockname(),
            "RUNTIME_DIRECTORY": str(self.runtime_dir),
        }
        with (self.folder / "stderr").open("ab") as said:
            self.process = subprocess.Popen(
                [*activate, *self.prefix, self.binary, "up", *self.args],
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                env=env,
                cwd="/",
                pass_fds=passed,
            )

    def hear(self, state: str) -> list[str]:
        """Waits for the next notification that has this line, and returns all its lines."""
        while state not in (lines := self.notifications.recv(4096).decode().split()):
            pass
        return lines
