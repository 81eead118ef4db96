"""Results as a Markdown table, and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from bench.results import Result
from bench.stats import Estimate, Series, percentile

HEADINGS = ("Measure", "hearth", "Baseline", "Ratio", "Over rounds", "Target")


def table(results: Sequence[Result]) -> str:
    rows = [HEADINGS, *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(result: Result) -> tuple[str, ...]:
    comparison, ratio = result.comparison, result.ratio
    if comparison and ratio:
        against = (
            f"{comparison.baseline} {_figure(result, comparison.series)}",
            f"{_number(ratio.value)}x {comparison.ratio.value}",
            _spread(ratio, "x"),
        )
    else:
        against = ("", "", _spread(result.hearth.median(), f" {result.unit}"))
    return (result.title, _figure(result, result.hearth), *against, _verdict(result))


def _figure(result: Result, series: Series) -> str:
    median = f"{_number(series.median().value)} {result.unit}"
    return f"{median}, p95 {_number(percentile(series.samples, 95))}" if result.shows_p95 else median


def _spread(estimate: Estimate, unit: str) -> str:
    return "" if estimate.low == estimate.high else f"{_number(estimate.low)}-{_number(estimate.high)}{unit}"


def _verdict(result: Result) -> str:
    if result.is_met is None:
        return ""
    if result.under is not None:
        target = f"under {result.under:g} {result.unit}"
    else:
        target = f"{result.at_least:g}x" if result.at_most is None else f"at most {result.at_most:g}x"
    return f"{target}: {'met' if result.is_met else 'MISSED'}"


def _number(value: float) -> str:
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}"


def record(result: Result) -> dict[str, object]:
    found: dict[str, object] = {
        "measure": result.title,
        "unit": result.unit,
        "hearth": _series_record(result.hearth),
    }
    comparison, ratio = result.comparison, result.ratio
    if comparison and ratio:
        found["baseline"] = {"name": comparison.baseline, **_series_record(comparison.series)}
        found["ratio"] = {"reads": comparison.ratio.value, **asdict(ratio)}
    if result.is_met is not None:
        bounds = {"ratio_at_least": result.at_least, "ratio_at_most": result.at_most, "under": result.under}
        target = {name: bound for name, bound in bounds.items() if bound is not None}
        found["target"] = {**target, "met": result.is_met}
    return found


def _series_record(series: Series) -> dict[str, object]:
    return {
        "median": asdict(series.median()),
        "p95": percentile(series.samples, 95),
        "rounds": list(series.rounds.values()),
    }
