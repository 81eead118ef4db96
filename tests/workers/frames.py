"""Plays hearth's side of the worker protocol against a real worker process, one frame at a time."""

import contextlib
import enum
import json
import os
import socket
import struct
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HEADER = struct.Struct("<IIBBHII")
MAX_PAYLOAD = 1024 * 1024
RESPONSE_CREDIT = 256 * 1024
PATIENCE_SECONDS = 60


class Kind(enum.IntEnum):
    READY = 1
    LOAD = 2
    LOADED = 3
    FAILED = 4
    REQUEST = 5
    RESPONSE = 6
    DATA = 7
    CREDIT = 8
    CANCEL = 9
    SKIPPED = 10


@dataclass(frozen=True)
class Frame:
    kind: Kind
    id: int = 0
    payload: bytes = b""
    more: bool = False
    status: int = 0
    argument: int = 0
    elapsed: int = field(default=0, compare=False)

    def encode(self) -> bytes:
        header = HEADER.pack(len(self.payload), self.id, self.kind, self.more, self.status, self.argument, 0)
        return header + self.payload

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Those of a RESPONSE, with names in lower case."""
        fields = self.payload[: self.argument].decode("latin-1").split("\n") if self.argument else []
        return [(name.lower(), value) for name, value in zip(fields[::2], fields[1::2], strict=True)]

    @property
    def body(self) -> bytes:
        return self.payload[self.argument :] if self.kind == Kind.RESPONSE else self.payload

    @property
    def text(self) -> str:
        return self.body.decode()


class Worker:
    """A worker process that has sent READY. Its output goes to the file `log`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ):
        self._log = log
        self._last_id = 0
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE_SECONDS)
        self._reader = self._socket.makefile("rb")
        self._tickets, self._ticket_writer = os.pipe()
        os.set_blocking(self._tickets, False)
        # subprocess can place only descriptors 0 to 2, so a shell moves them on.
        with theirs, log.open("wb") as output:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec "$@" 3<&0 4<&1 </dev/null >&2', "sh", *command],
                stdin=theirs,
                stdout=self._tickets,
                stderr=output,
                env=env or {},
                cwd=cwd,
            )
        try:
            assert self.receive().kind == Kind.READY
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.disconnect()
        os.close(self._tickets)
        os.close(self._ticket_writer)

    def disconnect(self) -> None:
        self._reader.close()
        self._socket.close()

    def send(self, frame: Frame) -> None:
        self.send_bytes(frame.encode())

    def send_bytes(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> Frame:
        header = self._reader.read(HEADER.size)
        assert len(header) == HEADER.size, f"the worker closed its socket; it logged:\n{self.log()}"
        length, request_id, kind, more, status, argument, elapsed = HEADER.unpack(header)
        assert length <= MAX_PAYLOAD
        return Frame(Kind(kind), request_id, self._reader.read(length), bool(more), status, argument, elapsed)

    def load(
        self,
        code: Path,
        entrypoint: str = "",
        env: Mapping[str, str] | None = None,
        convention: str = "fission",
    ) -> Frame:
        """Returns LOADED or FAILED."""
        order = {"convention": convention, "code": str(code), "entrypoint": entrypoint, "env": env or {}}
        self.send(Frame(Kind.LOAD, payload=json.dumps(order | {"memoryLimit": None}).encode()))
        return self.receive()

    def request(
        self,
        path: str = "/",
        method: str = "GET",
        headers: Iterable[tuple[str, str]] = (),
        body: bytes = b"",
        more: bool = False,
        ticket: bool = True,
    ) -> int:
        """Sends a REQUEST, and returns its id. With no `ticket`, it is as if that had been recalled."""
        self._last_id += 1
        fields = [method, path, *(part for header in headers for part in header)]
        head = "\n".join(fields).encode("latin-1")
        if ticket:
            self.add_ticket()
        self.send(Frame(Kind.REQUEST, self._last_id, head + body, more, argument=len(head)))
        return self._last_id

    def call(self, path: str = "/", **details) -> Frame:
        """Sends a request and returns the first frame that comes back."""
        request_id = self.request(path, **details)
        frame = self.receive()
        assert frame.id == request_id
        return frame

    def add_ticket(self) -> None:
        os.write(self._ticket_writer, b"\0")

    def recall_tickets(self) -> int:
        """Empties the ticket pipe, and returns how many requests that takes back."""
        with contextlib.suppress(BlockingIOError):
            return len(os.read(self._tickets, 65536))
        return 0

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def lines(self) -> list[tuple[str, str]]:
        """Each line of the log that is not empty, after the id that marks give it."""
        found: list[list[str]] = []
        for span in f"\x1e{self.log()}".split("\x1fhearth:"):
            request, _, text = span.partition("\x1e")
            if found and found[-1][0] == request:
                found[-1][1] += text
            elif text:
                found.append([request, text])
        return [(request, line) for request, text in found for line in text.split("\n") if line]

    def wait_for_log(self, text: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text not in self.log():
            assert time.monotonic() < deadline, f"{text!r} is not in the log:\n{self.log()}"
            time.sleep(0.005)

    def exit_status(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)
