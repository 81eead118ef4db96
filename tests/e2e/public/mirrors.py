"""In each dialect, a workload that answers with the headers it got, and routes with rules that lead to it."""

import base64
import contextlib
import hashlib
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

from e2e.knative.space import Space
from harness import PATIENCE, Server, apps, knative, kubeless, manifests, web

KUBELESS_MIRROR = """
exports.handle = (event) => {
    const headers = Object.entries(event.extensions.request.headers);
    return { headers: Object.fromEntries(headers.map(([name, value]) => [name, [value]])) };
};
"""


def annotated(manifest: dict, rules: dict[str, str]) -> dict:
    manifest["metadata"]["annotations"] = {f"hearth/{name}": value for name, value in rules.items()}
    return manifest


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


def htpasswd(user: str, password: str) -> str:
    return f"{user}:{{SHA}}{base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()}\n"


def seen(reply: web.Reply) -> dict[str, str]:
    """The headers that the workload got, with their names in lower case."""
    assert reply.status == 200, reply
    return {name.lower(): ", ".join(values) for name, values in reply.json()["headers"].items()}


def as_written(server: Server, line: str, *headers: str) -> web.Reply:
    """Sends the public side a request that no client has tidied."""
    with socket.create_connection(("127.0.0.1", urlsplit(server.gateway).port), PATIENCE) as connection:
        connection.sendall("\r\n".join([f"{line} HTTP/1.1", *headers, "", ""]).encode())
        response = HTTPResponse(connection, method=line.split()[0])
        response.begin()
        return web.Reply.read(response)


class Mirrors(contextlib.AbstractContextManager):
    """A namespace in which each workload is called `mirror` and its dialect, and is made on first use."""

    def __init__(self, server: Server, namespace: str):
        self.space, self.server = Space(server, namespace), server.within(namespace)
        self.namespace, self._made = namespace, set()

    def __exit__(self, *_: object) -> None:
        self.space.__exit__()

    def route(self, dialect: str, name: str, rules: dict[str, str], *more: dict, check: bool = True) -> str:
        """Applies it with `more`, and returns the URL at which the headers are mirrored."""
        workload, route, url = getattr(self, f"_{dialect}")(f"mirror-{dialect}", name)
        if dialect not in self._made:
            self.server.apply(workload)
            self._made.add(dialect)
        self.server.apply(*more, annotated(route, rules), check=check)
        return url

    def _fission(self, workload: str, name: str) -> tuple[dict, dict, str]:
        function = manifests.container_function(workload, {"image": apps.SERVER_IMAGE})
        return function, manifests.trigger(name, workload), f"{self.server.gateway}/{name}/request/"

    def _kubeless(self, workload: str, name: str) -> tuple[dict, dict, str]:
        function = kubeless.function(workload, "node", KUBELESS_MIRROR)
        return function, kubeless.http_trigger(name, workload, path=name), f"{self.server.gateway}/{name}"

    def _knative(self, workload: str, name: str) -> tuple[dict, dict, str]:
        route = manifests.knative(
            "Route", name, {"traffic": [{"configurationName": workload, "percent": 100}]}
        )
        return knative.service(workload), route, f"{self.space.url(name)}/request/"
