"""A namespace with functions that tell the test of each call, through its gatehouse."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from harness import Server, kubeless, manifests, wait_until
from harness.gate import Gatehouse
from harness.kubernetes import collections
from harness.namespace import Namespace

FISSION_FUNCTION = "recorder"
KUBELESS_FUNCTION = "listener"

REPORT = """
import json, socket


def report(method, url, headers, body):
    headers = {name.lower(): value for name, value in headers.items()}
    call = json.dumps({"method": method, "url": url, "headers": headers, "body": body})
    orders = [url.strip("/"), body.strip('"')]
    with socket.create_connection(ADDRESS) as connection:
        connection.sendall(f"{GATE} {call}\\n".encode())
        if "hold" in orders:
            connection.recv(1)
    return 500 if "fail" in orders else 200
"""
FISSION_HANDLER = """
from flask import request


def main():
    body = request.get_data(as_text=True)
    return f"got {body}", report(request.method, request.full_path.removesuffix("?"), request.headers, body)
"""
KUBELESS_HANDLER = """
import bottle


def handle(event, context):
    request = event["extensions"]["request"]
    body = request.body.read().decode()
    return bottle.HTTPResponse(f"got {body}", report(request.method, request.path, request.headers, body))
"""


@dataclass
class Call:
    """It gets 500 if its whole path or body is the word `fail`, and with `hold` it waits to be released."""

    method: str
    url: str
    headers: dict[str, str]
    body: str
    release: Callable[[], None]

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.headers["ce-time"])


def time_trigger(name: str, cron: str = "* * * * * *", **spec) -> dict:
    return manifests.event_trigger("TimeTrigger", name, FISSION_FUNCTION, cron=cron, **spec)


def watch_trigger(name: str, kind: str, **spec) -> dict:
    return manifests.event_trigger("KubernetesWatchTrigger", name, FISSION_FUNCTION, type=kind, **spec)


def cron_trigger(name: str, schedule: str = "@every 1s", **spec) -> dict:
    return kubeless.cron_trigger(name, KUBELESS_FUNCTION, schedule=schedule, **spec)


class Recorder(Namespace):
    def __init__(self, server: Server, name: str, gatehouse: Gatehouse):
        super().__init__(server, name)
        self.hearth, self._gate = server.within(name), gatehouse.gate(name)
        self._report = f"ADDRESS, GATE = {(gatehouse.host, gatehouse.port)!r}, {name!r}\n{REPORT}"
        self._collections = collections(self.api)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._gate.release_all()

    @property
    def fission_code(self) -> str:
        return self._report + FISSION_HANDLER

    def fission_function(self) -> list[dict]:
        return [
            manifests.environment("python", "python"),
            manifests.package(FISSION_FUNCTION, "python", self.fission_code),
            manifests.function(FISSION_FUNCTION, "python", requestsPerPod=10),
        ]

    def kubeless_function(self, name: str = KUBELESS_FUNCTION) -> dict:
        return kubeless.function(name, "python", self._report + KUBELESS_HANDLER)

    def path(self, kind: str, name: str = "") -> str:
        return f"{self._collections[kind.lower()].format(self.name)}/{name}".rstrip("/")

    def clear(self) -> None:
        """Deletes the event triggers."""
        for kind in ("Time", "KubernetesWatch", "MessageQueue", "CronJob", "Kafka", "NATS"):
            for name in self.names(f"{kind}Trigger"):
                self.api.request("DELETE", self.path(f"{kind}Trigger", name))
        self._gate.release_all()

    def calls(self, trigger: str) -> list[Call]:
        calls = (Call(**json.loads(it.instance), release=it.release) for it in list(self._gate.seen))
        return [it for it in calls if it.headers.get("ce-source", "").endswith(f"/{trigger}")]

    def await_calls(self, trigger: str, count: int = 1) -> list[Call]:
        wait_until(lambda: len(self.calls(trigger)) >= count)
        return self.calls(trigger)[:count]

    def await_ticks(self, trigger: str, count: int) -> None:
        """Lets time pass as the server sees it, for a test that something does not happen."""
        self.await_calls(trigger, len(self.calls(trigger)) + count)

    def await_status(self, kind: str, name: str, field: str) -> dict:
        """Returns the status once it has the field."""

        def having() -> dict | None:
            status = self.get(kind, name).get("status", {})
            return status if status.get(field) else None

        return wait_until(having)
