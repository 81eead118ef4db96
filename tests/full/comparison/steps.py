"""Random requests. Each depends only on the seed and on what both servers have agreed on so far."""

import copy
import json
from random import Random

from full.comparison import differences, kinds
from full.comparison.differences import NOT_THE_ROOT_CERTIFICATE
from full.comparison.kinds import FINALIZERS, FUNCTION, KINDS, Kind
from full.comparison.pair import Pair
from full.comparison.sides import Request

NAMES = ["a", "b", "c"]
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MANAGERS = ["alice", "bob", "kubectl"]
# All match `pair.LAST`.
WATCH_SELECTORS = ["", "tier=web", "team", "tier!=db", "team in (a,b),tier", "!example.com/size"]
SELECTORS = [*WATCH_SELECTORS, "team=", "tier notin (web)", "example.com/size>2", "!tier", "tier in", "a b"]
SERVERS_OWN = ["creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation"]


class Steps:
    def __init__(self, pair: Pair, random: Random):
        self.pair, self.random = pair, random
        self.kind, self.name = FUNCTION, ""
        self.next_pages: list[Request] = []
        # For each kind, the version of a past list and the objects at that moment.
        self.moments: dict[Kind, tuple[str, list[dict]]] = {}

    def take(self) -> None:
        weights = {
            self.create: 6,
            self.update: 10,
            self.merge_patch: 10,
            self.json_patch: 8,
            self.strategic_patch: 8,
            self.apply: 30,
            self.apply_as_client: 4,
            self.release: 4,
            self.delete: 5,
            self.delete_collection: 1,
            self.first_page: 6,
            self.next_page: 5,
            self.watch: 3,
        }
        self.kind, self.name = self.random.choice([*KINDS, FUNCTION]), self.random.choice(NAMES)
        [step] = self.random.choices(list(weights), list(weights.values()))
        (self.create if not self.stored and self.chance(0.4) else step)()

    @property
    def path(self) -> str:
        return self.pair.path(self.kind, self.name)

    @property
    def stored(self) -> dict | None:
        return self.pair.current(self.path)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def made_up(self) -> dict:
        return self.kind.object(self.random, self.name)

    def precondition(self, field: str) -> dict:
        """The object's present uid or version, or an earlier one."""
        states = [state for state in self.pair.states[self.path] if state]
        if not states:
            return {}
        return {field: (self.random.choice(states) if self.chance(0.3) else states[-1])["metadata"][field]}

    def spoil(self, method: str, body: dict, is_apply: bool) -> dict[str, str]:
        """Makes one of the mistakes that people make. Returns the query that goes with it."""
        bad_content = {"spec": {"concurrency": -1}} if self.kind.is_custom else {"data": {"a/b": "eA=="}}
        mistakes = [{"metadata": {"labels": {"tier": "a b"}}}, bad_content]
        if not is_apply and differences.has_no_other_fault(method, body, self.stored):
            if self.chance(0.5):
                self.random.choice([body, body["metadata"], body.get("spec") or body])["misspelt"] = "x"
                return {"fieldValidation": self.random.choice(["Strict", "Warn", "Ignore"])}
            mistakes.append({"metadata": {"name": "other" if method != "POST" else "Not/Valid"}})
        for field, wrong in self.random.choice(mistakes).items():
            body[field] = (body.get(field) or {}) | wrong
        return {}

    def write(self, method: str, body: dict | list, media_type: str = "json", **query: str) -> None:
        path = self.pair.path(self.kind) if method == "POST" else self.path
        # Without records, a cluster would give the metadata to the first who applies a status.
        has_records = not self.stored or "managedFields" in self.stored["metadata"]
        if method != "POST" and self.kind.is_custom and has_records and self.chance(0.25):
            path += "/status"
            body = differences.without_metadata_edits(method, body, self.stored)
            if isinstance(body, dict):
                body["status"] = kinds.status(self.random)
        elif isinstance(body, dict) and self.chance(0.12):
            query |= self.spoil(method, body, is_apply=media_type.startswith("apply"))
        query = kinds.some(self.random, {"fieldManager": MANAGERS}, 0.7) | query
        query |= kinds.some(self.random, {"dryRun": ["All"]}, 0.1)
        self.pair.play(Request(method, path, query, body, f"application/{media_type}"), (self.path,))

    def create(self) -> None:
        self.write("POST", self.made_up())

    def update(self) -> None:
        """Reads, changes some fields or none, and writes."""
        if differences.has_an_owned_deletion(self.stored):
            return self.merge_patch()
        body, edits = copy.deepcopy(self.stored) or self.made_up(), self.made_up()
        metadata = body["metadata"]
        for field in [*SERVERS_OWN, "resourceVersion"]:
            metadata.pop(field, None)
        for target, source in (metadata, edits.pop("metadata")), (body, edits):
            target |= {field: value for field, value in source.items() if self.chance(0.4)}
        for field in "labels", "finalizers", "managedFields", "uid":
            if self.chance(0.25):
                metadata.pop(field, None)
        if self.chance(0.05):
            metadata["managedFields"] = [{}]
        if self.chance(0.85):
            metadata |= self.precondition("resourceVersion")
        forgiven = differences.forgiven_versions(self.pair.states[self.path]) if self.kind.is_custom else []
        if metadata.get("resourceVersion") in forgiven:
            metadata["resourceVersion"] = forgiven[0]
        self.write("PUT", body)

    def partial(self, fields: dict) -> dict:
        """Some of the fields, at any depth, and nulls for some."""
        patch = {}
        for name, value in fields.items():
            if self.chance(0.15):
                patch[name] = None
            elif self.chance(0.7):
                patch[name] = self.partial(value) if isinstance(value, dict) else value
        return patch

    def patch_body(self) -> dict:
        patch = self.partial(self.kind.content(self.random))
        patch["metadata"] = self.partial(kinds.metadata(self.random))
        if self.chance(0.15):
            patch["metadata"] |= self.precondition("resourceVersion")
        return patch

    def merge_patch(self) -> None:
        self.write("PATCH", self.patch_body(), "merge-patch+json")

    def strategic_patch(self) -> None:
        patch = self.patch_body()
        metadata, present = patch["metadata"], (self.stored or {}).get("metadata", {})
        added = metadata.get("finalizers") or []
        if self.chance(0.3):
            unwanted = kinds.few(self.random, [it for it in FINALIZERS if it not in added])
            metadata["$deleteFromPrimitiveList/finalizers"] = unwanted
        if added and self.chance(0.5):
            others = kinds.few(self.random, [it for it in present.get("finalizers", []) if it not in added])
            metadata["$setElementOrder/finalizers"] = self.random.choice([added + others, others + added])
        if present.get("ownerReferences") and self.chance(0.3):
            uid = self.random.choice(present["ownerReferences"])["uid"]
            metadata["ownerReferences"] = [{"$patch": "delete", "uid": uid}]
        if present.get("labels") and self.chance(0.15):
            metadata["labels"] = {"$patch": self.random.choice(["replace", "delete"]), "tier": "db"}
        self.write("PATCH", patch, "strategic-merge-patch+json")

    def json_patch(self) -> None:
        sources = [self.made_up(), self.stored or self.made_up()]
        operations = []
        for _ in range(self.random.randint(1, 2)):
            if places := list(pointers(self.random.choice(sources))):
                path, value = self.random.choice(places)
                verb = self.random.choice(["add", "add", "replace", "remove", "test"])
                operations.append({"op": verb, "path": path} | ({} if verb == "remove" else {"value": value}))
        if "labels" in (self.stored or {}).get("metadata", {}) and self.chance(0.15):
            verb = self.random.choice(["copy", "move"])
            operations.insert(0, {"op": verb, "from": "/metadata/labels", "path": "/metadata/annotations"})
        if self.chance(0.1):
            operations.insert(0, {"op": "test", "path": "/metadata/finalizers", "value": None})
        self.write("PATCH", operations, "json-patch+json")

    def apply(self) -> None:
        body, manager = self.made_up(), self.random.choice(MANAGERS)
        # A cluster refuses most nulls in a custom kind, and stores those among its labels.
        if not self.kind.is_custom and self.chance(0.25):
            body |= self.partial(self.kind.content(self.random))
            body["metadata"] = self.partial(kinds.metadata(self.random)) | {"name": self.name}
        # For kubectl it would also land in an annotation, as each server's own number.
        if manager != "kubectl" and self.chance(0.12):
            body["metadata"] |= self.precondition(self.random.choice(["resourceVersion", "uid"]))
        query = {"fieldManager": manager, "force": self.random.choice(["true", "false"])}
        self.write("PATCH", body, "apply-patch+yaml", **query)
        if self.chance(0.15):
            self.pair.play(self.pair.log[-1], (self.path,))

    def apply_as_client(self) -> None:
        """Leaves the annotation by which the manager kubectl may later take over without force."""
        body = self.made_up()
        applied = {LAST_APPLIED: json.dumps(body, sort_keys=True)}
        body["metadata"]["annotations"] = body["metadata"].get("annotations", {}) | applied
        self.write("PATCH", body, "merge-patch+json", fieldManager="kubectl-client-side-apply")

    def release(self) -> None:
        """Takes the finalizers off an object, one that is being deleted if there is any."""
        states = {name: self.pair.current(self.pair.path(self.kind, name)) for name in NAMES}
        leaving = [
            name for name, state in states.items() if state and "deletionTimestamp" in state["metadata"]
        ]
        self.name = self.random.choice(leaving or NAMES)
        self.write("PATCH", {"metadata": {"finalizers": None}}, "merge-patch+json")

    def delete(self) -> None:
        # A cluster's garbage collector takes up to 30 s to learn of a new custom kind.
        policies = ["Background"] if self.kind.is_custom else ["Background", "Foreground", "Orphan"]
        options = kinds.some(self.random, {"propagationPolicy": policies})
        options |= kinds.some(self.random, {"dryRun": [["All"]]}, 0.1)
        if self.chance(0.3):
            options["preconditions"] = self.precondition(self.random.choice(["resourceVersion", "uid"]))
        self.pair.play(Request("DELETE", self.path, body=options), (self.path,))

    def selectors(self, labels: list[str]) -> dict[str, str]:
        fields = [NOT_THE_ROOT_CERTIFICATE] + [f"metadata.name!={self.name}"] * self.chance(0.2)
        return {
            "labelSelector": self.random.choice(["", self.random.choice(labels)]),
            "fieldSelector": ",".join(fields),
        }

    def delete_collection(self) -> None:
        request = Request("DELETE", self.pair.path(self.kind), self.selectors(SELECTORS))
        self.pair.play(request, tuple(self.pair.path(self.kind, name) for name in NAMES))

    def first_page(self) -> None:
        query = self.selectors(SELECTORS) | kinds.some(self.random, {"limit": ["1", "1", "2"]})
        if moment := self.chance(0.2) and self.moments.get(self.kind):
            query |= {"resourceVersion": moment[0], "resourceVersionMatch": "Exact"}
        self.page(Request("GET", self.pair.path(self.kind), query))

    def next_page(self) -> None:
        """Other steps have come in between, and must not show."""
        if self.next_pages:
            self.page(self.next_pages.pop(0))
        else:
            self.first_page()

    def page(self, request: Request) -> None:
        answers = self.pair.play(request)
        tokens = [answer.body["metadata"].get("continue") for answer in answers]
        query = {
            name: value for name, value in request.query.items() if not name.startswith("resourceVersion")
        }
        if all(tokens):
            self.next_pages.append(
                Request("GET", request.path, query | {"continue": self.pair.bind("page", tokens)})
            )
        elif any(tokens):
            # A cluster does not look ahead, so its last page may be empty.
            rest = tokens[0] and self.pair.real.send(
                Request("GET", request.path, query | {"continue": tokens[0]})
            )
            self.pair.expect_same("the last pages", rest and rest.body["items"], [])

    def watch(self) -> None:
        """From what exists, from now, or from an earlier moment."""
        path, query = self.pair.path(self.kind), {"watch": "true"} | self.selectors(WATCH_SELECTORS)
        if self.chance(0.3):
            return self.pair.open_watch(Request("GET", path, query | {"resourceVersion": "0"}), [])
        if self.kind not in self.moments or self.chance(0.5):
            answers = self.pair.play(Request("GET", path, {"fieldSelector": NOT_THE_ROOT_CERTIFICATE}))
            version = self.pair.bind("list", [it.body["metadata"]["resourceVersion"] for it in answers])
            states = [self.pair.current(self.pair.path(self.kind, name)) for name in NAMES]
            self.moments[self.kind] = version, [state for state in states if state]
        version, existing = self.moments[self.kind]
        self.pair.open_watch(Request("GET", path, query | {"resourceVersion": version}), existing)


def pointers(value: dict, path: str = ""):
    """The JSON pointers of the fields that clients write, with their values."""
    for name, field in value.items():
        pointer = f"{path}/{name.replace('/', '~1')}"
        if pointer in ("/apiVersion", "/kind") or (path == "/metadata" and name not in kinds.METADATA):
            continue
        if pointer != "/metadata":
            yield pointer, field
        if isinstance(field, dict):
            yield from pointers(field, pointer)
