"""Starts a subject's worker as its catalogue entry says, with no server and no sandbox."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.catalogue import CATALOGUE, installed_libraries
from harness.paths import unzip
from languages.deployed import Deployed
from workers.frames import Frame, Worker


class Launcher:
    """Takes the libraries that the server has installed, and the code that it has built."""

    def __init__(self, deployed: Deployed, folder: Path):
        self.subject, self.entry = deployed.subject, CATALOGUE[deployed.subject.worker]
        self.code = folder / "code"
        built = deployed.hearth.download(deployed.built_digest())
        if self.subject.environment.get("keeparchive"):
            self.code.write_bytes(built)
        else:
            unzip(built, self.code)

        source = shutil.copytree(self.entry["folder"], folder / "worker")
        self._places = {"{shim}": deployed.hearth.binary, "{worker}": source, "{libraries}": folder}
        version = self._find_toolchain() if self.entry.get("toolchain") else "*"
        if self.entry.get("installer"):
            self._places["{libraries}"] = installed_libraries(self.subject.worker, version)
        if command := self.entry.get("precompile"):
            subprocess.run(list(map(self._expand, command)), cwd=source, check=True)

    def _find_toolchain(self) -> str:
        """Returns its version."""
        toolchain = self.entry["toolchain"]
        self._places["{toolchain}"] = next(filter(None, map(shutil.which, toolchain["executables"])))
        said = subprocess.check_output(list(map(self._expand, toolchain["probe"])), text=True)
        version, self._places["{toolchain}"], *_ = said.splitlines()
        return version

    def _expand(self, text: str) -> str:
        for name, path in self._places.items():
            text = text.replace(name, str(path))
        return text

    def start(self, home: Path, *options: str) -> Worker:
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}
        env |= {name: self._expand(value) for name, value in self.entry.get("env", {}).items()}
        return Worker([*map(self._expand, self.entry["command"]), *options], home / "log", env, home)

    def load(self, worker: Worker, convention: str = "") -> Frame:
        env = dict(self.subject.variables)
        if self.entry["convention"] == "kubeless":
            module, _, function = self.subject.entrypoint.rpartition(".")
            env |= {
                "MOD_NAME": module,
                "FUNC_HANDLER": function,
                "FUNC_PORT": "8080",
                "FUNC_TIMEOUT": "180",
                "FUNC_RUNTIME": self.subject.runtime,
                "FUNC_MEMORY_LIMIT": "0",
                "KUBELESS_INSTALL_VOLUME": str(self.code),
            }
        return worker.load(self.code, self.subject.entrypoint, env, convention or self.entry["convention"])
