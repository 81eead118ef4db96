"""Talks to a server's Kubernetes API with nothing but its kubeconfig."""

import base64
import json
import re
import ssl
from pathlib import Path

from harness import web

FISSION = "/apis/fission.io/v1/namespaces/default"
CORE = "/api/v1/namespaces/default"


class Api:
    def __init__(self, kubeconfig: Path):
        fields = dict(re.findall(r'^ *([\w-]+): "?([^"\s]+)"?$', kubeconfig.read_text(), re.MULTILINE))
        authority = base64.b64decode(fields["certificate-authority-data"]).decode()
        self.url, self.token = fields["server"], fields["token"]
        self.tls = ssl.create_default_context(cadata=authority)

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def request(self, method: str, path: str, content: dict | None = None) -> web.Reply:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        body = None if content is None else json.dumps(content).encode()
        headers = {"Content-Type": kind, **self.authorization}
        return web.request(self.url + path, method, self.tls, body=body, headers=headers)

    def call(self, method: str, path: str, content: dict | None = None) -> dict:
        """Like `request`, but it must succeed."""
        reply = self.request(method, path, content)
        assert reply.status in (200, 201), f"{method} {path} gave {reply}"
        return reply.json()

    def names(self, path: str) -> list[str]:
        return [item["metadata"]["name"] for item in self.call("GET", path)["items"]]

    def ready_condition(self, path: str) -> dict:
        conditions = self.call("GET", path).get("status", {}).get("conditions", [])
        return next((condition for condition in conditions if condition["type"] == "Ready"), {})


def collections(api: Api) -> dict[str, str]:
    """The path of each kind's objects, with `{}` for a namespace, under every name that kubectl takes."""
    groups = api.call("GET", "/apis")["groups"]
    paths: dict[str, str] = {}
    versions = [(it["name"], f"/apis/{each['groupVersion']}") for it in groups for each in it["versions"]]
    for group, base in [("", "/api/v1"), *versions]:
        for it in api.call("GET", base)["resources"]:
            if "/" not in it["name"]:
                path = f"{base}{'/namespaces/{}' if it['namespaced'] else ''}/{it['name']}"
                for name in (it["name"], it["kind"].lower(), *it.get("shortNames", [])):
                    paths.setdefault(name, path)
                    paths.setdefault(f"{name}.{group}", path)
    return paths
