"""What the soak deploys, and each thing that it then does over and over. Each checks its answer."""

import itertools
import os
from collections.abc import Callable
from urllib.parse import urlsplit

from e2e import probe
from e2e.knative.space import mapping
from e2e.public.fronted import https_url
from e2e.public.mirrors import annotated, bearer
from harness import PATIENCE, REPOSITORY, Server, apps, certificates, knative, manifests, web
from websockets.sync.client import connect

ROOM = REPOSITORY / "tests/e2e/functions/room.js"
HOST, KEY = "soak.example", "k" * 32
RULES = {"auth-keys": "keys", "rate-limit": "100/s"}
BODY = os.urandom(200_000)


class Traffic:
    def __init__(self, server: Server):
        self.server = server
        self._versions = itertools.count(1)
        self._authority = certificates.Authority(server.folder)
        self._tls = self._authority.context()

    def deploy(self) -> None:
        apps.load(self.server)
        self.server.apply(
            *(manifests.environment(language, language, poolsize=2) for language in probe.EXTENSIONS),
            *self._probe("python", "python"),
            *self._probe("node", "node", requestsPerPod=16),
            *self._probe("cold", "python", idletimeout=1),
            *self._probe("faulty", "python", functionTimeout=1),
            *self._function("room", "node", ROOM.read_text(), streaming={}, requestsPerPod=16),
            manifests.event_trigger("TimeTrigger", "node", cron="@every 1s"),
            self._service("box", "first"),
            manifests.secret("keys", soak=KEY),
            self._authority.issue(HOST).secret("certificate"),
            annotated(mapping(HOST, "box", tls={"secretName": "certificate"}), RULES),
        )

    def chores(self) -> dict[Callable[[], None], float]:
        """Each with the seconds between its turns."""
        return {
            self.call_functions: 0.25,
            self.call_container: 0.25,
            self.call_by_https: 0.5,
            self.renew_certificate: 30,
            self.stream: 2,
            self.start_cold: 2.5,
            self.be_refused: 1,
            self.crash_and_time_out: 7,
            self.cancel: 2,
            self.chat: 2,
            self.redeploy: 15,
            self.create_and_delete: 12,
            self.read_as_operator: 10,
        }

    def call_functions(self) -> None:
        for language in probe.EXTENSIONS:
            with web.Connection(self._url(language)) as connection:
                for path in ("/", "/say?text=hello", "/status?code=200"):
                    _expect(connection.request(path), 200)

    def call_container(self) -> None:
        web.get(self._host("box"))

    def call_by_https(self) -> None:
        with certificates.connection(https_url(self.server), HOST, self._tls) as connection:
            _expect(connection.request("/", headers=bearer(KEY)), 200)
            _expect(connection.request("/"), 401)

    def renew_certificate(self) -> None:
        self.server.apply(self._authority.issue(HOST).secret("certificate"))

    def stream(self) -> None:
        web.get(self._url("node/digest"), method="POST", body=BODY)
        web.get(self._host("box") + "/protocols/echo", method="POST", body=BODY)
        assert len(web.get(self._url("python/download?mebibytes=1")).body) == 1 << 20

    def start_cold(self) -> None:
        web.get(self._url("cold"))

    def be_refused(self) -> None:
        _expect(web.request(self._url(f"nothing-{os.urandom(4).hex()}")), 404)
        _expect(web.request(self._url("python"), "DELETE"), 405)
        _expect(web.request(self._url("node/throw")), 500)

    def crash_and_time_out(self) -> None:
        assert web.request(self._url("faulty/exit")).reason == "instance_exited"
        assert web.request(self._url("faulty/sleep?seconds=30")).reason == "function_timeout"

    def cancel(self) -> None:
        with web.Connection(self._url("node")) as connection:
            connection.send("/ticks").response().read(2)
        for url in (self._url("python/sleep?seconds=0.1"), self._host("box") + "/protocols/stall"):
            with web.Connection(url) as connection:
                connection.send()

    def chat(self) -> None:
        with connect(self._url("room").replace("http", "ws", 1), proxy=None, open_timeout=PATIENCE) as ws:
            ws.recv(PATIENCE)
            ws.send("hello")
            assert ws.recv(PATIENCE) == "hello"

    def redeploy(self) -> None:
        version = f"v{next(self._versions)}"
        self.server.apply(*self._probe("python", "python", version))
        assert web.get(self._url("python")).json()["version"] == version

    def create_and_delete(self) -> None:
        """Under a new name each time, so that whatever is kept by name shows."""
        name = f"passing-{next(self._versions)}"
        objects = [*self._probe(name, "python", name), self._service(f"{name}-box", name)]
        self.server.apply(*objects)
        web.get(self._url(name))
        web.get(self._host(f"{name}-box"))
        # Not `hearth delete`, which leaves a Package that it did not make.
        self.server.remove(*reversed(objects))

    def read_as_operator(self) -> None:
        web.get(f"{self.server.internal}/metrics", headers=self.server.authorization)
        self.server.run("list")

    def _url(self, path: str) -> str:
        return f"{self.server.gateway}/{path}"

    def _host(self, service: str) -> str:
        return f"http://{service}.default.localhost:{urlsplit(self.server.gateway).port}"

    def _probe(self, name: str, language: str, version: str = "first", **spec) -> list[dict]:
        return self._function(name, language, probe.source(language, version), **spec)

    @staticmethod
    def _function(name: str, language: str, code: str, **spec) -> list[dict]:
        function = manifests.function(name, language, **spec)
        return [manifests.package(name, language, code), function, manifests.trigger(name)]

    @staticmethod
    def _service(name: str, version: str) -> dict:
        return knative.service(name, knative.container(env={"VERSION": version}))


def _expect(reply: web.Reply, status: int) -> None:
    assert reply.status == status, reply
