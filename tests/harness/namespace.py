"""A namespace of a test's own, in which it writes objects through the API."""

import abc
import contextlib

from harness.server import Server
from harness.waiting import wait_until


class Namespace(contextlib.AbstractContextManager):
    def __init__(self, server: Server, name: str):
        self.server, self.name, self.api = server, name, server.kubernetes()
        self.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def __exit__(self, *_: object) -> None:
        reply = self.api.request("DELETE", f"/api/v1/namespaces/{self.name}")
        # The test may have deleted it.
        assert reply.status in (200, 404, 409), reply

    def restart(self) -> None:
        self.server.kill()
        self.api = self.server.start().kubernetes()

    @abc.abstractmethod
    def path(self, kind: str, name: str = "") -> str:
        """In the API, of one object or of all of the kind."""

    def get(self, kind: str, name: str) -> dict:
        return self.api.call("GET", self.path(kind, name))

    def names(self, kind: str) -> list[str]:
        return self.api.names(self.path(kind))

    def patch(self, kind: str, name: str, **changes: dict) -> dict:
        return self.api.call("PATCH", self.path(kind, name), changes)

    def delete(self, kind: str, name: str, policy: str = "Background") -> None:
        self.api.call("DELETE", self.path(kind, name), {"propagationPolicy": policy})

    def put(self, manifest: dict) -> dict:
        """Creates the object, or replaces all of it. Does not wait for it."""

        def attempt() -> dict | None:
            kind, metadata = manifest["kind"], manifest["metadata"]
            reply = self.api.request("POST", self.path(kind), manifest)
            if reply.status == 409:
                version = {"resourceVersion": self.get(kind, metadata["name"])["metadata"]["resourceVersion"]}
                replacement = manifest | {"metadata": metadata | version}
                reply = self.api.request("PUT", self.path(kind, metadata["name"]), replacement)
            assert reply.status in (200, 201, 409), reply
            return reply.json() if reply.status != 409 else None

        return wait_until(attempt)
