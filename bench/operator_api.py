"""What an operator can ask of a running hearth: its live counts, and changes to its objects."""

import base64
import json
import re
import ssl
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bench.errors import BenchError
from bench.procfs import wait_until

OBJECTS = "/apis/fission.io/v1/namespaces/default"
SERVICES = "/apis/serving.knative.dev/v1/namespaces/default/services"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Counts:
    instances: int
    cold_starts: int
    requests: int


class OperatorApi:
    def __init__(self, data_dir: Path) -> None:
        self._endpoints = json.loads((data_dir / "endpoints.json").read_text())
        kubeconfig = (data_dir / "kubeconfig").read_text()
        self._token = _scalar(kubeconfig, "token")
        authority = base64.b64decode(_scalar(kubeconfig, "certificate-authority-data"))
        self._tls = ssl.create_default_context(cadata=authority.decode())

    @property
    def gateway_port(self) -> int:
        return int(self._endpoints["gateway"].rpartition(":")[2])

    def counts(self) -> dict[str, Counts]:
        """By the name of a function or a revision."""
        targets = self._call("internal", "GET", "/hearth/v1/targets")
        seen = {it["name"]["name"]: it["observation"] for it in targets}
        return {name: Counts(it["instances"], it["coldStarts"], it["requests"]) for name, it in seen.items()}

    def metrics(self) -> str:
        return self._send("internal", "GET", "/metrics", None).decode()

    def recorded_failures(self, resource: str, name: str) -> Any:
        """The first few of a trigger."""
        return self._call(
            "internal", "GET", f"/hearth/v1/triggers/{resource}.fission.io/default/{name}/failures"
        )

    def read(self, resource: str, name: str) -> Any:
        return self._call("api", "GET", f"{OBJECTS}/{resource}/{name}")

    def create(self, kind: str, name: str, spec: dict[str, object]) -> None:
        """One of Fission's objects. Does not wait for it."""
        manifest = {"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        self._call("api", "POST", f"{OBJECTS}/{kind.lower()}s", json.dumps(manifest))

    def delete(self, resource: str, name: str) -> None:
        self._call("api", "DELETE", f"{OBJECTS}/{resource}/{name}")

    def count_ready(self, resource: str) -> int:
        return sum(map(_is_ready, self._call("api", "GET", f"{OBJECTS}/{resource}")["items"]))

    def service(self, name: str) -> Any:
        return self._call("api", "GET", f"{SERVICES}/{name}")

    def create_service(self, manifest: dict[str, object]) -> None:
        self._call("api", "POST", SERVICES, json.dumps(manifest))

    def wait_for_service(self, name: str) -> None:
        wait_until(lambda: _is_ready(self.service(name)), f"the Service {name} to be ready")

    def change(self, resource: str, name: str, spec: dict[str, int]) -> None:
        """Merges fields into an object's spec, and waits until they are in force."""
        self._call("api", "PATCH", f"{OBJECTS}/{resource}/{name}", json.dumps({"spec": spec}))
        wait_until(lambda: _is_ready(self.read(resource, name)), f"{resource}/{name} to take {spec}")

    def _call(self, listener: str, method: str, path: str, content: str | None = None) -> Any:
        return json.loads(self._send(listener, method, path, content))

    def _send(self, listener: str, method: str, path: str, content: str | None) -> bytes:
        url = urlsplit(self._endpoints[listener])
        connection = (
            HTTPSConnection(url.netloc, timeout=TIMEOUT_SECONDS, context=self._tls)
            if url.scheme == "https"
            else HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)
        )
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        try:
            connection.request(method, path, content, headers)
            reply = connection.getresponse()
            body = reply.read()
        finally:
            connection.close()
        if reply.status not in (200, 201):
            raise BenchError(f"{method} {path} gave {reply.status}: {body[:300]!r}")
        return body


def _is_ready(found: Any) -> bool:
    status = found.get("status", {})
    return status.get("observedGeneration") == found["metadata"]["generation"] and any(
        (it["type"], it["status"]) == ("Ready", "True") for it in status["conditions"]
    )


def _scalar(kubeconfig: str, key: str) -> str:
    found = re.search(rf'^\s*{key}: "?([^"\s]+)', kubeconfig, re.MULTILINE)
    if not found:
        raise BenchError(f"hearth's kubeconfig has no {key}")
    return found[1]
