"""The settings of a run, which every measure is given."""

import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bench.processes import say
from bench.server import Server, start_server

Turn = TypeVar("Turn")


@dataclass(frozen=True)
class Plan:
    binary: Path
    isolation: str
    rounds: int
    seconds: int
    # Idle Services and idle instances. None leaves the number to each measure.
    crowd: int | None
    pods: int | None
    # Those that the measure `languages` takes.
    languages: tuple[str, ...]
    # Messages and idle schedules, for the measure `triggers`.
    backlog: int
    schedules: int

    def server(self) -> AbstractContextManager[Server]:
        return start_server(self.binary, self.isolation)

    def interleave(self, turns: Sequence[Turn], most_rounds: int | None = None) -> Iterator[tuple[int, Turn]]:
        """Every turn in every round, in a new order each time, with the round's number."""
        rounds = min(self.rounds, most_rounds or self.rounds)
        for number in range(1, rounds + 1):
            say(f"  round {number} of {rounds}")
            for turn in random.sample(turns, len(turns)):
                yield number, turn
