"""The node of the cluster that scripts/test-cluster runs, and in whose network the tests are."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import processes
from harness.paths import REPOSITORY

# Where pods reach a server of the tests.
ADDRESS = "10.244.0.1"
LIBRARIES = REPOSITORY / "target/test-images/libraries"
SHIM = REPOSITORY / "target/test-images/hearth-shim"


def script(name: str, *args: str | Path) -> None:
    result = subprocess.run([REPOSITORY / "scripts" / name, *args], capture_output=True, text=True)
    assert result.returncode == 0, f"{name} {args} exited {result.returncode}:\n{result.stderr}"


def load(archive: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(archive)
        script("test-cluster", "load", file.name)


def load_hearth(binary: Path, reference: str) -> str:
    with tempfile.NamedTemporaryFile() as file:
        script("image", "--binary", binary, "--shim", SHIM, "--libraries", LIBRARIES, reference, file.name)
        script("test-cluster", "load", file.name)
    return reference


def all_processes() -> list[processes.Process]:
    """The cluster's daemons and containers, and nothing else on this machine."""
    init, _ = (Path(os.environ["TEST_CLUSTER_DIR"]) / "init.pid").read_text().split()
    return processes.descendants(int(init))
