"""Runs `functions/probe.*`, so that one test serves for every language."""

import contextlib
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from harness import Server, manifests, wait_until, web
from harness.gate import Gate

EXTENSIONS = {"python": "py", "node": "js"}


def source(language: str, version: str = "first") -> str:
    text = (Path(__file__).parent / f"functions/probe.{EXTENSIONS[language]}").read_text()
    return text.replace('VERSION = "first"', f'VERSION = "{version}"')


class Probe(contextlib.ExitStack):
    """One function in namespace `default`, routed at `/<name>`. Closing it hangs up on its requests."""

    def __init__(self, server: Server, name: str, language: str):
        super().__init__()
        self.server, self.name, self.language = server, name, language

    @property
    def url(self) -> str:
        return f"{self.server.gateway}/{self.name}"

    def objects(self, *extras: dict, version: str = "first", code: str = "", **spec) -> list[dict]:
        """An Environment among `extras` stands in for the one that all probes share."""
        shared = manifests.environment(f"probes-{self.language}", self.language, poolsize=3)
        environment = next((extra for extra in extras if extra["kind"] == "Environment"), shared)
        environment_name = environment["metadata"]["name"]
        return [
            environment,
            *(extra for extra in extras if extra is not environment),
            manifests.package(self.name, environment_name, code or source(self.language, version)),
            manifests.function(self.name, environment_name, **spec),
            manifests.trigger(self.name),
        ]

    def apply(self, *extras: dict, **options) -> "Probe":
        self.server.apply(*self.objects(*extras, **options))
        return self

    def try_apply(self, *extras: dict, **options) -> subprocess.CompletedProcess:
        return self.server.apply(*self.objects(*extras, **options), check=False)

    def write(self, folder: Path, version: str = "first", code: str = "") -> Path:
        """Returns a file that `deploy` names after this probe."""
        path = folder / f"{self.name}.{EXTENSIONS[self.language]}"
        path.write_text(code or source(self.language, version))
        return path

    def deploy(self, folder: Path, *flags: str, version: str = "first") -> "Probe":
        self.server.deploy(self.write(folder, version), *flags)
        return self

    def get(self, path: str = "/", /, **query) -> dict:
        return web.get(f"{self.url}{path}?{urlencode(query)}").json()

    def request(self, path: str = "/", method: str = "GET", **details) -> web.Reply:
        return web.request(self.url + path, method, **details)

    def connect(self) -> web.Connection:
        connection = self.enter_context(web.Connection(self.url))
        connection.http.connect()
        return connection

    def hold(self, gate: Gate) -> web.Connection:
        """Starts a request that will wait at `gate`."""
        return self.connect().send(f"/hold?{gate.query}")

    def status(self) -> dict:
        return self.server.function(self.name)

    def wait_for(self, **fields) -> None:
        """Waits until `hearth list` shows these values."""
        __tracebackhide__ = True
        try:
            wait_until(lambda: fields.items() <= self.status().items())
        except AssertionError:
            raise AssertionError(f"waited for {fields}, but it is {self.status()}") from None

    def logs(self) -> str:
        return self.server.logs(self.name)
