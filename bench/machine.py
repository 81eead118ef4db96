"""The hardware and the versions that a run's figures belong to."""

import json
import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from bench import procfs
from bench.install import BASELINES, VENV, debian_program
from bench.languages import NODE, PYTHON
from bench.processes import output_of

PYTHON_PACKAGES = ("Flask", "Werkzeug", "bjoern", "functions-framework", "gunicorn")


def hardware() -> dict[str, object]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_mib": round(procfs.mib_in("/proc/meminfo", "MemTotal")),
        "kernel": platform.release(),
        "load_average_at_start": round(os.getloadavg()[0], 2),
    }


def versions(binary: Path) -> dict[str, str]:
    installed = distributions(path=[str(folder) for folder in VENV.glob("lib/*/site-packages")])
    express = json.loads((BASELINES / "node_modules" / "express" / "package.json").read_text())
    return {
        "hearth": output_of([binary, "--version"]).split()[-1],
        "Python": output_of([PYTHON.interpreter, "--version"]).split()[-1],
        "Node": output_of([NODE.interpreter, "--version"]).removeprefix("v"),
        **dict(sorted((it.name, it.version) for it in installed if it.name in PYTHON_PACKAGES)),
        "Express": express["version"],
        "Go": output_of(["go", "env", "GOVERSION"]).removeprefix("go"),
        "runc": output_of([debian_program("runc"), "--version"]).split()[2],
        "nginx": output_of(["sh", "-c", '"$0" -v 2>&1', debian_program("nginx")]).split("/")[1],
        # wrk exits 1 after printing its version.
        "wrk": output_of(["wrk", "--version"], check=False).split()[1],
    }
