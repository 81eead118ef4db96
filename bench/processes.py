"""Starts processes so that none outlives the run."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from bench.errors import BenchError

Command = Sequence[str | Path]

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 10


def unwind_on_signals() -> None:
    """Turns the first stop signal into SystemExit, and ignores later ones so that clean-up finishes."""

    def unwind(number: int, _frame: object) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in STOP_SIGNALS:
        signal.signal(each, unwind)


@contextmanager
def running(
    command: Command,
    *,
    stdout: IO[str] | int,
    stderr: IO[str] | int,
    stdin: int = subprocess.DEVNULL,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stop_with: signal.Signals = signal.SIGTERM,
) -> Iterator[subprocess.Popen[str]]:
    """Runs a command in a process group of its own, and ends that group on leaving."""
    with subprocess.Popen(
        command,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd=cwd,
        env=env,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            try:
                _signal_group(process, stop_with)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_SECONDS)
            finally:
                _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[str], number: signal.Signals) -> None:
    # Once the leader has been reaped, its id may be someone else's.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)


def output_of(command: Command, *, timeout: float = 600, check: bool = True) -> str:
    """What a command writes to stdout. Its stderr is shown only if it fails."""
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise BenchError(f"`{_spelled(command)}` did not end within {timeout} s") from None
    if check and process.returncode:
        raise BenchError(f"`{_spelled(command)}` failed:\n{stdout}{stderr}")
    return stdout.strip()


def run_aloud(command: Command, *, cwd: Path | None = None) -> None:
    """Runs a long step with all its output on stderr."""
    say(f"$ {_spelled(command)}")
    with running(command, stdout=sys.stderr, stderr=sys.stderr, cwd=cwd) as process:
        if process.wait():
            raise BenchError(f"`{_spelled(command)}` failed")


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def _spelled(command: Command) -> str:
    return shlex.join(map(str, command))
