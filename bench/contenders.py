"""The servers that hearth is compared with, each as it would run in production."""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar

from bench import image
from bench.client import LOOPBACK, Endpoint, Span, greet
from bench.errors import BenchError
from bench.install import BASELINES, VENV, WORK, debian_program
from bench.languages import NODE, PYTHON, Language
from bench.processes import Command, running

# Polling without a pause would take a core from the server that is starting.
POLL_SECONDS = 0.0005
START_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Serving:
    pid: int
    endpoint: Endpoint
    # From before the process was spawned to its first correct reply.
    start_up: Span


@dataclass(frozen=True)
class Baseline:
    title: str
    language: Language
    arguments: tuple[str, ...]

    @contextmanager
    def serve(self) -> Iterator[Serving]:
        interpreter = VENV / "bin" / "python" if self.language is PYTHON else self.language.interpreter
        with _reserved_port() as port, _serving(self.title, [interpreter, *self.arguments], port) as serving:
            yield serving


@dataclass(frozen=True)
class Program:
    """A server that is built already. It gets its port as a variable, and in place of `PORT`."""

    PORT: ClassVar[str] = "{port}"

    title: str
    command: tuple[str | Path, ...]
    folder: Path

    def start_milliseconds(self) -> float:
        # Some log their start, which is of interest only if it fails.
        with _reserved_port() as port, tempfile.TemporaryFile("w+") as log:
            command = [str(word).replace(self.PORT, str(port)) for word in self.command]
            try:
                with _serving(self.title, command, port, self.folder, log) as serving:
                    return serving.start_up.milliseconds
            except BenchError as error:
                log.seek(0)
                raise BenchError(f"{error}\n{log.read()}") from error


@contextmanager
def serve_hello() -> Iterator[Serving]:
    """The program in the benchmark's image, with no container around it."""
    with _reserved_port() as port, _serving("hello", [image.PROGRAM], port) as serving:
        yield serving


@contextmanager
def serve_behind_nginx(server: Endpoint) -> Iterator[Serving]:
    with _reserved_port() as port, tempfile.TemporaryDirectory(prefix="hearth-bench-nginx-") as folder:
        config = (BASELINES / "nginx.conf").read_text()
        config = config.replace("SERVER_PORT", str(server.port)).replace("OWN_PORT", str(port))
        Path(folder, "nginx.conf").write_text(config)
        command: Command = [debian_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with _serving("nginx", command, port) as serving:
            yield serving


@contextmanager
def _serving(
    title: str, command: Command, port: int, folder: Path = BASELINES, log: IO[str] | None = None
) -> Iterator[Serving]:
    # Nothing is inherited, so no setting of the user's shell can slow a baseline.
    env = {"PORT": str(port), "HOME": str(WORK), "LANG": "C.UTF-8", "NODE_ENV": "production"}
    spawned = time.perf_counter()
    with running(
        command,
        stdout=subprocess.DEVNULL,
        stderr=log or sys.stderr,
        cwd=folder,
        env=env,
        stop_with=signal.SIGKILL,
    ) as process:
        endpoint = Endpoint(port)
        yield Serving(process.pid, endpoint, Span(spawned, _first_reply(title, process, endpoint).end))


def _first_reply(title: str, process: subprocess.Popen[str], endpoint: Endpoint) -> Span:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return greet(endpoint)
        except ConnectionRefusedError:
            time.sleep(POLL_SECONDS)
    raise BenchError(f"{title} did not start")


@contextmanager
def _reserved_port() -> Iterator[int]:
    """A port that the kernel gives to nobody else, but on which a server that asks for it can listen."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


FUNCTIONS_FRAMEWORK = Baseline(
    "functions-framework",
    PYTHON,
    (
        str(VENV / "bin" / "functions-framework"),
        "--source=framework_function.py",
        "--target=hello",
        f"--host={LOOPBACK}",
    ),
)
FLASK_ON_BJOERN = Baseline("Flask on bjoern", PYTHON, ("flask_on_bjoern.py",))
EXPRESS = Baseline("Express", NODE, ("express-server.js",))
BARE_NODE = Baseline("bare node", NODE, ("bare-node.js",))
