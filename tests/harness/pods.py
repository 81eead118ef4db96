"""A pod on a real node, as it was when it was listed."""

import json
import os
import signal
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness import node
from harness.waiting import wait_until

if TYPE_CHECKING:
    from harness.cluster import Cluster


@dataclass(frozen=True)
class Pod:
    """An empty `container` stands for the first."""

    name: str
    manifest: dict = field(compare=False, repr=False)
    cluster: "Cluster" = field(compare=False, repr=False)

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.cluster.namespace}/pods/{self.name}"

    @property
    def ip(self) -> str:
        """A pod may serve before the kubelet has told its address."""
        return self.manifest["status"].get("podIP") or wait_until(
            lambda: self.cluster.kubernetes().call("GET", self.path)["status"].get("podIP")
        )

    @property
    def labels(self) -> dict[str, str]:
        return self.manifest["metadata"].get("labels", {})

    @property
    def containers(self) -> list[str]:
        return [it["name"] for it in self.manifest["spec"]["containers"]]

    @property
    def is_ready(self) -> bool:
        conditions = self.manifest["status"].get("conditions", [])
        return any((it["type"], it["status"]) == ("Ready", "True") for it in conditions)

    @property
    def is_terminating(self) -> bool:
        return "deletionTimestamp" in self.manifest["metadata"]

    @property
    def restarts(self) -> int:
        return sum(it["restartCount"] for it in self._statuses())

    def _statuses(self) -> list[dict]:
        status = self.manifest["status"]
        return status.get("containerStatuses", []) + status.get("initContainerStatuses", [])

    def exists(self) -> bool:
        return self.cluster.kubernetes().request("GET", self.path).status == 200

    def log(self, container: str = "", **options: object) -> str:
        """Keywords are those of the API, such as `tailLines`."""
        query = "".join(f"&{key}={json.dumps(value)}" for key, value in options.items())
        path = f"{self.path}/log?container={container or self.containers[0]}{query}"
        return self.cluster.kubernetes().request("GET", path).body.decode(errors="replace")

    def exec(self, *command: str, container: str = "") -> str:
        where = f"--container={container or self.containers[0]}"
        return self.cluster.kubectl("exec", self.name, where, "--", *command).stdout

    def delete(self, force: bool = False) -> None:
        self.cluster.kubernetes().call("DELETE", self.path, {"gracePeriodSeconds": 0} if force else {})

    def evict(self) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}}
        self.cluster.kubernetes().call("POST", f"{self.path}/eviction", eviction)

    def pid(self, container: str = "") -> int:
        """Of the container's first process, as this machine numbers it."""
        [status] = (it for it in self._statuses() if it["name"] == (container or self.containers[0]))
        identity = status["containerID"].removeprefix("containerd://")
        return next(it.pid for it in node.all_processes() if identity in it.read("cgroup"))

    def kill(self, container: str = "") -> None:
        """As a crash would. The kubelet starts the container again."""
        os.kill(self.pid(container), signal.SIGKILL)
