"""From saving a file under `hearth dev` to the new code's reply, against one start of a server."""

import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from bench import procfs
from bench.client import LOOPBACK, TIMEOUT_SECONDS, Reply, fresh_name
from bench.contenders import FUNCTIONS_FRAMEWORK, Baseline
from bench.errors import BenchError
from bench.install import WORK
from bench.measures.cold import start_milliseconds
from bench.plan import Plan
from bench.processes import running
from bench.results import Comparison, Ratio, Result
from bench.stats import Series

SAMPLES_PER_ROUND = 4
POLL_SECONDS = 0.002
WORD = "WORD"
PYTHON_CODE = f"def main():\n    return '{WORD}'\n"
NODE_CODE = f"module.exports = async () => ({{ status: 200, body: '{WORD}' }});\n"


@dataclass(frozen=True, eq=False)
class Project:
    title: str
    saved: str
    # With WORD for what it answers.
    code: str
    # With none, `saved` is given to hearth by itself.
    others: Mapping[str, str]


# The code imports one small dependency, so that the time is hearth's and not that of a library's import.
PROJECTS = (
    Project("Python file", "main.py", PYTHON_CODE, {}),
    Project("Node file", "index.js", NODE_CODE, {}),
    Project(
        "Python folder with requests",
        "main.py",
        f"import idna\n{PYTHON_CODE}",
        {"requirements.txt": "requests==2.32.3\n"},
    ),
    Project(
        "Node folder with Express",
        "index.js",
        f"require('ms');\n{NODE_CODE}",
        {"package.json": json.dumps({"dependencies": {"express": "5.3.0", "ms": "2.1.3"}})},
    ),
)


@dataclass(frozen=True, eq=False)
class Session:
    project: Project
    file: Path
    pid: int
    url: str

    def save_milliseconds(self) -> float:
        url, word = urlsplit(self.url), fresh_name()
        with closing(HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            start = time.perf_counter()
            self.file.write_text(self.project.code.replace(WORD, word))
            while time.perf_counter() < start + TIMEOUT_SECONDS:
                connection.request("GET", url.path)
                response = connection.getresponse()
                reply = Reply(response.status, response.read())
                if reply.status != 200 or reply.body == word.encode():
                    reply.expect(word)
                    return (time.perf_counter() - start) * 1000
                time.sleep(POLL_SECONDS)
        raise BenchError(f"a save of the {self.project.title} never served")

    def settle(self) -> None:
        procfs.wait_until(lambda: procfs.is_idle(self.pid), "hearth dev to be idle")


def measure(plan: Plan) -> list[Result]:
    series: defaultdict[Session | Baseline, Series] = defaultdict(Series)
    with ExitStack() as stack:
        sessions = [stack.enter_context(_session(plan, project)) for project in PROJECTS]
        contenders: list[Session | Baseline] = [FUNCTIONS_FRAMEWORK, *sessions]
        for contender in contenders:
            _milliseconds(contender)
        for round_number, contender in plan.interleave(contenders * SAMPLES_PER_ROUND):
            series[contender].add(round_number, _milliseconds(contender))
    comparison = Comparison(FUNCTIONS_FRAMEWORK.title, series[FUNCTIONS_FRAMEWORK], Ratio.FASTER, at_least=1)
    return [
        Result(f"Save to new reply, {it.project.title}", "ms", series[it], comparison, shows_p95=True)
        for it in sessions
    ]


def _milliseconds(contender: Session | Baseline) -> float:
    if isinstance(contender, Baseline):
        return start_milliseconds(contender)
    milliseconds = contender.save_milliseconds()
    # The pool's refill must not run into the next contender's turn.
    contender.settle()
    return milliseconds


@contextmanager
def _session(plan: Plan, project: Project) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
        folder, out, log = (Path(scratch, name) for name in ("project", "out", "log"))
        folder.mkdir()
        for name, text in {project.saved: project.code, **project.others}.items():
            (folder / name).write_text(text)
        path = folder if project.others else folder / project.saved
        command = [
            str(plan.binary),
            "dev",
            str(path),
            f"--isolation={plan.isolation}",
            f"--listen={LOOPBACK}:0",
        ]
        env = os.environ | {"HEARTH_DATA_DIR": f"{scratch}/data", "HEARTH_CACHE_DIR": str(WORK / "cache")}
        with (
            out.open("w") as stdout,
            log.open("w") as stderr,
            running(command, stdout=stdout, stderr=stderr, env=env) as process,
        ):
            session = Session(project, folder / project.saved, process.pid, _await_url(process, out, log))
            session.settle()
            yield session


def _await_url(process: subprocess.Popen[str], out: Path, log: Path) -> str:
    def has_failed() -> bool:
        return process.poll() is not None or "error: " in log.read_text()

    procfs.wait_until(lambda: "\n" in out.read_text() or has_failed(), "hearth dev to serve", patience=600)
    if has_failed():
        raise BenchError(f"hearth dev did not serve:\n{log.read_text()}")
    return out.read_text().splitlines()[0]
