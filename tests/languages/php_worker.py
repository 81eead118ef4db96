"""Starts PHP's worker on some code, with no server."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.catalogue import CATALOGUE
from harness.paths import Files, write_files
from workers.frames import Frame, Kind, Worker

SOURCE = CATALOGUE["php"]["folder"]


class Php:
    def __init__(self, libraries: Path, folder: Path, stack: contextlib.ExitStack):
        self._libraries, self._folder, self._stack = libraries, folder, stack

    def load(self, code: str | Files, entrypoint: str, worker: str = "php", warm: bool = True) -> Frame:
        """`code` is a lone file's text, or the files of a folder. The process is then `self.worker`."""
        entry, path = CATALOGUE[worker], self._folder / "deployarchive"
        path.write_text(code) if isinstance(code, str) else write_files(path, code)
        places = {"toolchain": shutil.which("php"), "worker": SOURCE, "libraries": self._libraries}
        command = [word.format(**places) for word in entry["command"]] + ["--warm"] * warm
        env = {"PATH": os.environ["PATH"], "TMPDIR": str(self._folder)}
        self.worker = self._stack.enter_context(Worker(command, self._folder / "log", env))
        variables = {"MOTTO": "a=b", "FUNC_TIMEOUT": "7", "FUNC_RUNTIME": "php7.4", "FUNC_MEMORY_LIMIT": "0"}
        return self.worker.load(path, entrypoint, variables, entry["convention"])

    def serve(self, code: str | Files, entrypoint: str = "", **details) -> Worker:
        loaded = self.load(code, entrypoint, **details)
        assert loaded.kind == Kind.LOADED, loaded.text
        return self.worker

    def refusal(self, code: str | Files, entrypoint: str = "", **details) -> str:
        """The first line of the error."""
        failed = self.load(code, entrypoint, **details)
        assert failed.kind == Kind.FAILED
        return failed.text.splitlines()[0]


@pytest.fixture(scope="session")
def php_libraries(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("php-libraries")
    subprocess.run(["php", SOURCE / "install.php"], cwd=folder, check=True)
    return folder


@pytest.fixture
def php(php_libraries, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Php(php_libraries, tmp_path, stack)
