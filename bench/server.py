"""A hearth server of the benchmark's own, on free ports and with a new data folder."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from bench import image, procfs
from bench.client import LOOPBACK, Endpoint
from bench.errors import BenchError
from bench.install import WORK
from bench.languages import Language
from bench.operator_api import OperatorApi
from bench.processes import output_of, running, say

# hearth fixes it.
KUBELESS_POOL_SIZE = 3
KEEPER_PROGRAM = "hearth-keeper"


@dataclass(frozen=True)
class Function:
    name: str
    endpoint: Endpoint


def knative_service(name: str, **scaling: str) -> dict[str, object]:
    """Of the benchmark's image. `min_scale` stands for that annotation."""
    annotations = {f"autoscaling.knative.dev/{key.replace('_', '-')}": it for key, it in scaling.items()}
    template = {"metadata": {"annotations": annotations}, "spec": {"containers": [{"image": image.NAME}]}}
    identity = {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": name}}
    return {**identity, "spec": {"template": template}}


def kubeless_objects(name: str, language: Language, module: str, idle_seconds: int) -> dict[str, object]:
    """A Function, and an HTTPTrigger for `/name`."""
    metadata = {"name": name, "annotations": {"hearth/idle-timeout": str(idle_seconds)}}
    source = language.source(module).read_text()
    function = {"runtime": language.kubeless_runtime, "handler": f"{module}.main", "function": source}
    trigger = {"function-name": name, "path": name, "gateway": "nginx"}
    items = [
        {"kind": "Function", "metadata": metadata, "spec": function},
        {"kind": "HTTPTrigger", "metadata": {"name": name}, "spec": trigger},
    ]
    return {
        "apiVersion": "v1",
        "kind": "List",
        "items": [{"apiVersion": "kubeless.io/v1beta1", **it} for it in items],
    }


class Server:
    def __init__(self, binary: Path, data_dir: Path, pid: int) -> None:
        self.pid = pid
        self.api = OperatorApi(data_dir)
        self._scratch = data_dir.parent
        self._command = [str(binary), f"--data-dir={data_dir}"]
        self._pool_sizes: dict[Language, int] = {}
        # Set if it has one function, in a language whose workers cannot be told by their executable.
        self._only_pool_size: int | None = None

    def deploy(self, language: Language, function: str, **spec: int) -> Function:
        """Deploys one of the benchmark's functions, then changes any fields given in `spec`."""
        deployed = self._deploy(language.source(function), f"{function}-{language.environment}", spec)
        self._pool_sizes[language] = self._pool_size(deployed)
        return deployed

    def deploy_alone(self, source: Path, name: str, **spec: int) -> Function:
        """The same for any language. The server must have no other function."""
        deployed = self._deploy(source, name, spec)
        self._only_pool_size = self._pool_size(deployed)
        return deployed

    def _deploy(self, source: Path, name: str, spec: dict[str, int]) -> Function:
        url = urlsplit(output_of([*self._command, "deploy", source, f"--name={name}"]))
        assert url.port is not None
        if spec:
            self.api.change("functions", name, spec)
        return Function(name, Endpoint(url.port, url.path))

    def _pool_size(self, function: Function) -> int:
        environment = self.api.read("functions", function.name)["spec"]["environment"]["name"]
        return int(self.api.read("environments", environment)["spec"]["poolsize"])

    def deploy_kubeless(self, language: Language, function: str, idle_seconds: int) -> Function:
        """Deploys the function's twin in Kubeless's convention. The server must have no Fission function."""
        name = f"{function}-{language.environment}"
        self.apply(kubeless_objects(name, language, f"{function}_kubeless", idle_seconds))
        self._pool_sizes[language] = KUBELESS_POOL_SIZE
        return Function(name, Endpoint(self.api.gateway_port, f"/{name}"))

    def apply(self, manifest: Mapping[str, object]) -> None:
        path = self._scratch / "manifest.json"
        path.write_text(json.dumps(manifest))
        output_of([*self._command, "apply", path])

    def serve_image(self, name: str, **scaling: str) -> Function:
        output_of([*self._command, "image", "import", image.ARCHIVE])
        self.apply(knative_service(name, **scaling))
        status = self.api.service(name)["status"]
        url = urlsplit(status["url"])
        assert url.port is not None
        return Function(status["latestReadyRevisionName"], Endpoint(url.port, host=url.netloc))

    def containers(self) -> list[procfs.Process]:
        return [it for it in procfs.family(self.pid) if it.program == "/hello"]

    def own_cpu_seconds(self) -> float:
        """Of the server and its keepers."""
        return sum(it.cpu_seconds for it in procfs.family(self.pid) if it.program != "/hello")

    def wait_until_at_zero(self, function: Function) -> None:
        procfs.wait_until(lambda: not self.api.counts()[function.name].instances, f"{function.name} to stop")
        self.wait_until_idle()

    def wait_until_idle(self) -> None:
        procfs.wait_until(lambda: procfs.is_idle(self.pid), "hearth to be idle")

    def delete(self, function: Function) -> None:
        output_of([*self._command, "delete", function.name])

    def empty_pool(self, language: Language) -> None:
        self.api.change("environments", language.environment, {"poolsize": 0})
        self._pool_sizes[language] = 0

    def workers(self, language: Language) -> list[procfs.Process]:
        """Matching on the executable also proves that hearth and the baselines share an interpreter."""
        return [it for it in procfs.family(self.pid) if it.program == str(language.interpreter)]

    def sandboxed(self) -> list[int]:
        """The first process of each instance and pooled worker."""
        family = procfs.family(self.pid)
        keepers = {it.pid for it in family if it.program == KEEPER_PROGRAM}
        return [it.pid for it in family if it.parent in keepers and it.pid not in keepers]

    def wait_until_pool_is_full(self, instances: int) -> None:
        """After `deploy_alone`. A worker that is still starting keeps the server from being idle."""

        def is_full() -> bool:
            running = sum(it.instances for it in self.api.counts().values())
            return running == instances and len(self.sandboxed()) - instances == self._only_pool_size

        procfs.wait_until(
            lambda: is_full() and procfs.is_idle(self.pid) and is_full(),
            f"hearth to be idle, with {instances} instances and a pool of {self._only_pool_size}",
        )

    def wait_until_cold(self) -> None:
        """Returns once no function has an instance, every pool is full and nothing uses the CPU."""
        if self._only_pool_size is not None:
            self.wait_until_pool_is_full(instances=0)
            return
        pools = ", ".join(f"{size} of {it.interpreter}" for it, size in self._pool_sizes.items())
        procfs.wait_until(
            lambda: self._has_only_pools() and procfs.is_idle(self.pid) and self._has_only_pools(),
            f"hearth to be idle, with no instances and with pools of {pools}",
        )

    def _has_only_pools(self) -> bool:
        return not any(it.instances for it in self.api.counts().values()) and all(
            len(self.workers(language)) == size + language.templates
            for language, size in self._pool_sizes.items()
        )


@contextmanager
def start_server(binary: Path, isolation: str) -> Iterator[Server]:
    listeners = [f"--{flag}={LOOPBACK}:0" for flag in ("listen", "internal-listen", "api-listen")]
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
        data_dir, log_path = Path(scratch, "data"), Path(scratch, "log")
        folders = [f"--data-dir={data_dir}", f"--cache-dir={WORK / 'cache'}"]
        command = [str(binary), "up", f"--isolation={isolation}", *listeners, *folders]
        with log_path.open("w") as log, running(command, stdout=log, stderr=subprocess.STDOUT) as process:
            try:
                endpoints = data_dir / "endpoints.json"
                procfs.wait_until(lambda: endpoints.exists() or process.poll() is not None, "hearth to start")
                if not endpoints.exists():
                    raise BenchError(f"hearth did not start with --isolation {isolation}")
                yield Server(binary, data_dir, process.pid)
            finally:
                _show_complaints(log_path)


def _show_complaints(log_path: Path) -> None:
    for line in log_path.read_text().splitlines()[-20:]:
        if not line.startswith(("hearth is serving", "its console is at")):
            say(f"hearth: {line}")
