"""Kubeless's three metrics. A call only adds to plain numbers, as prometheus_client's would cost far more."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Final

from prometheus_client import Histogram, Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

_BOUNDS: Final = Histogram.DEFAULT_BUCKETS


class Tally:
    __slots__ = ("buckets", "failures", "seconds")

    def __init__(self) -> None:
        self.buckets = [0] * len(_BOUNDS)
        self.failures = 0
        self.seconds = 0.0

    def add(self, seconds: float) -> None:
        self.buckets[bisect_left(_BOUNDS, seconds)] += 1
        self.seconds += seconds


class CallMetrics(Collector):
    def __init__(self) -> None:
        self.by_method: defaultdict[bytes, Tally] = defaultdict(Tally)

    def collect(self) -> Iterator[Metric]:
        labels = ["method"]
        calls = CounterMetricFamily("function_calls", "Calls to the function", labels=labels)
        failures = CounterMetricFamily("function_failures", "Calls that raised an exception", labels=labels)
        durations = HistogramMetricFamily("function_duration_seconds", "Time per call", labels=labels)
        for method, tally in self.by_method.items():
            values = [method.decode()]
            calls.add_metric(values, sum(tally.buckets))
            failures.add_metric(values, tally.failures)
            buckets = zip(map(floatToGoString, _BOUNDS), accumulate(tally.buckets), strict=True)
            durations.add_metric(values, list(buckets), tally.seconds)
        yield from (calls, failures, durations)
