"""One `hearth up`, and the commands that go with it."""

import copy
import hashlib
import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import manifests, processes, web
from harness.kubernetes import Api
from harness.paths import Files, cache_dir
from harness.waiting import PATIENCE, wait_until

# The first use of a language installs its libraries.
COMMAND_TIMEOUT = 600
ANY_PORTS = ["--listen", "127.0.0.1:0", "--internal-listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0"]

Words = Sequence[str | Path]


class Server:
    """Keeps its data and output in `folder`.

    `prefix` goes before `hearth up` (setpriv, unshare, ...) and must exec it, so that signals arrive.
    `client_prefix` goes before every other command.
    """

    # Where commands work unless told otherwise.
    namespace = "default"
    # Whom its kubeconfig stands for.
    user = "hearth"

    def __init__(
        self,
        binary: Path,
        folder: Path,
        args: Words = (),
        env: Mapping[str, str] | None = None,
        prefix: Words = (),
        client_prefix: Words = (),
    ):
        self.binary, self.folder = binary, folder
        self.args, self.prefix, self.client_prefix = args, prefix, client_prefix
        self.data_dir = folder / "data"
        places = {"HEARTH_DATA_DIR": str(self.data_dir), "HEARTH_CACHE_DIR": str(cache_dir())}
        self.env = {**os.environ, **places, **(env or {})}
        self.process: subprocess.Popen | None = None
        self.gateway = self.internal = self.api = ""

    def launch(self) -> None:
        """Does not wait, so it also suits a server that should refuse to start."""
        command = [*self.prefix, self.binary, "up", *ANY_PORTS, *self.args]
        with (self.folder / "stdout").open("ab") as out, (self.folder / "stderr").open("ab") as err:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=self.env, cwd=self.folder
            )

    def start(self) -> "Server":
        """Also starts it again, on new ports, after `kill` or `stop`."""
        stale = self._endpoints()
        self.launch()
        wait_until(lambda: self._endpoints() not in (None, stale) or not self.is_running())
        assert self.is_running(), f"hearth up exited with {self.process.returncode}:\n{self.stderr()}"
        urls = self._endpoints()
        self.gateway, self.internal, self.api = urls["gateway"], urls["internal"], urls["api"]
        return self

    def _endpoints(self) -> dict | None:
        path = self.data_dir / "endpoints.json"
        try:
            return {"written": path.stat().st_mtime_ns, **json.loads(path.read_text())}
        except FileNotFoundError:
            return None

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def wait(self) -> int:
        return self.process.wait(PATIENCE)

    def stop(self) -> None:
        """Stops it at once, with no wait for requests in flight."""
        if self.is_running():
            try:
                # Two signals of one kind could arrive as one.
                self.process.send_signal(signal.SIGTERM)
                self.process.send_signal(signal.SIGINT)
                self.wait()
            finally:
                self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stdout(self) -> str:
        return (self.folder / "stdout").read_text(errors="replace")

    def stderr(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    def descendants(self) -> list[processes.Process]:
        return processes.descendants(self.process.pid)

    def workers(self) -> list[processes.Process]:
        """Its instances and pooled workers, each of which leads a process namespace."""
        return [it for it in self.descendants() if "/worker/" in it.command and it.leads_a_namespace()]

    def kubernetes(self) -> Api:
        return Api(self.data_dir / "kubeconfig")

    @property
    def authorization(self) -> dict[str, str]:
        """The header that the operator's API wants."""
        return self.kubernetes().authorization

    def import_image(self, archive: bytes) -> None:
        path = self.folder / "image.tar"
        path.write_bytes(archive)
        self.run("image", "import", path)

    def within(self, namespace: str) -> "Server":
        """The same server, with commands that work in that namespace."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def command(self, *args: str | Path) -> list[str | Path]:
        is_implied = self.namespace == "default" or "-n" in args
        return [*self.client_prefix, self.binary, *([] if is_implied else ["-n", self.namespace]), *args]

    def run(self, *args: str | Path, check: bool = True, stdin: str = "") -> subprocess.CompletedProcess:
        """Runs a command against this server. With `check`, it must succeed."""
        result = subprocess.run(
            self.command(*args),
            input=stdin,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT,
        )
        assert not check or result.returncode == 0, f"{args} exited {result.returncode}:\n{result.stderr}"
        return result

    def deploy(self, path: Path, *flags: str) -> str:
        """Returns the function's URL."""
        return self.run("deploy", path, *flags).stdout.strip()

    def apply(self, *objects: dict, namespace: str = "", check: bool = True) -> subprocess.CompletedProcess:
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.run("apply", "-n", namespace or self.namespace, "-", stdin=listing, check=check)

    def remove(self, *objects: dict) -> None:
        """Deletes those that exist."""
        api = self.kubernetes()
        for it in objects:
            group = "/api/v1" if it["apiVersion"] == "v1" else f"/apis/{it['apiVersion']}"
            path = f"{group}/namespaces/{self.namespace}/{it['kind'].lower()}s/{it['metadata']['name']}"
            reply = api.request("DELETE", path)
            assert reply.status in (200, 404), reply

    def upload(self, content: bytes) -> dict:
        """Returns it as a Package's `source` or `deployment`. A literal may have only 256 KiB."""
        digest = hashlib.sha256(content).hexdigest()
        head = f'--{digest}\r\nContent-Disposition: form-data; name="uploadfile"; filename="code"\r\n\r\n'
        form = head.encode() + content + f"\r\n--{digest}--\r\n".encode()
        headers = {"Content-Type": f"multipart/form-data; boundary={digest}", **self.authorization}
        stored = web.get(f"{self.internal}/v1/archive", method="POST", body=form, headers=headers).json()
        return {"type": "url", "url": f"http://storagesvc.fission/v1/archive?id={stored['id']}"}

    def download(self, digest: str) -> bytes:
        return web.get(f"{self.internal}/v1/archive?id={digest}", headers=self.authorization).body

    def serve(self, name: str, language: str, code: str | Files, **spec) -> str:
        """Applies `manifests.routed_function`, and returns the function's URL."""
        self.apply(*manifests.routed_function(name, language, code, **spec))
        return f"{self.gateway}/{name}"

    def function(self, name: str, namespace: str = "") -> dict:
        """Its entry in `hearth list -o json`."""
        listed = json.loads(self.run("list", "-n", namespace or self.namespace, "-o", "json").stdout)
        return {entry["name"]: entry for entry in listed}[name]

    def logs(self, name: str, namespace: str = "") -> str:
        return self.run("logs", "-n", namespace or self.namespace, name).stdout
