"""The measures, by the names that `--only` takes. Each starts servers of its own."""

from collections.abc import Callable

from bench.measures import (
    burst,
    cluster,
    cold,
    containers,
    crowd,
    dev,
    kubeless,
    languages,
    memory,
    observed,
    stream,
    triggers,
    warm,
)
from bench.plan import Plan
from bench.results import Result

MEASURES: dict[str, Callable[[Plan], list[Result]]] = {
    "cold": cold.measure,
    "warm": warm.measure,
    "observed": observed.measure,
    "dev": dev.measure,
    "kubeless": kubeless.measure,
    "languages": languages.measure,
    "containers": containers.measure,
    "crowd": crowd.measure,
    "memory": memory.measure,
    "burst": burst.measure,
    "stream": stream.measure,
    "triggers": triggers.measure,
    "cluster": cluster.measure,
}
