"""A Knative Service, and the live counts of its instances."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Server, knative, wait_until, web


class Fleet(contextlib.AbstractContextManager):
    def __init__(self, server: Server, name: str):
        self.server, self.name, self.api = server, name, server.kubernetes()
        self.url = server.gateway.replace("127.0.0.1", f"{name}.default.localhost")
        self._connections = contextlib.ExitStack()

    def __exit__(self, *_: object) -> None:
        self._connections.close()
        self.api.request("DELETE", f"{knative.SERVING}/services/{self.name}")

    def apply(self, *containers: dict, concurrency: int = 0, **scaling: object) -> "Fleet":
        """Keywords are autoscaling annotations. The window is the shortest that Knative allows."""
        annotations = knative.scaling(**{"window": "6s", **scaling})
        spec = {"annotations": annotations, "containerConcurrency": concurrency}
        self.server.apply(knative.service(self.name, *containers, **spec))
        return self

    def count(self, what: str = "instances") -> int:
        """Over all its revisions."""
        targets = web.get(
            f"{self.server.internal}/hearth/v1/targets", headers=self.server.authorization
        ).json()
        own = [it for it in targets if it["name"]["name"].rpartition("-")[0] == self.name]
        return sum(it["observation"][what] for it in own)

    def wait_for(self, **counts: int) -> None:
        wait_until(lambda: {what: self.count(what) for what in counts} == counts)

    def hold(self, gate, count: int = 1) -> list[web.Connection]:
        """Sends requests that wait at the gate."""
        connections = [self._connections.enter_context(web.Connection(self.url)) for _ in range(count)]
        return [connection.send(f"/wait?{gate.query}") for connection in connections]

    @contextlib.contextmanager
    def under_load(self, clients: int, path: str = "/") -> Iterator[list[list[web.Reply]]]:
        """Yields each client's replies as they come. All of them must be 200."""
        done, replies = threading.Event(), [[] for _ in range(clients)]

        def client(own: list[web.Reply]) -> None:
            with web.Connection(self.url) as connection:
                while not done.is_set():
                    own.append(connection.request(path))

        with ThreadPoolExecutor(clients) as pool:
            results = pool.map(client, replies)
            try:
                yield replies
            finally:
                done.set()
        list(results)
        assert Counter(reply.reason or reply.status for own in replies for reply in own).keys() == {200}
