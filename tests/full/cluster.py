"""A real kube-apiserver and controller manager, from scripts/test-cluster."""

import contextlib
import http.client
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import PATIENCE, REPOSITORY, wait_until

SCRIPT = REPOSITORY / "scripts/test-cluster"
# Longer than the script's own waits together, so that it is the one to give up and say why.
SCRIPT_TIMEOUT = 600


class Cluster:
    """It has a network of its own, so tests reach it through `kubectl proxy` on a Unix socket."""

    def __init__(self, folder: Path):
        self.socket_path = folder / "api"
        self.env = {**os.environ, "TEST_CLUSTER_DIR": str(folder / "state")}

    @contextlib.contextmanager
    def running(self) -> Iterator["Cluster"]:
        with contextlib.ExitStack() as stops:
            stops.callback(self.run, "down")
            self.run("up", "--api-only")
            command = [SCRIPT, "exec", "kubectl", "proxy", f"--unix-socket={self.socket_path}"]
            proxy = stops.enter_context(subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL))
            stops.callback(proxy.kill)
            wait_until(lambda: self.socket_path.exists() or proxy.poll() is not None)
            assert proxy.poll() is None, "kubectl proxy has ended"
            yield self

    def run(self, *args: str, stdin: str = "") -> str:
        result = subprocess.run(
            [SCRIPT, *args], input=stdin, env=self.env, capture_output=True, text=True, timeout=SCRIPT_TIMEOUT
        )
        assert result.returncode == 0, f"test-cluster {args} exited {result.returncode}:\n{result.stderr}"
        return result.stdout

    def connect(self) -> http.client.HTTPConnection:
        return UnixConnection(self.socket_path)


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: Path):
        super().__init__("localhost")
        self.socket_path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.socket_path))
