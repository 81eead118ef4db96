"""Runs servers as root or as an ordinary user, each beside canaries that no function may read."""

import contextlib
import grp
import itertools
import os
import pwd
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pytest
from e2e.sandbox.probes import canary
from harness import Server
from harness.server import Words

SYSTEM_PATH = "/usr/bin:/bin"
FIRST_SPARE_ID = 54000
CANARY_VARIABLE = "OPERATOR_CANARY"


def require_root(purpose: str) -> None:
    if os.geteuid() != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"only root can {purpose}")


def unused_id() -> int:
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    return next(number for number in itertools.count(FIRST_SPARE_ID) if number not in taken)


class CanaryServer(Server):
    """Its canaries are open to all users, so that nothing but the sandbox hides them."""

    def plant_canaries(self) -> None:
        self.canary = self.env[CANARY_VARIABLE] = canary()
        self.home = self.folder / "home"
        self.env["HOME"] = str(self.home)
        self.canary_files = [self.data_dir / "canary", self.home / "canary"]
        for path in self.canary_files:
            path.parent.mkdir()
            path.write_text(self.canary)
            path.chmod(0o666)
            path.parent.chmod(0o777)

    def warnings(self) -> str:
        return "\n".join(line for line in self.stderr().splitlines() if line.startswith("warning"))


@dataclass
class User:
    uid: int
    binary: Path
    # Holds the folders of this user's servers.
    folder: Path
    env: Mapping[str, str]

    @classmethod
    def of_the_suite(cls, binary: Path, folder: Path) -> "User":
        return cls(os.geteuid(), binary, folder, {})

    @classmethod
    def without_account(cls, binary: Path, folder: Path, warm_cache: Path) -> "User":
        """Gets copies of the binary and the libraries, as the originals may be in root's home."""
        cache = folder / "cache"
        for libraries in (*warm_cache.glob("python-*-libraries-*"), *warm_cache.glob("node-*-libraries-*")):
            if libraries.is_dir() and libraries.suffix != ".partial":
                shutil.copytree(libraries, cache / libraries.name, symlinks=True)
        env = {"PATH": SYSTEM_PATH, "HEARTH_CACHE_DIR": str(cache)}
        user = cls(unused_id(), Path(shutil.copy(binary, folder)), folder, env)
        user.take(cache)
        return user

    def take(self, folder: Path) -> None:
        if self.uid != os.geteuid():
            for path in [folder, *folder.rglob("*")]:
                os.lchown(path, self.uid, self.uid)

    def switch(self) -> list[str]:
        if self.uid == os.geteuid():
            return []
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]

    @contextlib.contextmanager
    def prepare(self, *args: str, within: Words = (), through: Words = ()) -> Iterator[CanaryServer]:
        """A server that is yet to start. `within` runs before the change of user, and `through` after."""
        folder = Path(tempfile.mkdtemp(prefix="server-", dir=self.folder))
        folder.chmod(0o755)
        server = CanaryServer(self.binary, folder, args, self.env, prefix=[*within, *self.switch(), *through])
        server.plant_canaries()
        self.take(folder)
        try:
            yield server
        finally:
            server.stop()

    @contextlib.contextmanager
    def serve(self, *args: str, within: Words = (), through: Words = ()) -> Iterator[CanaryServer]:
        with self.prepare(*args, within=within, through=through) as server:
            yield server.start()
