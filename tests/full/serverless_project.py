"""A service's folder, in which the real `serverless` runs against one hearth."""

import json
import os
import subprocess
from pathlib import Path

from harness import PATIENCE
from harness.kubeless import Home
from harness.paths import Files, write_files


class Project:
    def __init__(self, node_modules: Path, home: Home, folder: Path):
        self.program, self.home = node_modules / ".bin/serverless", home
        self.plugin, self.folder = node_modules / "serverless-kubeless", folder / "service"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(home.server.data_dir / "kubeconfig"),
            "SLS_TELEMETRY_DISABLED": "1",
            "SLS_TRACKING_DISABLED": "1",
            "SLS_NOTIFICATIONS_MODE": "off",
        }

    def write(self, files: Files, **functions: dict) -> None:
        service = {
            "service": "shop",
            "provider": {"name": "kubeless", "runtime": "nodejs14", "namespace": self.home.name},
            "plugins": [os.path.join(".", os.path.relpath(self.plugin, self.folder))],
            "functions": functions,
        }
        write_files(self.folder, {**files, "serverless.yml": json.dumps(service)})

    def run(self, *args: str, status: int = 0) -> str:
        """Returns all that it has printed."""
        result = subprocess.run(
            [self.program, *args],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # The first use of a language installs its libraries.
            timeout=4 * PATIENCE,
        )
        assert result.returncode == status, f"{args} exited {result.returncode}:\n{result.stdout}"
        return result.stdout
