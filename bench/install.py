"""Builds hearth, and installs the baselines and the tools that they need."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.errors import BenchError
from bench.languages import NODE, PYTHON
from bench.processes import output_of, run_aloud

REPOSITORY = Path(__file__).resolve().parent.parent
SOURCES = Path(__file__).with_name("baselines")
WORK = REPOSITORY / "target" / "bench"
BASELINES = WORK / "baselines"
VENV = WORK / "venv"

PACKAGE_OF_PROGRAM = {"wrk": "wrk", "cc": "build-essential", "node": "nodejs", "npm": "npm"}
LIBEV_HEADERS = ("/usr/include/ev.h", "/usr/include/libev/ev.h", "/usr/local/include/ev.h")
PACKAGE_OF_PYTHON_CHECK = {
    "import ensurepip": "python3-venv",
    "import sysconfig; open(sysconfig.get_path('include') + '/Python.h')": "python3-dev",
}


def build_hearth() -> Path:
    if not shutil.which("cargo"):
        raise BenchError("cargo is missing; install Rust, or pass --binary")
    manifest = f"--manifest-path={REPOSITORY / 'Cargo.toml'}"
    run_aloud(["cargo", "build", "--release", "--locked", "--bin=hearth"], cwd=REPOSITORY)
    metadata = json.loads(output_of(["cargo", "metadata", "--format-version=1", "--no-deps", manifest]))
    return Path(metadata["target_directory"], "release", "hearth")


def install_system_packages() -> None:
    if not shutil.which("go"):
        raise BenchError("go is missing; install Go 1.24 or later")
    missing = _missing_system_packages()
    if not missing:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        names = " ".join(missing)
        raise BenchError(f"system packages are missing; on Debian or Ubuntu: sudo apt-get install {names}")
    run_aloud(["apt-get", "update"])
    run_aloud(["apt-get", "install", "--yes", "--no-install-recommends", *missing])


def _missing_system_packages() -> list[str]:
    missing = [package for program, package in PACKAGE_OF_PROGRAM.items() if not shutil.which(program)]
    if not any(map(os.path.exists, LIBEV_HEADERS)):
        missing.append("libev-dev")
    for check, package in PACKAGE_OF_PYTHON_CHECK.items():
        if not output_of([PYTHON.interpreter, "-c", f"{check}; print('present')"], check=False):
            missing.append(package)
    return missing


def debian_program(name: str) -> Path:
    """One that is installed, or else Debian's, unpacked beside the baselines so that no service starts."""
    unpacked = WORK / "debian" / name / "usr/sbin" / name
    if installed := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
        return Path(installed)
    if not unpacked.exists():
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise BenchError(f"{name} is missing; on Debian or Ubuntu: sudo apt-get install {name}")
        unpack = 'source scripts/common.sh && unpack_debian_package "$@"'
        run_aloud(["bash", "-ec", unpack, "bash", name, WORK / "debian"], cwd=REPOSITORY)
    return unpacked


def install_brokers(*names: str) -> Path:
    """Returns the tests' Python, which has the clients."""
    run_aloud([REPOSITORY / "scripts/install-brokers", *names])
    venv = "source scripts/common.sh && make_venv target/venv/test tests/requirements.txt"
    run_aloud(["bash", "-ec", venv], cwd=REPOSITORY)
    return REPOSITORY / "target/venv/test/bin/python"


def install_baselines() -> None:
    shutil.copytree(SOURCES, BASELINES, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
    requirements = BASELINES / "requirements.txt"
    with _stamped(VENV, PYTHON.interpreter, requirements) as is_current:
        if not is_current:
            run_aloud([PYTHON.interpreter, "-m", "venv", "--clear", VENV])
            pip = [str(VENV / "bin" / "pip"), "--disable-pip-version-check", "--quiet"]
            run_aloud([*pip, "install", "--requirement", requirements])
    with _stamped(
        BASELINES / "node_modules", NODE.interpreter, BASELINES / "package-lock.json"
    ) as is_current:
        if not is_current:
            run_aloud(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=BASELINES)


@contextmanager
def _stamped(folder: Path, interpreter: Path, pins: Path) -> Iterator[bool]:
    """Tells whether a folder was completely installed from these inputs, and records it afterwards."""
    stamp = folder / ".installed"
    inputs = f"{interpreter} {hashlib.sha256(pins.read_bytes()).hexdigest()}"
    yield stamp.exists() and stamp.read_text() == inputs
    stamp.write_text(inputs)
