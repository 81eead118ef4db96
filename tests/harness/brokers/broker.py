"""What all brokers have in common: a process with a folder and ports of its own, and topics."""

import abc
import contextlib
import copy
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.brokers.certificates import Certificates
from harness.paths import REPOSITORY
from harness.waiting import PATIENCE, wait_until

USER, PASSWORD = "ada", "correct-horse"
# Seconds. A virtual machine is slow to start beside other tests.
START_TIMEOUT = 240
LOG_SHOWN = 4000


@dataclass(frozen=True)
class Message:
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)
    key: bytes | None = None

    def header(self, name: str) -> str | None:
        """In any case of letters."""
        return {key.lower(): value for key, value in self.headers.items()}.get(name.lower())


def installed(broker: str) -> Path:
    folder = REPOSITORY / "target/brokers" / broker
    assert (folder / "made-from").exists(), f"{folder} does not exist; run scripts/install-brokers"
    return folder


class Broker(contextlib.AbstractContextManager):
    """Keeps its data and its ports from `start` to `start`. Leaving it as a context ends it."""

    # Its `messageQueueType`, if a MessageQueueTrigger can read from it.
    queue_type: str | None = None
    has_headers = True
    # Whether one process serves both with and without TLS.
    has_secure_listener = False
    # In its log, once it serves.
    ready_words: str

    def __init__(self, folder: Path, host: str = "127.0.0.1", is_secure: bool = False):
        self.folder, self.host, self.is_secure = folder, host, is_secure
        self.process: subprocess.Popen | None = None
        self.certificates = Certificates(folder, host)
        self._belongings = contextlib.ExitStack()
        self._secured: Broker | None = None
        self.plain_port, self.secure_port = self._reserve_port(), self._reserve_port()

    def __exit__(self, *_: object) -> None:
        with self._belongings:
            self.kill()

    @property
    def port(self) -> int:
        return self.secure_port if self.is_secure else self.plain_port

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def start(self) -> "Broker":
        """Returns once it serves. Does nothing if it runs."""
        if not self.is_running():
            with (self.folder / "log").open("w") as log:
                self.process = self._spawn(self._prepare(), log)
            wait_until(lambda: self.ready_words in self.log() or not self.is_running(), START_TIMEOUT)
            assert self.is_running(), f"exited with {self.process.returncode}:\n{self.log()[-LOG_SHOWN:]}"
        return self

    def stop(self) -> None:
        """Lets it take leave of its clients."""
        try:
            self.process.terminate()
            self.process.wait(PATIENCE)
        finally:
            self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def log(self) -> str:
        """Since it last started."""
        return (self.folder / "log").read_text(errors="replace")

    def secured(self) -> "Broker":
        """One that wants TLS and `credentials`, and ends with this one. Use only its topics and settings."""
        if self.has_secure_listener:
            view = copy.copy(self)
            view.is_secure = True
            return view
        if not self._secured:
            (folder := self.folder / "secured").mkdir()
            self._secured = self._belongings.enter_context(type(self)(folder, self.host, is_secure=True))
        return self._secured.start()

    def credentials(self) -> dict[str, str]:
        """For the Secret of a trigger that reads from a `secured` broker."""
        authority = self.certificates.authority.read_text()
        return {"username": USER, "password": PASSWORD, "tls": "enable", "ca": authority}

    @abc.abstractmethod
    def metadata(self, topic: str) -> dict[str, str]:
        """For a trigger that reads the topic from its start, with a group or consumer of the same name."""

    @abc.abstractmethod
    def make_topic(self, topic: str, partitions: int = 1) -> None:
        """Only Kafka has partitions."""

    @abc.abstractmethod
    def send(self, topic: str, *bodies: bytes, headers: Mapping[str, str] | None = None) -> None:
        """Returns once the broker has them all."""

    @abc.abstractmethod
    def read(self, topic: str) -> list[Message]:
        """All that has come so far, to a topic that no trigger reads."""

    def await_messages(self, topic: str, count: int = 1) -> list[Message]:
        """`read`, once that gives at least so many."""
        return wait_until(lambda: len(messages := self.read(topic)) >= count and messages)

    def await_message(self, topic: str, body: bytes) -> list[Message]:
        """`read`, once that gives one with this body."""
        return wait_until(lambda: body in [it.body for it in self.read(topic)]) and self.read(topic)

    @abc.abstractmethod
    def _prepare(self) -> Sequence[str | Path]:
        """Writes its configuration, and returns its command."""

    def _variables(self) -> dict[str, str]:
        return {}

    def _spawn(self, command: Sequence[str | Path], log) -> subprocess.Popen:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8", **self._variables()}
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, cwd=self.folder
        )

    def _reserve_port(self) -> int:
        """A socket that does not listen lets the broker bind, but keeps the port while that is down."""
        holder = self._belongings.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((self.host, 0))
        return holder.getsockname()[1]
