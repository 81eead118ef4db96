"""A Service whose container shows itself from inside. See tests/apps/server/box.go."""

from typing import Any
from urllib.parse import urlencode

from harness import Server, apps, images, knative, wait_until, web
from harness.kubernetes import CORE
from harness.processes import Process


def steps(*each: str, **fields) -> dict:
    """A container that takes these steps, and then serves."""
    return knative.container(args=["box", *each], **fields)


def mount(volume: str, path: str, **fields) -> dict:
    return {"name": volume, "mountPath": path, **fields}


class Box:
    def __init__(self, server: Server, name: str):
        self.server, self.name, self.api = server, name, server.kubernetes()
        self.url = server.gateway.replace("127.0.0.1", f"{name}.default.localhost")
        self.revision = f"{name}-00001"

    def image(self, *entries: images.Entry, **config) -> str:
        """The server's image with a further layer."""
        return self.load(apps.image("server", images.tar(*entries), **config))

    def load(self, manifest: images.Blob) -> str:
        return apps.load(self.server, f"dev.local/{self.name}", manifest)

    def create(self, *containers: dict, **spec) -> "Box":
        self.api.call("POST", f"{knative.SERVING}/services", knative.service(self.name, *containers, **spec))
        return self

    def serve(self, *containers: dict, **spec) -> "Box":
        return self.create(*containers, **spec).ready()

    def ready(self) -> "Box":
        wait_until(lambda: self.condition(f"services/{self.name}").get("status") in ("True", "False"))
        assert self.condition(f"services/{self.name}")["status"] == "True", self.condition()
        return self

    def fail(self, *containers: dict, **spec) -> dict:
        """The Ready condition of a Revision that must not start."""
        self.create(*containers, **spec)
        wait_until(lambda: self.condition().get("status") in ("True", "False"))
        assert self.condition()["status"] == "False"
        return self.condition()

    def condition(self, path: str = "") -> dict:
        """Ready, by default of its Revision."""
        path = f"{knative.SERVING}/{path or f'revisions/{self.revision}'}"
        return self.api.ready_condition(path) if self.api.request("GET", path).status == 200 else {}

    def says(self, words: str) -> str:
        """Waits until its Revision's status has these words, and returns all of that message."""
        return wait_until(lambda: words in (message := self.condition().get("message", "")) and message)

    def delete(self) -> None:
        self.api.request("DELETE", f"{knative.SERVING}/services/{self.name}")

    def request(self, action: str, path: object = "", value: object = "") -> web.Reply:
        return web.request(f"{self.url}/box/{action}?{urlencode({'path': path, 'value': value})}")

    def do(self, action: str, path: object = "", value: object = "") -> Any:
        reply = self.request(action, path, value)
        assert reply.status == 200, f"{action} {path} gave {reply}"
        return reply.json()

    def error(self, action: str, path: object = "", value: object = "") -> str:
        reply = self.request(action, path, value)
        assert reply.status == 409, f"{action} {path} gave {reply}"
        return reply.text

    def env(self) -> dict[str, str]:
        return dict(variable.split("=", 1) for variable in self.do("self")["env"])

    def processes(self) -> list[Process]:
        """Those of all its containers that have Knative's variables."""
        return [it for it in self.server.descendants() if f"K_SERVICE={self.name}\0" in it.read("environ")]

    def pod(self) -> dict:
        selector = f"labelSelector=serving.knative.dev/service={self.name}"
        return wait_until(lambda: self.api.call("GET", f"{CORE}/pods?{selector}")["items"])[0]

    def events(self) -> list[dict]:
        return self.api.call("GET", f"{CORE}/events?fieldSelector=involvedObject.name={self.revision}")[
            "items"
        ]

    def status_of(self, container: str = "user-container") -> dict:
        return {it["name"]: it for it in self.pod()["status"]["containerStatuses"]}[container]

    def log(self, container: str = "user-container") -> str:
        path = f"{CORE}/pods/{self.pod()['metadata']['name']}/log?container={container}"
        return self.api.request("GET", path).text
