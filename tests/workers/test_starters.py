"""The starter, with the test in the agent's place."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness.waiting import PATIENCE, wait_until


class Agent(contextlib.ExitStack):
    def __init__(self, shim: Path):
        super().__init__()
        # A socket's path must be short.
        top = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.run = top / "run"
        self.run.mkdir()
        self.process = self.enter_context(
            subprocess.Popen(
                [shim, "shim", "start", top], stdout=subprocess.PIPE, env={"OWN": "1", "PWD": "/"}
            )
        )
        self.callback(self.process.kill)
        self.orders, self.frames = self.listen("orders"), self.listen("frames")
        self.output, self.tickets = self.pipe("output"), self.pipe("tickets")

    def listen(self, name: str) -> socket.socket:
        listener = self.enter_context(socket.create_server(str(self.run / name), family=socket.AF_UNIX))
        listener.settimeout(PATIENCE)
        return listener

    def pipe(self, name: str):
        os.mkfifo(self.run / name)
        return self.enter_context(open(self.run / name, "r+b", buffering=0))

    def start(self, *command: str, worker: bool = False) -> None:
        self.connection = self.enter_context(self.orders.accept()[0])
        self.connection.settimeout(PATIENCE)
        self.said = map(json.loads, self.enter_context(self.connection.makefile()))
        assert next(self.said) == {"env": {"OWN": "1"}}
        env = {"PATH": os.defpath, "GIVEN": "yes"}
        self.send(start={"command": command, "env": env, "directory": "/", "isWorker": worker})

    def send(self, **order) -> None:
        self.connection.sendall(json.dumps(order).encode() + b"\n")


@pytest.fixture
def agent(hearth_binary):
    with Agent(hearth_binary) as own:
        yield own


def test_a_worker_gets_its_descriptors_and_its_end_is_reported(agent):
    agent.tickets.write(b"ticket\n")
    agent.start("sh", "-c", 'read it <&4; echo "$it $GIVEN $PWD" >&3; echo out >&2; exit 7', worker=True)
    with agent.frames.accept()[0] as frames, frames.makefile() as written:
        assert written.read() == "ticket yes /\n"
    assert agent.output.readline() == b"out\n"
    assert next(agent.said)["code"] == 7

    agent.start("absent-program")
    assert next(agent.said)["code"] == 127 and b"cannot run absent-program" in agent.output.readline()

    agent.start("sh", "-c", "echo; exec sleep 100")
    agent.output.readline()
    agent.send(print="grüße\n".encode().decode("latin-1"))
    agent.send(signal=signal.SIGKILL)
    assert next(agent.said)["signal"] == signal.SIGKILL
    assert agent.process.stdout.readline().decode() == "grüße\n"


def test_what_a_process_started_ends_with_the_connection_and_sigterm_is_passed_on(agent):
    agent.start("sh", "-c", "sleep 100 & echo $!; wait")
    command = Path(f"/proc/{int(agent.output.readline())}/cmdline")
    agent.connection.shutdown(socket.SHUT_RDWR)

    def has_ended() -> bool:
        with contextlib.suppress(OSError):
            return not command.read_bytes()
        return True

    wait_until(has_ended)
    agent.start("sh", "-c", "trap 'exit 5' TERM; echo; sleep 100 & wait")
    agent.output.readline()
    agent.process.terminate()
    assert next(agent.said)["code"] == 5
    assert agent.process.wait(PATIENCE) == 0


def test_it_ends_with_its_agent_though_no_signal_comes(agent):
    agent.start("true")
    assert next(agent.said)["code"] == 0
    (agent.run.parent / "ended").touch()
    agent.orders.close()
    agent.connection.shutdown(socket.SHUT_RDWR)
    assert agent.process.wait(PATIENCE) == 0
