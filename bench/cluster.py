"""A Kubernetes node of the benchmark's own, from scripts/test-cluster, with hearth installed on it."""

import ctypes
import json
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from bench import image, procfs
from bench.client import Endpoint
from bench.errors import BenchError
from bench.install import REPOSITORY
from bench.processes import output_of, run_aloud, say

SCRIPTS = REPOSITORY / "scripts"
IMAGES = REPOSITORY / "target" / "test-images"
HEARTH_IMAGE = "localhost/hearth:bench"
API_ADDRESS = "10.244.0.1:6443"
SYSTEM = "/api/v1/namespaces/hearth-system"
PODS = "/api/v1/namespaces/default/pods"
TIMEOUT_SECONDS = 60
CLONE_NEWNET = 0x40000000


class Cluster:
    def __init__(self, binary: Path, state: Path, init: int) -> None:
        self._init, self._scratch = init, state.parent
        self._command = [str(binary), f"--kubeconfig={state / 'pki/admin.kubeconfig'}"]
        self._tls = ssl.create_default_context(cafile=state / "pki/ca.crt")
        self._tls.load_cert_chain(state / "pki/admin.crt", state / "pki/admin.key")

    def run(self, *args: str | Path) -> str:
        return output_of([*self._command, *args])

    def apply(self, manifest: Mapping[str, object]) -> None:
        path = self._scratch / "manifest.json"
        path.write_text(json.dumps(manifest))
        self.run("apply", path)

    def connect(self) -> HTTPSConnection:
        return HTTPSConnection(API_ADDRESS, timeout=TIMEOUT_SECONDS, context=self._tls)

    def call(self, method: str, path: str, content: Mapping[str, object] | None = None) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        with closing(self.connect()) as connection:
            connection.request(method, path, json.dumps(content) if content else None, {"Content-Type": kind})
            reply = connection.getresponse()
            body = reply.read()
        if reply.status not in (200, 201):
            raise BenchError(f"{method} {path} gave {reply.status}: {body[:300]!r}")
        return json.loads(body)

    def pods(self, selector: str = "") -> Any:
        return self.call("GET", f"{PODS}?labelSelector={selector}")["items"]

    def public(self, path: str = "/", service: str = "") -> Endpoint:
        """Through the Service, and so through either gateway."""
        address = self.call("GET", f"{SYSTEM}/services/hearth-gateway")["spec"]["clusterIP"]
        return Endpoint(80, path, f"{service}.default.localhost" if service else address, address)

    def processes(self, role: str) -> list[procfs.Process]:
        """Those that run `hearth <role>`."""
        own = (it for it in procfs.family(self._init) if Path(it.program).name == "hearth")
        return [it for it in own if it.arguments[:1] == (role,)]

    def cpu_seconds(self) -> float:
        """Of Kubernetes and all that it runs."""
        return procfs.cpu_seconds(self._init)


def is_ready(found: Any) -> bool:
    conditions = found.get("status", {}).get("conditions", [])
    return any((it["type"], it["status"]) == ("Ready", "True") for it in conditions)


@contextmanager
def start_cluster(binary: Path) -> Iterator[Cluster]:
    """Meanwhile this thread, and all that it starts, is in the cluster's network."""
    if os.geteuid() != 0:
        raise BenchError("the cluster needs root")
    run_aloud([SCRIPTS / "test-cluster", "install"])
    run_aloud(["env", f"HEARTH_BIN={binary}", "TEST_FAMILIES=python node", SCRIPTS / "test-images", IMAGES])
    image.build()
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
        state, archive = Path(scratch, "state"), Path(scratch, "hearth.tar")
        sources: list[str | Path] = ["--binary", binary, "--shim", IMAGES / "hearth-shim"]
        sources += ["--libraries", IMAGES / "libraries"]
        output_of([SCRIPTS / "image", *sources, HEARTH_IMAGE, archive])
        script: list[str | Path] = ["env", f"TEST_CLUSTER_DIR={state}", SCRIPTS / "test-cluster"]
        try:
            say("  starting a cluster")
            output_of([*script, "up"])
            for each in (archive, image.ARCHIVE, *IMAGES.glob("*.tar")):
                output_of([*script, "load", each])
            init = int((state / "init.pid").read_text().split()[0])
            with _network_of(init):
                cluster = Cluster(binary, state, init)
                cluster.run("install", f"--image={HEARTH_IMAGE}", "--domain=localhost", "--gateways=2")
                yield cluster
        finally:
            output_of([*script, "down"])


@contextmanager
def _network_of(pid: int) -> Iterator[None]:
    def enter(descriptor: int) -> None:
        if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
            raise BenchError(f"cannot change network: {os.strerror(ctypes.get_errno())}")

    with open("/proc/thread-self/ns/net") as home, open(f"/proc/{pid}/ns/net") as away:
        enter(away.fileno())
        try:
            yield
        finally:
            enter(home.fileno())
