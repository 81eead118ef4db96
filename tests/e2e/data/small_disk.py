"""A file system in memory, in a mount namespace of its own, that a test can fill."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from harness import Server


class SmallDisk(contextlib.AbstractContextManager):
    """Only commands behind `prefix` see it at `place`. The test sees it at `path`."""

    def __init__(self, place: Path, mebibytes: int):
        as_root = os.geteuid() == 0
        script = 'mount -t tmpfs -o "size=$1m" small "$0" && echo mounted && exec cat'
        own = ["unshare", "--mount", *([] if as_root else ["--map-root-user"])]
        self.holder = subprocess.Popen(
            [*own, "sh", "-c", script, place, str(mebibytes)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline() == b"mounted\n"
        user = [] if as_root else ["--user", "--preserve-credentials"]
        self.prefix = ["nsenter", f"--target={self.holder.pid}", "--mount", *user]
        self.place, self.path = place, Path(f"/proc/{self.holder.pid}/root{place}")

    def __exit__(self, *_: object) -> None:
        self.holder.communicate()

    def hold_data_of(self, server: Server) -> Server:
        server.prefix = server.client_prefix = self.prefix
        server.env["HEARTH_DATA_DIR"] = str(self.place / "data")
        server.data_dir = self.path / "data"
        return server

    def free(self) -> int:
        room = os.statvfs(self.path)
        return room.f_bavail * room.f_frsize

    def fill(self, but: int = 0) -> None:
        """As another program would, to the last block."""
        with open(self.path / "filler", "ab", buffering=0) as filler:
            while (more := self.free() - but) > 0:
                try:
                    filler.write(bytes(min(more, 1 << 22)))
                except OSError as error:
                    assert error.errno == errno.ENOSPC

    def make_room(self) -> None:
        (self.path / "filler").unlink()
