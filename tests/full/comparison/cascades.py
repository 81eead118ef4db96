"""Random families of owners and dependants, and their deletion."""

from random import Random

from full.comparison.kinds import CONFIG_MAP, SECRET, Kind
from full.comparison.pair import Pair
from full.comparison.sides import Request, Side
from harness import wait_until

KINDS = [CONFIG_MAP, SECRET]
BRANCHES, LEAVES = 4, 3
HOLD = "example.com/hold"


def raise_family(pair: Pair, random: Random) -> list[str]:
    """A tree, root first, some of whose members have a finalizer or a second owner that stays.

    Only a leaf may fail to block its owner, and only an owner without a finalizer. Otherwise the outcome
    would depend on a race in a cluster's garbage collector.
    """
    outsider = create(pair, CONFIG_MAP, "outsider")
    members = [create(pair, random.choice(KINDS), "root")]
    for number in range(1, BRANCHES + LEAVES):
        owner = pair.current(random.choice(members[:BRANCHES]))
        blocking = number < BRANCHES or "finalizers" in owner["metadata"] or random.random() < 0.5
        owners = [reference(owner, blocking)] + [reference(pair.current(outsider), False)] * (
            random.random() < 0.2
        )
        finalizers = [HOLD] * (random.random() < 0.3)
        members.append(
            create(pair, random.choice(KINDS), f"m{number}", ownerReferences=owners, finalizers=finalizers)
        )
    await_collector(pair)
    return members


def create(pair: Pair, kind: Kind, name: str, **metadata: list) -> str:
    path = pair.path(kind, name)
    pair.play(
        Request("POST", pair.path(kind), body=kind.blank(name) | {"metadata": {"name": name, **metadata}}),
        (path,),
    )
    return path


def await_collector(pair: Pair) -> None:
    """Once it has collected a later object of each kind, it knows the family."""
    gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
    for kind in KINDS:
        stray = kind.blank("") | {"metadata": {"name": "stray", "ownerReferences": [gone]}}
        play_and_settle(pair, Request("POST", pair.path(kind), body=stray), [pair.path(kind, "stray")])


def reference(owner: dict, blocking: bool) -> dict:
    identity = {field: owner["metadata"][field] for field in ("name", "uid")}
    return {"apiVersion": "v1", "kind": owner["kind"], "blockOwnerDeletion": blocking, **identity}


def survivors(side: Side, paths: list[str]) -> dict:
    found = {}
    for path in paths:
        answer = side.send(Request("GET", path))
        if answer.code != 404:
            metadata = answer.body["metadata"]
            found[metadata["name"]] = {
                "leaving": "deletionTimestamp" in metadata,
                "finalizers": metadata.get("finalizers", []),
                "owners": [owner["name"] for owner in metadata.get("ownerReferences", [])],
            }
    return found


def play_and_settle(pair: Pair, request: Request, paths: list[str]) -> None:
    """hearth has finished so small a cascade when it answers. A cluster has to get to the same end."""
    pair.log.append(request)
    pair.expect_same("the codes", *(side.send(request).code for side in pair.sides))
    expected = survivors(pair.hearth, paths)
    try:
        wait_until(lambda: survivors(pair.real, paths) == expected)
    except AssertionError:
        pair.expect_same("the survivors", survivors(pair.real, paths), expected)
