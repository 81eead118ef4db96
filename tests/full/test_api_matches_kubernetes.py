"""hearth's API answers as a real kube-apiserver does, apart from the differences in docs/api.md.

HEARTH_API_SEEDS chooses other seeds: one, such as 17, or a range, such as 100-399.
"""

import json
import os
from collections import Counter
from random import Random

import pytest
from full.cluster import Cluster
from full.comparison import cascades, kinds
from full.comparison.pair import Pair
from full.comparison.sides import Request, Side
from full.comparison.steps import Steps
from harness import Server, web

STEPS = 200

first, _, last = os.environ.get("HEARTH_API_SEEDS", "1-8").partition("-")
SEEDS = range(int(first), int(last or first) + 1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")).running() as running:
        running.run(
            "exec", "kubectl", "create", "--filename=-", stdin=json.dumps(kinds.function_definition())
        )
        running.run("exec", "kubectl", "wait", "--for=condition=Established", "crd/functions.fission.io")
        yield running


@pytest.fixture(scope="module")
def api(hearth_binary, tmp_path_factory):
    """Without hearth's controller, whose status writes the cluster would lack."""
    server = Server(hearth_binary, tmp_path_factory.mktemp("api-only"), ["--api-only"])
    try:
        yield server.start().kubernetes()
    finally:
        server.stop()


@pytest.fixture(scope="module")
def tally():
    """What was compared. `pytest -s` shows it."""
    total = Counter()
    yield total
    print(f"\ncompared: {dict(sorted(total.items()))}")


@pytest.fixture(params=SEEDS)
def seed(request) -> int:
    return request.param


@pytest.fixture
def pair(cluster, api, tally, name, seed):
    with (
        Side(cluster.connect, {}) as real,
        Side(lambda: web.Connection(api.url, api.tls).http, api.authorization) as hearth,
    ):
        both = Pair(real, hearth, name, f"HEARTH_API_SEEDS={seed}")
        yield both
        tally.update(both.tally)


def test_random_requests_get_the_same_answers_objects_and_events(pair, seed):
    steps = Steps(pair, Random(seed))
    for _ in range(STEPS):
        steps.take()
    pair.compare_watches()


def test_cascades_leave_the_same_objects(pair, seed):
    random = Random(seed)
    paths = cascades.raise_family(pair, random)
    options = {"propagationPolicy": random.choice(["Background", "Foreground", "Orphan"])}
    cascades.play_and_settle(pair, Request("DELETE", random.choice(paths[:2]), body=options), paths)
    release = {"metadata": {"$deleteFromPrimitiveList/finalizers": [cascades.HOLD]}}
    for path in random.sample(paths, len(paths)):
        request = Request("PATCH", path, body=release, media_type="application/strategic-merge-patch+json")
        cascades.play_and_settle(pair, request, paths)
