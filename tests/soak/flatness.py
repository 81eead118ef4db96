"""Whether a gauge has stayed flat.

The first third of a run is warm-up. The lower quartile of the last third may pass that of the middle third
by no more than an allowance. A leak raises the floor, whereas work in progress only adds peaks.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

FEWEST_SAMPLES = 12
# By the last word of a gauge's name. One instance more or less takes about ten descriptors.
ALLOWANCES = {"MiB": 2.0, "descriptors": 12, "threads": 2, "processes": 3, "cgroups": 3}


@dataclass(frozen=True)
class Verdict:
    gauge: str
    before: float
    after: float
    allowance: float

    @property
    def is_flat(self) -> bool:
        return self.after - self.before <= self.allowance

    def __str__(self) -> str:
        word = "flat" if self.is_flat else "GROWS"
        return f"{self.gauge:22}{self.before:8.1f} ->{self.after:8.1f}   may add {self.allowance:<4g} {word}"


def judge(gauge: str, samples: Sequence[float]) -> Verdict:
    if len(samples) < FEWEST_SAMPLES:
        raise ValueError(f"{len(samples)} samples of {gauge} are too few to judge")
    third = len(samples) // 3
    before, after = (statistics.quantiles(part)[0] for part in (samples[third:-third], samples[-third:]))
    return Verdict(gauge, before, after, ALLOWANCES[gauge.split()[-1]])
