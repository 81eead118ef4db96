"""What a measure found, and whether that meets its target."""

from dataclasses import dataclass
from enum import Enum

from bench.stats import Estimate, Series, ratio_of_medians


class Ratio(Enum):
    """How a ratio reads. Only FASTER has the baseline on top."""

    FASTER = "faster"
    AS_MANY = "as many"
    AS_LONG = "as long"
    AS_MUCH = "as much"


@dataclass(frozen=True)
class Comparison:
    baseline: str
    series: Series
    ratio: Ratio
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Result:
    title: str
    unit: str
    hearth: Series
    comparison: Comparison | None = None
    # A target for hearth's own median, in `unit`.
    under: float | None = None
    shows_p95: bool = False

    @property
    def ratio(self) -> Estimate | None:
        if self.comparison is None:
            return None
        if self.comparison.ratio is Ratio.FASTER:
            return ratio_of_medians(self.comparison.series, self.hearth)
        return ratio_of_medians(self.hearth, self.comparison.series)

    @property
    def at_least(self) -> float | None:
        return self.comparison.at_least if self.comparison else None

    @property
    def at_most(self) -> float | None:
        return self.comparison.at_most if self.comparison else None

    @property
    def is_met(self) -> bool | None:
        """None if there is no target."""
        if self.under is not None:
            return self.hearth.median().value < self.under
        if self.at_least is not None and self.ratio:
            return self.ratio.value >= self.at_least
        if self.at_most is not None and self.ratio:
            return self.ratio.value <= self.at_most
        return None
