"""A subject on a server, as the objects of its platform."""

import abc
import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness import Server, kubeless, manifests, web
from harness.cluster import Cluster
from harness.paths import zipped_folder
from languages.rows import FILE, SECRET, VARIABLE, Row
from languages.subject import Subject


class Deployed(abc.ABC):
    """Its Function has the name `name`, and others with the same code have a suffix."""

    # What hearth answers for a call that takes too long.
    timeout_status: int
    id_header: str
    # The suffix of the Function that has the Secret as a file.
    with_secret_file: str

    def __init__(self, hearth: Server, subject: Subject, project: Path):
        self.hearth, self.subject, self.project = hearth, subject, project
        self.name = f"subject-{subject.worker}"
        self.archive = zipped_folder(project)
        self.secret = manifests.secret(self.name, password=SECRET)
        self.variables = [
            *manifests.variables(MOTTO=VARIABLE, **subject.variables),
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": self.name, "key": "password"}}},
        ]

    @abc.abstractmethod
    def objects(self, archive: bytes) -> list[dict]:
        """All that it needs to serve that code."""

    @abc.abstractmethod
    def variant(self, suffix: str, entrypoint: str = "", timeout: int = 60) -> list[dict]:
        """A Function and its route. It shares the build."""

    @abc.abstractmethod
    def secret_file(self) -> str: ...

    @abc.abstractmethod
    def built_digest(self) -> str:
        """Of the archive that its instances run."""

    @contextlib.contextmanager
    def applied(self, objects: list[dict], check: bool = True) -> Iterator[subprocess.CompletedProcess]:
        try:
            yield self.hearth.apply(*objects, check=check)
        finally:
            self.hearth.remove(*reversed(objects))

    def send_in_every_way(self, project: Path) -> Iterator[subprocess.CompletedProcess]:
        """By each command that takes the platform's code. They may fail."""
        yield self.hearth.apply(*self.objects(zipped_folder(project)), check=False)

    def route(self, suffix: str = "") -> str:
        return f"/{self.hearth.namespace}/{self.name}{suffix}"

    def connect(self, suffix: str = "") -> web.Connection:
        return web.Connection(f"{self.hearth.gateway}{self.route(suffix)}/42")

    def call(self, row: Row, suffix: str = "") -> web.Reply:
        sent, headers = row.sent, {"event-type": row.action, **row.sent_headers}
        if sent == FILE:
            sent, suffix = self.secret_file(), self.with_secret_file
        if sent is not None:
            headers["Content-Type"] = row.sent_type
        method = row.method or ("GET" if sent is None else "POST")
        body = sent.encode() if isinstance(sent, str) else sent
        with self.connect(suffix) as connection:
            return connection.request(row.query and f"?{row.query}", method, body=body, headers=headers)

    def log(self) -> str:
        return self.hearth.logs(self.name)

    def log_of(self, reply: web.Reply) -> str:
        return self.hearth.run("logs", self.name, "--request", reply.headers[self.id_header]).stdout

    def request_ids(self) -> dict[str, str | None]:
        """By each line's text."""
        lines = map(json.loads, self.hearth.run("logs", self.name, "-o", "json").stdout.splitlines())
        return {line["text"]: line.get("request") for line in lines}

    def _stored(self, group: str, plural: str) -> dict:
        path = f"/apis/{group}/namespaces/{self.hearth.namespace}/{plural}/{self.name}"
        return self.hearth.kubernetes().call("GET", path)


class OnFission(Deployed):
    timeout_status = 504
    id_header = "X-Fission-Request-ID"
    with_secret_file = ""

    def objects(self, archive: bytes) -> list[dict]:
        builder = {"builder": {"image": self.subject.builder}} if self.subject.builder else {}
        spec = {"poolsize": 1} | builder | self.subject.environment
        environment = manifests.image_environment(self.name, self.subject.image, **spec)
        code = {"source" if builder else "deployment": self.hearth.upload(archive)}
        package = manifests.package(self.name, self.name, "")
        package["spec"] = {"environment": {"name": self.name}} | code
        return [self.secret, environment, package, *self.variant("")]

    def variant(self, suffix: str, entrypoint: str = "", timeout: int = 60) -> list[dict]:
        name, entrypoint = self.name + suffix, entrypoint or self.subject.entrypoint
        spec = {"env": self.variables, "secrets": [{"name": self.name}], "functionTimeout": timeout}
        route = {"relativeurl": self.route(suffix) + "/{id}", "methods": ["GET", "POST", "DELETE"]}
        return [
            manifests.function(name, self.name, self.name, entrypoint, concurrency=2, **spec),
            manifests.trigger(name, **route),
        ]

    def send_in_every_way(self, project: Path) -> Iterator[subprocess.CompletedProcess]:
        yield from super().send_in_every_way(project)
        # On a cluster, the Environment that `deploy` makes would cost a pool and a builder of pods.
        if isinstance(self.hearth, Cluster):
            return
        name, language = f"{self.name}-deployed", self.subject.worker
        flags = [f"--name={name}", f"--language={language}", f"--entrypoint={self.subject.entrypoint}"]
        result = self.hearth.run("deploy", project, *flags, check=False)
        self.hearth.run("delete", name, check=False)
        self.hearth.remove(manifests.image_environment(language, self.subject.image))
        yield result

    def secret_file(self) -> str:
        return f"/secrets/{self.hearth.namespace}/{self.name}/password"

    def built_digest(self) -> str:
        url = self._stored("fission.io/v1", "packages")["spec"]["deployment"]["url"]
        return parse_qs(urlsplit(url).query)["id"][0]


class OnKubeless(Deployed):
    timeout_status = 408
    id_header = "X-Request-Id"
    # A Function with a volume does not start from the pool, which the other rows should.
    with_secret_file = "-mounted"

    def objects(self, archive: bytes) -> list[dict]:
        volumes = {"volumes": [{"name": "secret", "secret": {"secretName": self.name}}]}
        mounts = [{"name": "secret", "mountPath": "/mounted"}]
        mounted = kubeless.deployment(volumes, env=self.variables, volumeMounts=mounts)
        return [
            self.secret,
            *self._routed("", archive),
            *self._routed(self.with_secret_file, self.archive, deployment=mounted),
        ]

    def variant(self, suffix: str, entrypoint: str = "", timeout: int = 60) -> list[dict]:
        handler = entrypoint or self.subject.entrypoint
        return self._routed(suffix, self.archive, handler=handler, timeout=str(timeout))

    def _routed(self, suffix: str, archive: bytes, **changes) -> list[dict]:
        spec = {
            "handler": self.subject.entrypoint,
            "function": kubeless.encoded(archive),
            "function_content_type": "base64+zip+deps",
            "deployment": kubeless.deployment(env=self.variables),
        }
        return [
            kubeless.function(self.name + suffix, self.subject.runtime, "", **spec | changes),
            kubeless.http_trigger(self.name + suffix, path=self.route(suffix)[1:]),
        ]

    def secret_file(self) -> str:
        return "/mounted/password"

    def built_digest(self) -> str:
        status = self._stored(kubeless.API_VERSION, "functions")["status"]
        return status.get("built") or status["prepared"]
