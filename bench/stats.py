"""Samples, grouped by the round in which they were taken."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Estimate:
    """A figure from all rounds together, and the least and the most that one round alone gave."""

    value: float
    low: float
    high: float


@dataclass
class Series:
    rounds: dict[int, list[float]] = field(default_factory=dict)

    def add(self, round_number: int, sample: float) -> None:
        self.rounds.setdefault(round_number, []).append(sample)

    @property
    def samples(self) -> list[float]:
        return [sample for samples in self.rounds.values() for sample in samples]

    def median(self) -> Estimate:
        by_round = [statistics.median(samples) for samples in self.rounds.values()]
        return Estimate(statistics.median(self.samples), min(by_round), max(by_round))


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always a sample that was really seen."""
    return sorted(samples)[max(math.ceil(len(samples) * percent / 100), 1) - 1]


def ratio_of_medians(numerator: Series, denominator: Series) -> Estimate:
    """The spread pairs each round with itself, so that a slow spell of the machine cancels out."""
    by_round = [
        statistics.median(samples) / statistics.median(denominator.rounds[number])
        for number, samples in numerator.rounds.items()
    ]
    return Estimate(numerator.median().value / denominator.median().value, min(by_round), max(by_round))
