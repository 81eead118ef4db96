"""One Knative Service, seen through its first Revision."""

from urllib.parse import urlsplit

from harness import knative, web
from harness.kubernetes import CORE
from harness.server import Server
from harness.waiting import wait_until


def claim(name: str, **spec) -> dict:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


class Subject:
    def __init__(self, server: Server, name: str):
        self.server, self.name, self.revision = server, name, f"{name}-00001"
        self.service_path = f"{knative.SERVING}/services/{name}"

    @property
    def path(self) -> str:
        return f"{knative.SERVING}/revisions/{self.revision}"

    @property
    def url(self) -> str:
        return f"http://{self.name}.default.localhost:{urlsplit(self.server.gateway).port}"

    def call(self, method: str, path: str, content: dict | None = None) -> dict:
        return self.server.kubernetes().call(method, path, content)

    def create(self, *containers: dict, **template) -> "Subject":
        """Takes what `knative.service` takes, and does not wait."""
        self.call("POST", f"{knative.SERVING}/services", knative.service(self.name, *containers, **template))
        return self

    def update(self, **annotations: str) -> "Subject":
        """Makes a second Revision, and follows that."""
        self.call(
            "PATCH", self.service_path, {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        )
        self.revision = f"{self.name}-00002"
        return self

    def delete(self) -> None:
        self.server.kubernetes().request("DELETE", self.service_path)
        wait_until(lambda: self.server.kubernetes().request("GET", self.path).status == 404)

    def annotate(self, annotations: dict[str, str]) -> None:
        self.call("PATCH", self.path, {"metadata": {"annotations": annotations}})

    def status(self, path: str = "") -> dict:
        status = self.server.kubernetes().request("GET", path or self.path).json().get("status")
        return status if isinstance(status, dict) else {}

    def condition(self, kind: str = "Ready", path: str = "") -> dict:
        return next((it for it in self.status(path).get("conditions", []) if it["type"] == kind), {})

    def message_once(self, reason: str, holding: str = "", kind: str = "Ready") -> str:
        """Waits until the condition has this reason and its message holds this text."""
        seen = {}

        def has_come() -> bool:
            seen.update(self.condition(kind))
            return seen.get("reason") == reason and holding in seen.get("message", "")

        try:
            wait_until(has_come)
        except AssertionError:
            raise AssertionError(f"wanted {reason} with {holding!r}, and last saw {seen}") from None
        return seen.get("message", "")

    def serving(self) -> "Subject":
        """Waits until the Service sends its requests to the Revision."""

        def is_routed() -> bool:
            routed = [it["revisionName"] for it in self.status(self.service_path).get("traffic", [])]
            return routed == [self.revision] and self.condition(path=self.service_path)["status"] == "True"

        try:
            wait_until(is_routed)
        except AssertionError:
            raise AssertionError(f"{self.revision} does not serve: {self.condition()}") from None
        return self

    def get(self, path: str = "") -> str:
        return web.get(self.url + path).text

    def file(self, path: str) -> str:
        return web.get(f"{self.url}/box/read?path={path}").json()

    def pods(self) -> list[dict]:
        return self.call("GET", f"{CORE}/pods?labelSelector=serving.knative.dev/revision={self.revision}")[
            "items"
        ]

    def whole_log(self) -> web.Reply:
        path = f"/hearth/v1/logs/revisions.serving.knative.dev/default/{self.revision}"
        return web.request(self.server.internal + path, headers=self.server.authorization)

    def log(self, container: str = "") -> str:
        """Of its newest Pod."""
        pod = self.pods()[-1]["metadata"]["name"]
        query = f"?container={container}" if container else ""
        return self.server.kubernetes().request("GET", f"{CORE}/pods/{pod}/log{query}").text
