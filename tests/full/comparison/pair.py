"""Plays requests on both servers, in a namespace of their own, and fails at the first difference."""

import difflib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest
from full.comparison import differences
from full.comparison.kinds import KINDS, Kind
from full.comparison.sides import Answer, Request, Side
from harness import wait_until

COLLECTOR_FINALIZERS = {"orphan", "foregroundDeletion"}
# Created last, to mark the end of every watch. So every watch's selector must match these labels.
LAST = {"name": "last", "labels": {"tier": "web", "team": "a"}}


@dataclass
class Watch:
    request: Request
    streams: list[Iterator[dict]]
    # What existed when it began, if it does not begin by sending that.
    existing: list[dict]


class Pair:
    def __init__(self, real: Side, hearth: Side, namespace: str, label: str):
        self.real, self.hearth, self.namespace, self.label = real, hearth, namespace, label
        self.sides = real, hearth
        self.log: list[Request] = []
        self.tally: Counter[str] = Counter()
        # Every state that an object has been seen in, in symbols. None stands for absence.
        self.states: dict[str, list[dict | None]] = defaultdict(lambda: [None])
        self._versions: dict[str, list[str]] = defaultdict(lambda: ["", ""])
        self._numbers = itertools.count()
        self._watches: list[Watch] = []
        self.play(Request("POST", "/api/v1/namespaces", body={"metadata": {"name": namespace}}))

    def path(self, kind: Kind, name: str = "") -> str:
        return f"{kind.collection(self.namespace)}/{name}".rstrip("/")

    def current(self, path: str) -> dict | None:
        return self.states[path][-1]

    def play(self, request: Request, changes: tuple[str, ...] = ()) -> list[Answer]:
        """Compares the answers, and then the objects at the paths in `changes`."""
        self.log.append(request)
        answers = [self.real.send(request)]
        if changes and differences.is_a_known_defect(request, answers[0], self.current(changes[0])):
            self.tally["not sent to hearth"] += 1
            return answers
        answers.append(self.hearth.send(request))
        self.tally[f"{request.method} {answers[0].code}"] += 1
        self.expect_same(
            "the codes", *(it.code for it in answers), detail=[it.body.get("message") for it in answers]
        )
        stored = [self._read(path) for path in changes]
        self.expect_same("the answers", *map(differences.essence, self.sides, [request] * 2, answers))
        for path, states in zip(changes, stored, strict=True):
            self._record(path, *states)
        return answers

    def bind(self, word: str, values: list[str]) -> str:
        symbol = f"@{word}-{next(self._numbers)}"
        for side, value in zip(self.sides, values, strict=True):
            side.bind(symbol, value)
        return symbol

    def open_watch(self, request: Request, existing: list[dict]) -> None:
        self.log.append(request)
        if request.query["resourceVersion"] == "0":
            self._await_watch_cache(request.path)
        self._watches.append(Watch(request, [side.watch(request) for side in self.sides], existing))

    def compare_watches(self) -> None:
        for kind in KINDS:
            self.play(Request("POST", self.path(kind), body=kind.blank("") | {"metadata": LAST}))
        for watch in self._watches:
            real, hearth = map(_events, self.sides, watch.streams)
            real = differences.without_reorderings(real, watch.existing)
            self.expect_same(f"the events of {watch.request}", real, hearth)
            self.tally["events"] += len(real)

    def expect_same(self, what: str, real: Any, hearth: Any, detail: Any = "") -> None:
        __tracebackhide__ = True
        if real == hearth:
            return
        texts = [json.dumps(value, indent=1, sort_keys=True).splitlines() for value in (real, hearth)]
        diff = difflib.unified_diff(*texts, "kube-apiserver", "hearth", n=12, lineterm="")
        last = self.log[-1]
        subject = last.path.removesuffix("/status")
        lines = [
            f"{self.label}, step {len(self.log)}: the servers differ in {what}",
            f"request: {last}",
            f"object before: {json.dumps(self.current(subject))}",
            *diff,
            str(detail),
        ]
        print(*(f"step {number}: {request}" for number, request in enumerate(self.log, 1)), sep="\n")
        pytest.fail("\n".join(lines), pytrace=False)

    def _read(self, path: str) -> list[dict | None]:
        """Also names the versions, which the answer to the write may hold."""
        objects = [wait_until(lambda side=side: _settled(side, path))[0] for side in self.sides]
        if all(objects):
            versions = [it["metadata"]["resourceVersion"] for it in objects]
            self._name_versions(path, versions, self.real.in_symbols(objects[0]))
        return [side.in_symbols(it) for side, it in zip(self.sides, objects, strict=True)]

    def _name_versions(self, path: str, versions: list[str], state: dict) -> None:
        """hearth must make a new version just when the cluster does, unless that only reordered records."""
        before = self.current(path)
        real_is_new, hearth_is_new = (
            now != last for now, last in zip(versions, self._versions[path], strict=True)
        )
        is_same = before and _unversioned(before) == _unversioned(state)
        is_new = real_is_new and (hearth_is_new or not is_same)
        self.expect_same(f"whether {path} has a new version", is_new, hearth_is_new)
        symbol = f"@version-{next(self._numbers)}" if is_new else before["metadata"]["resourceVersion"]
        for side, version in zip(self.sides, versions, strict=True):
            side.bind_version(symbol, version)
        self._versions[path] = versions

    def _record(self, path: str, real: dict | None, hearth: dict | None) -> None:
        self.expect_same(f"the objects at {path}", real, hearth)
        if real != self.current(path):
            self.states[path].append(real)

    def _await_watch_cache(self, path: str) -> None:
        """A cluster starts such a watch from its cache, which lags."""

        def items(**query: str) -> list[dict]:
            query["fieldSelector"] = differences.NOT_THE_ROOT_CERTIFICATE
            return self.real.send(Request("GET", path, query)).body["items"]

        wait_until(lambda: items(resourceVersion="0") == items())


def _settled(side: Side, path: str) -> list[dict | None]:
    """The object, in a list that is empty as long as the garbage collector has work to do on it."""
    answer = side.send(Request("GET", path))
    if answer.code == 404:
        return [None]
    assert answer.code == 200, answer
    return [] if COLLECTOR_FINALIZERS & set(answer.body["metadata"].get("finalizers", [])) else [answer.body]


def _unversioned(state: dict) -> dict:
    return state | {"metadata": state["metadata"] | {"resourceVersion": None}}


def _events(side: Side, stream: Iterator[dict]) -> list[dict]:
    events = []
    for event in stream:
        assert event["type"] != "ERROR", event
        if event["object"]["metadata"]["name"] == LAST["name"]:
            return events
        events.append(side.in_symbols(event))
    raise AssertionError(f"a watch ended early, after {events}")
