"""The kinds that are compared, and random objects of them.

Keys and values are few, so that writers often meet on a field, and often agree on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

FINALIZERS = ["example.com/a", "example.com/b", "example.com/c", "example.com/d"]
LABELS = {"tier": ["web", "db"], "team": ["a", "b", ""], "example.com/size": ["1", "5"]}
METADATA = ["labels", "annotations", "finalizers", "ownerReferences"]


def some(random: Random, choices: dict[str, list], share: float = 0.5) -> dict:
    return {key: random.choice(values) for key, values in choices.items() if random.random() < share}


def few(random: Random, choices: list) -> list:
    return random.sample(choices, random.randint(0, min(3, len(choices))))


def owner(random: Random, number: int) -> dict:
    """Of a kind that neither server has, so that neither collects the object."""
    identity = {
        "apiVersion": "example.com/v1",
        "kind": "Owner",
        "name": f"o{number}",
        "uid": f"owner-{number}",
    }
    return identity | some(random, {"blockOwnerDeletion": [True, False]})


def metadata(random: Random) -> dict:
    fields = some(random, {"labels": [some(random, LABELS)]}, 0.7)
    rarer = {
        "annotations": [some(random, {"note": ["x", "y"], "example.com/link": ["a b", "é"]})],
        "finalizers": [few(random, FINALIZERS)],
        "ownerReferences": [[owner(random, number) for number in few(random, [1, 2, 3])]],
    }
    return fields | some(random, rarer, 0.3)


def config_map(random: Random) -> dict:
    fields = some(random, {"data": [some(random, {"a": ["1", "2"], "b.txt": ["x\n", ""], "c": ["3"]})]}, 0.8)
    fields |= some(random, {"binaryData": [some(random, {"bin": ["AAE=", "/w=="]})]}, 0.2)
    return fields | some(random, {"immutable": [True, False]}, 0.04)


def secret(random: Random) -> dict:
    fields = some(random, {"data": [some(random, {"a": ["MQ==", "Mg=="], "b": ["eA==", ""]})]}, 0.7)
    fields |= some(random, {"stringData": [some(random, {"a": ["1", "3"], "c": ["x"]})]}, 0.3)
    fields |= some(random, {"type": ["Opaque", "Opaque", "example.com/other"]}, 0.15)
    return fields | some(random, {"immutable": [True, False]}, 0.04)


def function(random: Random) -> dict:
    required = {
        "environment": [{"name": "python"}, {"name": "python"}, {"name": "node"}],
        "package": [{"packageref": {"name": "code"}} | some(random, {"functionName": ["main", "other"]})],
    }
    mounts = [{"name": name} | some(random, {"mountPath": ["x", "y"]}) for name in few(random, list("abcd"))]
    optional = {
        "functionTimeout": [30, 60],
        "concurrency": [1, 5],
        "secrets": [mounts],
        "env": [[{"name": name, "value": "1"} for name in few(random, ["A", "B"])]],
        "resources": [some(random, {"limits": [some(random, {"cpu": ["1", "2"], "memory": ["64Mi"]})]}, 0.9)],
    }
    return {"spec": some(random, required, 0.92) | some(random, optional, 0.4)}


def status(random: Random) -> dict:
    conditions = [
        {"type": name} | some(random, {"status": ["True", "False"], "reason": ["Why"]}, 0.7)
        for name in few(random, ["Ready", "Built", "Audited"])
    ]
    return some(random, {"observedGeneration": [1, 2], "conditions": [conditions]}, 0.7)


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    content: Callable[[Random], dict]

    @property
    def is_custom(self) -> bool:
        return "/" in self.api_version

    def collection(self, namespace: str) -> str:
        root = "apis" if self.is_custom else "api"
        return f"/{root}/{self.api_version}/namespaces/{namespace}/{self.name.lower()}s"

    def blank(self, name: str) -> dict:
        """The least that is valid."""
        spec = {"environment": {"name": "python"}, "package": {"packageref": {"name": "code"}}}
        head = {"apiVersion": self.api_version, "kind": self.name, "metadata": {"name": name}}
        return head | ({"spec": spec} if self.is_custom else {})

    def object(self, random: Random, name: str) -> dict:
        fields = self.blank(name) | self.content(random) | {"metadata": {"name": name} | metadata(random)}
        return fields | ({"status": status(random)} if self.is_custom and random.random() < 0.3 else {})


CONFIG_MAP = Kind("v1", "ConfigMap", config_map)
SECRET = Kind("v1", "Secret", secret)
FUNCTION = Kind("fission.io/v1", "Function", function)
KINDS = [CONFIG_MAP, SECRET, FUNCTION]


def function_definition() -> dict:
    """A CRD for the part of a Function that `function` writes, with the rules that hearth has for it."""

    def struct(*required: str, **properties: dict) -> dict:
        return {"type": "object", "required": required, "properties": properties}

    def keyed(key: str, **properties: dict) -> dict:
        merging = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
        return {"type": "array", "items": struct(key, **{key: text}, **properties), **merging}

    text, count = {"type": "string"}, {"type": "integer", "minimum": 0}
    spec = struct(
        "environment",
        "package",
        environment=struct("name", name=text),
        package=struct("packageref", packageref=struct("name", name=text), functionName=text),
        functionTimeout=count,
        concurrency=count,
        secrets=keyed("name", mountPath=text),
        env={"type": "array", "items": struct("name", name=text, value=text)},
        resources=struct(limits={"type": "object", "additionalProperties": text}),
    )
    observed = struct(observedGeneration=count, conditions=keyed("type", status=text, reason=text))
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": struct("spec", spec=spec, status=observed)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "functions.fission.io"},
        "spec": {
            "group": "fission.io",
            "scope": "Namespaced",
            "names": {"kind": "Function", "plural": "functions"},
            "versions": [version],
        },
    }
