"""What is left out of the comparison. docs/api.md lists each point under "Differences from a cluster"."""

import itertools
from collections.abc import Iterable

from full.comparison.kinds import METADATA
from full.comparison.sides import Answer, Request, Side

# A cluster puts it in every namespace.
NOT_THE_ROOT_CERTIFICATE = "metadata.name!=kube-root-ca.crt"


def essence(side: Side, request: Request, answer: Answer) -> dict:
    body = answer.body
    if answer.code >= 400:
        # The wording is hearth's own, except where clients parse it.
        causes = body.get("details", {}).get("causes", [])
        conflicts = [
            (it["field"], it["message"]) for it in causes if it.get("reason") == "FieldManagerConflict"
        ]
        return {"code": answer.code, "reason": body.get("reason"), "conflicts": sorted(conflicts)}
    if "items" in body:
        body = {"kind": body["kind"], "items": [_without(it, "apiVersion", "kind") for it in body["items"]]}
    elif body["kind"] == "Status":
        body = body | {"details": {name: value for name, value in body["details"].items() if value}}
    elif answer.code == 201 and "dryRun" in request.query:
        body = body | {"metadata": _without(body["metadata"], "resourceVersion")}
    return {"code": answer.code, "body": side.in_symbols(body)}


def without_reorderings(events: Iterable[dict], existing: list[dict]) -> list[dict]:
    """A cluster may store a new version in which only the times and order of `managedFields` differ."""
    last, kept = {it["metadata"]["name"]: it for it in existing}, []
    for event in events:
        name = event["object"]["metadata"]["name"]
        if event["type"] != "MODIFIED" or last.get(name) != event["object"]:
            kept.append(event)
        last[name] = event["object"]
    return kept


def is_a_known_defect(request: Request, answer: Answer, stored: dict | None) -> bool:
    """Whether a cluster has refused a valid request, which hearth would accept."""
    if answer.code != 422 or not stored:
        return False
    for cause in answer.body.get("details", {}).get("causes", []):
        # It turns a map or list that an apply has emptied into a null.
        if "apply" in request.media_type and cause["message"].startswith('Invalid value: "null"'):
            return True
        # To it, an empty map is a change from none.
        if stored.get("immutable") and cause["field"] in {"data", "binaryData"} - set(stored):
            return True
    return False


def without_metadata_edits(method: str, body: dict | list, stored: dict | None) -> dict | list:
    """For a write to /status. A cluster discards such edits too, but makes the writer their owner."""
    if isinstance(body, list):
        return [it for it in body if not it["path"].startswith("/metadata")]
    kept = stored["metadata"] if stored and method == "PUT" else {}
    unedited = {name: kept[name] for name in [*METADATA, "uid"] if name in kept}
    return body | {"metadata": _without(body["metadata"], *METADATA, "uid") | unedited}


def forgiven_versions(states: list[dict | None]) -> list[str]:
    """Newest first, those since which only the status has changed. hearth takes a PUT of any of them."""

    def rest(state: dict | None) -> list | None:
        return state and [state["spec"], _without(state["metadata"], "resourceVersion", "managedFields")]

    run = itertools.takewhile(lambda state: state and rest(state) == rest(states[-1]), reversed(states))
    return [state["metadata"]["resourceVersion"] for state in run]


def has_an_owned_deletion(stored: dict | None) -> bool:
    """On a cluster, a PUT that omits `deletionTimestamp` leaves it in place but ends its ownership."""
    records = stored["metadata"].get("managedFields", []) if stored else []
    return any("f:deletionTimestamp" in it["fieldsV1"].get("f:metadata", {}) for it in records)


def has_no_other_fault(method: str, body: dict, stored: dict | None) -> bool:
    """Of a request's several faults, the servers may each report another."""
    if method == "POST" or not stored:
        return method == "POST"
    if method == "PUT" and "resourceVersion" not in body["metadata"]:
        return False
    present = stored["metadata"]
    return all(
        body["metadata"].get(name, present[name]) == present[name] for name in ("resourceVersion", "uid")
    )


def _without(fields: dict, *names: str) -> dict:
    return {name: value for name, value in fields.items() if name not in names}
