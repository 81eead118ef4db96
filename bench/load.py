"""Sustained load from wrk, with every reply checked."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.client import Endpoint, fresh_name
from bench.errors import WrongReply
from bench.processes import output_of

SCRIPT = Path(__file__).with_name("check.lua")


@dataclass(frozen=True)
class Load:
    replies: int
    per_second: float
    p50_us: float
    p99_us: float


def apply_load(
    endpoint: Endpoint, connections: int, seconds: int, pause_ms: int = 0, patience: int = 1
) -> Load:
    """A reply that takes over `patience` seconds is a fault."""
    options = [
        "--threads=1",
        f"--connections={connections}",
        f"--duration={seconds}s",
        f"--timeout={patience}s",
    ]
    command = [
        "wrk",
        *options,
        f"--header=Host: {endpoint.host}",
        f"--script={SCRIPT}",
        endpoint.url,
        "--",
        fresh_name(),
        str(pause_ms),
    ]
    return judge(output_of(command, timeout=seconds + 30))


def judge(wrk_output: str) -> Load:
    """Accepts a run only if it had replies and nothing at all went wrong."""
    summary = json.loads(wrk_output.splitlines()[-1])
    replies = summary["replies"]
    faults = {
        "wrong replies": replies - summary["correct"],
        "socket errors": summary["socket_errors"],
        "timeouts": summary["timeouts"],
    }
    found = ", ".join(f"{count} {fault}" for fault, count in faults.items() if count)
    if found or not replies:
        raise WrongReply(f"{found or 'no replies'} under load:\n{wrk_output}")
    return Load(replies, replies / summary["duration_us"] * 1e6, summary["p50_us"], summary["p99_us"])
