"""Builds Kubeless's objects, and writes them through the API in a namespace of a test's own."""

import base64
import hashlib
import json

from harness import web
from harness.cluster import SYSTEM, Cluster
from harness.namespace import Namespace
from harness.paths import Files, as_bytes, zipped
from harness.waiting import wait_until

API_VERSION = "kubeless.io/v1beta1"
FUNCTIONS = "functions.kubeless.io"
RUNTIMES = {"python": "python3.8", "node": "nodejs14"}
# The file of the default handler, `main.handle`.
MODULES = {"python": "main.py", "node": "main.js"}


def _kubeless(kind: str, name: str, spec: dict) -> dict:
    spec = {key.replace("_", "-"): value for key, value in spec.items()}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def returning(language: str, expression: str) -> str:
    """The code of `main.handle`."""
    if language == "python":
        return f"import os\n\n\ndef handle(event, context):\n    return {expression}\n"
    return f"exports.handle = async (event, context) => {expression};\n"


def function(name: str, language: str, code: str | Files, **spec) -> dict:
    """`code` is the text of one file, or the files of a zip. Keywords are fields of `spec`, with _ for -."""
    if isinstance(code, str):
        content = {"function": as_bytes(code).decode(), "function_content_type": "text"}
    else:
        content = {"function": encoded(zipped(code)), "function_content_type": "base64+zip"}
    defaults = {"runtime": RUNTIMES.get(language, language), "handler": "main.handle"}
    return _kubeless("Function", name, defaults | content | spec)


def deployment(pod: dict | None = None, replicas: int | None = None, **container) -> dict:
    """For a Function's `deployment`. Keywords are fields of its first container."""
    spec = {"template": {"spec": {"containers": [container]} | (pod or {})}}
    return {"spec": spec if replicas is None else spec | {"replicas": replicas}}


def http_trigger(name: str, function: str = "", **spec) -> dict:
    """For the Function of the same name, unless another is given."""
    return _kubeless("HTTPTrigger", name, {"function_name": function or name} | spec)


def cron_trigger(name: str, function: str = "", **spec) -> dict:
    return _kubeless(
        "CronJobTrigger", name, {"function_name": function or name, "schedule": "@hourly"} | spec
    )


def topic_trigger(kind: str, name: str, function: str = "") -> dict:
    """A KafkaTrigger or a NATSTrigger."""
    selector = {"matchLabels": {"function": function or name}}
    return _kubeless(kind, name, {"topic": "news", "functionSelector": selector})


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def checksum(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Home(Namespace):
    """Takes Kubeless's kinds, Secrets and ConfigMaps."""

    def path(self, kind: str, name: str = "") -> str:
        base = "/api/v1" if kind in ("Secret", "ConfigMap") else f"/apis/{API_VERSION}"
        return f"{base}/namespaces/{self.name}/{kind.lower()}s/{name}".rstrip("/")

    def post(self, manifest: dict) -> web.Reply:
        """It may be refused."""
        return self.api.request("POST", self.path(manifest["kind"]), manifest)

    def verdict(self, kind: str, name: str) -> dict:
        """Waits until the Ready condition is about the present spec, and is True or False."""

        def decided() -> dict | None:
            stored = self.get(kind, name)
            conditions = stored.get("status", {}).get("conditions", [])
            ready = next((it for it in conditions if it["type"] == "Ready"), {})
            is_current = ready.get("observedGeneration") == stored["metadata"]["generation"]
            return ready if is_current and ready["status"] != "Unknown" else None

        # The first use of a language installs its libraries.
        return wait_until(decided, 180)

    def outcome(self, manifest: dict) -> dict:
        """Writes the object, and returns its `verdict`."""
        self.put(manifest)
        return self.verdict(manifest["kind"], manifest["metadata"]["name"])

    def deploy(self, *manifests: dict) -> None:
        """Writes them all. Each Function and HTTPTrigger must become Ready."""
        for manifest in manifests:
            self.put(manifest)
        for manifest in (it for it in manifests if it["kind"] in ("Function", "HTTPTrigger")):
            ready = self.verdict(manifest["kind"], manifest["metadata"]["name"])
            assert ready["status"] == "True", f"{manifest['metadata']['name']}: {ready}"

    def url(self, function: str) -> str:
        """Where it answers with no trigger. A cluster's `internal` is the controller, which calls nothing."""
        on_cluster = f"http://hearth-private.{SYSTEM}.svc.cluster.local"
        side = on_cluster if isinstance(self.server, Cluster) else self.server.internal
        return f"{side}/kubeless-function/{self.name}/{function}"

    def call(self, function: str, method: str = "GET", **details) -> web.Reply:
        return web.request(self.url(function), method, **details)

    def observation(self, function: str) -> dict:
        """Its live counts, from the operator's API."""
        targets = web.get(
            f"{self.server.internal}/hearth/v1/targets", headers=self.server.authorization
        ).json()
        name = {"resource": FUNCTIONS, "namespace": self.name, "name": function}
        return next(it["observation"] for it in targets if it["name"] == name)

    def log(self, function: str) -> str:
        url = f"{self.server.internal}/hearth/v1/logs/{FUNCTIONS}/{self.name}/{function}"
        lines = web.get(url, headers=self.server.authorization).text.splitlines()
        return "\n".join(json.loads(line)["text"] for line in lines)
