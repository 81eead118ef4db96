"""Starts Python workers for a test, and stops them after it."""

import contextlib
import itertools
import sys
import textwrap
from pathlib import Path

from workers.frames import Frame, Kind, Worker

MAIN = Path(__file__).parents[2] / "crates/runtimes/workers/python/main.py"


class PythonWorkers(contextlib.ExitStack):
    options: tuple[str, ...] = ()

    def __init__(self, libraries: Path, folder: Path):
        super().__init__()
        self._libraries = libraries
        self._folder = folder
        self._numbers = itertools.count()

    def start(self, warm: bool = False) -> Worker:
        command = [sys.executable, "-S", MAIN, self._libraries, *self.options, *(["--warm"] if warm else [])]
        return self.enter_context(Worker(command, self._folder / f"log-{next(self._numbers)}"))

    def write(self, files: dict[str, str]) -> Path:
        """Returns the folder that holds `files`."""
        for name, source in files.items():
            path = self._folder / "code" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(source).lstrip("\n"))
        return self._folder / "code"

    def run(self, source: str, env: dict[str, str] | None = None, warm: bool = False) -> Worker:
        """Returns a worker that has loaded `source` as main.py."""
        worker = self.start(warm)
        outcome = worker.load(self.write({"main.py": source}), env=env)
        assert outcome.kind == Kind.LOADED, outcome.text
        return worker


class KubelessWorkers(PythonWorkers):
    options = ("--kubeless",)

    def load(self, files: dict[str, str], handler: str, env=None, warm=False) -> tuple[Worker, Frame]:
        worker = self.start(warm)
        return worker, worker.load(self.write(files), handler, env, convention="kubeless")

    def run(self, source: str, env: dict[str, str] | None = None, warm: bool = False) -> Worker:
        worker, outcome = self.load({"main.py": source}, "main.main", env, warm)
        assert outcome.kind == Kind.LOADED, outcome.text
        return worker
