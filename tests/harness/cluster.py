"""hearth as installed on the test cluster, with the face of a `Server`."""

import base64
import contextlib
import json
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from harness import apps, images, node, web
from harness.kubernetes import FISSION, collections
from harness.pods import Pod
from harness.server import COMMAND_TIMEOUT, Server
from harness.waiting import PATIENCE, wait_until

SYSTEM = "hearth-system"
ADMINISTRATOR = "tests"
NODE_PORT = 30000
# With these, URLs have the same form as on one machine.
REACHABLE = [
    "--service-type=NodePort",
    f"--node-port={NODE_PORT}",
    f"--public-port={NODE_PORT}",
    "--domain=localhost",
]
LINES_SHOWN = 60
KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: test
contexts: [{{name: test, context: {{cluster: test, user: test}}}}]
clusters:
- name: test
  cluster:
    server: {server}
    certificate-authority-data: {certificate-authority-data}
users:
- name: test
  user:
    token: {token}
"""


@dataclass(frozen=True)
class Gateway:
    """One replica, and the base URLs of its sides. The internal one listens only inside the pod."""

    pod: Pod
    public: str
    private: str


class Cluster(Server):
    """`gateway` leads to any of the gateways, and `internal` to the operator's API on the controller."""

    user = f"system:serviceaccount:kube-system:{ADMINISTRATOR}"

    def __init__(self, binary: Path, folder: Path):
        assert "KUBECONFIG" in os.environ, (
            "these tests run in a cluster's network: use scripts/test-kubernetes"
        )
        super().__init__(binary, folder)
        self.gateway = f"http://127.0.0.1:{NODE_PORT}"
        self.internal = f"http://hearth-controller.{SYSTEM}.svc.cluster.local:8081"
        self.kubeconfig, self.image = self.data_dir / "kubeconfig", ""
        self._collections: dict[str, str] = {}
        self._write_kubeconfig()

    def _write_kubeconfig(self) -> None:
        """One with a token, like that of `hearth up`."""
        metadata = {"name": ADMINISTRATOR, "namespace": "kube-system"}
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
        binding = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": ADMINISTRATOR},
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "ClusterRole",
                "name": "cluster-admin",
            },
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
        home = self.within("kube-system")
        home.create(account, binding)
        token = home.kubectl("create", "token", ADMINISTRATOR, "--duration=24h").stdout.strip()
        [place] = json.loads(home.kubectl("config", "view", "--flatten", "--output=json").stdout)["clusters"]
        self.data_dir.mkdir(exist_ok=True)
        self.kubeconfig.write_text(KUBECONFIG.format_map(place["cluster"] | {"token": token}))

    def start(self) -> "Cluster":
        """Loads the images, and installs this binary."""
        for reference, app in (
            (apps.SERVER_IMAGE, "server"),
            (apps.ENVIRONMENT_IMAGE, "environment"),
            (apps.BUILDER_IMAGE, "builder"),
        ):
            self.load_image(reference, apps.image(app))
        self.image = self.new_image()
        self.install()
        return self

    def attach(self) -> "Cluster":
        """Takes the installation as it is."""
        deployment = self.system.get("deployment", "hearth-gateway")
        self.image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        return self

    def new_image(self) -> str:
        """This binary under a tag that the cluster has not seen."""
        return node.load_hearth(self.binary, f"localhost/hearth:{secrets.token_hex(4)}")

    def install(self, *flags: str, image: str = "") -> None:
        """Forgets earlier flags. Returns once only the new pods are left, and they serve."""
        self.run("install", "--reset", f"--image={image or self.image}", *REACHABLE, *flags)
        self.await_installation()

    def await_installation(self) -> None:
        self.system.kubectl("rollout", "status", "deployment", f"--timeout={3 * PATIENCE}s")
        wait_until(
            lambda: all(it.is_ready and not it.is_terminating for it in self._own_pods()), 3 * PATIENCE
        )
        wait_until(lambda: _answers(self.gateway) and _answers(self.internal))

    @property
    def system(self) -> "Cluster":
        return self.within(SYSTEM)

    @property
    def authorization(self) -> dict[str, str]:
        secret = self.system.get("secret", "hearth-token")
        return {"Authorization": f"Bearer {base64.b64decode(secret['data']['token']).decode()}"}

    def command(self, *args: str | Path) -> list[str | Path]:
        has_namespace = any(str(it) == "-n" or str(it).startswith("--namespace=") for it in args)
        is_namespaced = args[0] not in ("install", "uninstall") and not has_namespace
        where = [f"--kubeconfig={self.kubeconfig}", *(["-n", self.namespace] if is_namespaced else [])]
        return [self.binary, args[0], *where, *args[1:]]

    def deploy(self, path: Path, *flags: str) -> str:
        return self.gateway + urlsplit(super().deploy(path, *flags)).path

    def host(self, route: str) -> str:
        return f"{route}.{self.namespace}.localhost"

    def url(self, route: str) -> str:
        return self.gateway.replace("127.0.0.1", self.host(route))

    def import_image(self, archive: bytes) -> None:
        node.load(archive)

    def load_image(self, reference: str, manifest: images.Blob) -> str:
        return apps.load(self, reference, manifest)

    def kubectl(self, *args: str | Path, check: bool = True, stdin: str = "") -> subprocess.CompletedProcess:
        command = ["kubectl", f"--namespace={self.namespace}", *args]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=COMMAND_TIMEOUT)
        assert not check or result.returncode == 0, f"{args} exited {result.returncode}:\n{result.stderr}"
        return result

    def create(self, *objects: dict) -> None:
        """Creates or updates them, and does not wait."""
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--filename=-", stdin=json.dumps(listing))

    def path(self, kind: str, name: str = "") -> str:
        """Reads go straight to the API: tests poll, and each run of kubectl is costly."""
        if kind.lower() not in self._collections:
            self._collections.update(collections(self.kubernetes()))
        return f"{self._collections[kind.lower()].format(self.namespace)}/{name}".rstrip("/")

    def get(self, kind: str, name: str) -> dict:
        return self.kubernetes().call("GET", self.path(kind, name))

    def items(self, kind: str, selector: str = "") -> list[dict]:
        """Several kinds are separated by commas."""
        query, found = urlencode({"labelSelector": selector}), []
        for each in kind.split(","):
            listing = self.kubernetes().call("GET", f"{self.path(each)}?{query}")
            found += [{"kind": listing["kind"].removesuffix("List"), **it} for it in listing["items"]]
        return found

    def condition(self, kind: str, name: str, wanted: str = "Ready") -> dict:
        """Empty while there is no such object or condition."""
        reply = self.kubernetes().request("GET", self.path(kind, name))
        conditions = reply.json().get("status", {}).get("conditions", []) if reply.status == 200 else []
        return next((it for it in conditions if it["type"] == wanted), {})

    def delete_all_named(self, part: str) -> None:
        """Fission's objects in `default` whose names hold `part`."""
        api = self.kubernetes()
        for kind in ("httptriggers", "functions", "packages", "environments"):
            for name in api.names(f"{FISSION}/{kind}"):
                if part in name:
                    api.request("DELETE", f"{FISSION}/{kind}/{name}")

    def pods(self, selector: str = "", terminating: bool = False) -> list[Pod]:
        pods = [Pod(it["metadata"]["name"], it, self) for it in self.items("pods", selector)]
        return [pod for pod in pods if terminating or not pod.is_terminating]

    def await_pods(self, selector: str, count: int) -> list[Pod]:
        """Waits until there are exactly that many, and all are Ready."""
        seen = []

        def have_come() -> bool:
            seen[:] = self.pods(selector)
            return len(seen) == count and all(pod.is_ready for pod in seen)

        try:
            wait_until(have_come)
        except AssertionError:
            states = {pod.name: pod.is_ready for pod in seen}
            raise AssertionError(f"wanted {count} Ready pods with {selector!r}, and saw {states}") from None
        return seen

    def _pods_behind(self, service: str, terminating: bool = False) -> list[Pod]:
        found = self.system.get("service", service)
        selector = ",".join(map("=".join, found["spec"]["selector"].items()))
        return self.system.pods(selector, terminating)

    def _own_pods(self) -> list[Pod]:
        return [*self._pods_behind("hearth-controller", True), *self._pods_behind("hearth-gateway", True)]

    def controller(self) -> Pod:
        return wait_until(lambda: self._pods_behind("hearth-controller"))[0]

    def gateways(self) -> list[Gateway]:
        ready = (pod for pod in self._pods_behind("hearth-gateway") if pod.is_ready)
        return [Gateway(pod, *(f"http://{pod.ip}:{port}" for port in (8080, 8081))) for pod in ready]

    @contextlib.contextmanager
    def api_paused(self) -> Iterator[None]:
        [api] = (it for it in node.all_processes() if it.command.startswith("kube-apiserver "))
        os.kill(api.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(api.pid, signal.SIGCONT)

    def evidence(self, *namespaces: str) -> list[tuple[str, str]]:
        """What to show of a failed test, as titles and texts."""
        sections = []
        for place in map(self.within, dict.fromkeys([*namespaces, SYSTEM])):
            if not (pods := place.pods(terminating=True)) and place.namespace == "default":
                continue
            listing = place.kubectl("get", "deployments,pods", check=False).stdout
            events = place.kubectl("events", "--types=Warning", check=False).stdout.splitlines()[-10:]
            sections.append((f"namespace {place.namespace}", "\n".join([listing, *events])))
            for pod in pods[:6]:
                logs = {it: pod.log(it, tailLines=LINES_SHOWN) for it in pod.containers}
                sections += [(f"log of {pod.name}, {it}", text) for it, text in logs.items() if text]
        return sections


def _answers(url: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(web.request(url))
    return False
