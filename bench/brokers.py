"""A real message broker on loopback. The tests' harness runs it, with the clients that the tests pin."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench.errors import BenchError
from bench.install import REPOSITORY, install_brokers
from bench.processes import running


class Broker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def fill(self, topic: str, partitions: int, count: int, headers: dict[str, str]) -> None:
        """Makes a topic with so many messages of 100 bytes."""
        held = self._call("fill", topic, partitions, count, headers)
        if held != count:
            raise BenchError(f"the topic {topic} holds {held} messages, and not {count}")

    def trigger_spec(self, topic: str, reader: str) -> dict[str, Any]:
        """A new `reader` starts at the topic's first message."""
        return dict(self._call("trigger_spec", topic, reader))

    def _call(self, *words: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(words), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise BenchError(f"the broker ended during {words[0]}")
        return json.loads(line)


@contextmanager
def start_broker(sort: str) -> Iterator[Broker]:
    """`sort` is kafka or jetstream."""
    python = install_brokers("kafka" if sort == "kafka" else "nats")
    with (
        tempfile.TemporaryDirectory(prefix="hearth-bench-") as folder,
        running(
            [python, "-m", "harness.brokers", sort, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=sys.stderr,
            env={**os.environ, "PYTHONPATH": str(REPOSITORY / "tests")},
            stop_with=signal.SIGKILL,
        ) as process,
    ):
        yield Broker(process)
