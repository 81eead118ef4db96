"""What runc needs to run `true` in a container with its default settings."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL

from bench.client import Span, fresh_name
from bench.errors import BenchError
from bench.install import debian_program
from bench.processes import output_of, running

TRUE = "/bin/true"


@dataclass(frozen=True)
class Runc:
    program: Path
    bundle: Path

    def run(self) -> Span:
        command = [str(self.program), f"--root={self.bundle / 'state'}", "run", f"bench-{fresh_name()}"]
        start = time.perf_counter()
        with running(command, stdout=DEVNULL, stderr=2, cwd=self.bundle) as process:
            status, end = process.wait(), time.perf_counter()
        if status:
            raise BenchError(f"runc exited with {status}")
        return Span(start, end)


@contextmanager
def prepare_runc() -> Iterator[Runc]:
    program = debian_program("runc")
    with tempfile.TemporaryDirectory(prefix="hearth-bench-runc-") as folder:
        for path in [TRUE, *re.findall(r"/\S+", output_of(["ldd", TRUE]))]:
            copy = Path(folder, "rootfs", path.lstrip("/"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        output_of([program, "spec", f"--bundle={folder}", *(["--rootless"] if os.geteuid() else [])])
        config = json.loads(Path(folder, "config.json").read_text())
        config["process"].update(args=[TRUE], terminal=False)
        Path(folder, "config.json").write_text(json.dumps(config))
        yield Runc(program, Path(folder))
