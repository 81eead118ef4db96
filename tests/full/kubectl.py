"""The real kubectl, pointed at one hearth server."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness import PATIENCE, Server


class Kubectl:
    def __init__(self, binary: str, server: Server, *flags: str):
        self.binary, self.server, self.flags = binary, server, flags
        # A home of its own keeps the user's preferences out, and holds the discovery cache.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(server.folder / "kubectl-home"),
            "KUBECONFIG": str(server.data_dir / "kubeconfig"),
        }

    def within(self, namespace: str) -> "Kubectl":
        return Kubectl(self.binary, self.server, f"--namespace={namespace}")

    def command(self, *args: str | Path) -> list[str | Path]:
        """For `subprocess.Popen`, with `env=self.env`."""
        return [self.binary, *self.flags, *args]

    def __call__(
        self, *args: str | Path, check: bool = True, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess:
        """With `check`, it must succeed."""
        result = subprocess.run(
            self.command(*args),
            input=stdin,
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        assert not check or result.returncode == 0, f"{args} exited {result.returncode}:\n{result.stderr}"
        return result

    def get(self, *args: str) -> dict:
        return json.loads(self("get", *args, "--output=json").stdout)
