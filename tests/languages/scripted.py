"""Drives Ruby's and Perl's workers and builds directly, with the libraries that are installed."""

import contextlib
import itertools
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from harness.catalogue import CATALOGUE
from harness.paths import write_files
from workers.frames import Frame, Kind, Worker


class Scripted(contextlib.ExitStack):
    def __init__(self, name: str, folder: Path):
        super().__init__()
        self._entry, self._folder = CATALOGUE[name], folder
        self._numbers = itertools.count()
        self.cache = folder / "cache"
        self.libraries = folder / "libraries"

    def _new_path(self, kind: str) -> Path:
        return self._folder / f"{kind}-{next(self._numbers)}"

    def _expand(self, text: str) -> str:
        toolchain = shutil.which(self._entry["toolchain"]["executables"][-1])
        places = {"worker": self._entry["folder"], "libraries": self.libraries, "cache": self.cache}
        return text.format(toolchain=toolchain, **places)

    def _variables(self, table: dict[str, str]) -> dict[str, str]:
        return {"PATH": os.environ["PATH"]} | {name: self._expand(value) for name, value in table.items()}

    def write(self, files: dict[str, str]) -> Path:
        dedented = {name: textwrap.dedent(source).lstrip("\n") for name, source in files.items()}
        return write_files(self._new_path("code"), dedented)

    def start(self, warm: bool = True, **env: str) -> Worker:
        command = [*map(self._expand, self._entry["command"]), *(["--warm"] if warm else [])]
        variables = self._variables(self._entry.get("env", {})) | env
        return self.enter_context(Worker(command, self._new_path("log"), variables))

    def load(self, worker: Worker, code: Path, entrypoint: str = "", **env: str) -> Frame:
        return worker.load(code, entrypoint, env, self._entry["convention"])

    def run(self, code: Path, entrypoint: str = "", warm: bool = True, **env: str) -> Worker:
        worker = self.start(warm)
        outcome = self.load(worker, code, entrypoint, **env)
        assert outcome.kind == Kind.LOADED, outcome.text
        return worker

    def refusal(self, files: dict[str, str], entrypoint: str = "") -> str:
        """The first line of why that code does not load."""
        outcome = self.load(self.start(warm=False), self.write(files), entrypoint)
        assert outcome.kind == Kind.FAILED
        return outcome.text.partition("\n")[0]

    def install(self) -> None:
        self.libraries.mkdir()
        for name in self._entry["installer"]["manifests"]:
            shutil.copy(self._entry["folder"] / name, self.libraries)
        subprocess.run(
            map(self._expand, self._entry["installer"]["commands"][0]), cwd=self.libraries, check=True
        )

    def build(self, source: Path, **env: str) -> tuple[Path | None, str]:
        """Returns the result, if there is one, and the log. The source is gone afterwards."""
        builder, result, home = self._entry["builder"], self._new_path("built"), self._new_path("home")
        home.mkdir()
        places = {
            "SRC_PKG": source,
            "DEPLOY_PKG": result,
            "CACHE_DIR": self.cache,
            "HOME": home,
            "TMPDIR": home,
        }
        ended = subprocess.run(
            ["/bin/sh", self._entry["folder"] / builder["script"]],
            env=self._variables(builder["env"]) | places | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        shutil.rmtree(source) if source.is_dir() else source.unlink()
        return (None if ended.returncode else result), ended.stdout


def post(worker: Worker, path: str, content_type: str, body: bytes) -> Frame:
    headers = [("content-type", content_type), ("content-length", str(len(body)))]
    return worker.call(path, method="POST", headers=headers, body=body)


def read_stream(worker: Worker, first: Frame) -> list[bytes]:
    """The pieces of a body that starts with that frame, and needs no more credit."""
    frames = [first]
    while frames[-1].more:
        frames.append(worker.receive())
    assert Kind.FAILED not in [it.kind for it in frames], frames[-1].text
    return [it.body for it in frames if it.body]


def cancel_stream(worker: Worker, first: Frame) -> Frame:
    """Returns the request's last frame."""
    worker.send(Frame(Kind.CANCEL, first.id))
    while (frame := worker.receive()).more:
        pass
    return frame
