"""What an idle server holds, once a function in each language has been called and has scaled to zero."""

from collections import defaultdict

from bench import procfs
from bench.client import greet
from bench.languages import LANGUAGES
from bench.plan import Plan
from bench.results import Result
from bench.server import KEEPER_PROGRAM, Server
from bench.stats import Series

MOST_ROUNDS = 3
SERVER = "Idle server, RSS"
TARGETS_MIB = {SERVER: 40}


def measure(plan: Plan) -> list[Result]:
    series: defaultdict[str, Series] = defaultdict(Series)
    for round_number, start_server in plan.interleave([plan.server], MOST_ROUNDS):
        with start_server() as server:
            for language in LANGUAGES:
                greet(server.deploy(language, "hello", idletimeout=0).endpoint)
            server.wait_until_cold()
            for title, mib in _footprint(server).items():
                series[title].add(round_number, mib)
    return [Result(title, "MiB", it, under=TARGETS_MIB.get(title)) for title, it in series.items()]


def _footprint(server: Server) -> dict[str, float]:
    keepers = [it for it in procfs.family(server.pid) if it.program == KEEPER_PROGRAM]
    return {
        SERVER: procfs.rss_mib(server.pid),
        "Idle sandbox keepers, PSS": procfs.pss_mib(keepers),
        **{f"Idle {it.title} pool, PSS": procfs.pss_mib(server.workers(it)) for it in LANGUAGES},
    }
