"""The work during which the server is killed. Each kind remembers what was acknowledged, and checks it."""

import abc
import base64
import collections
import contextlib
import hashlib
import json
import random

from e2e.builds.sources import Source, script
from e2e.containers.boxes import Box
from harness import Server, apps, images, knative, wait_until, web
from harness.kubernetes import CORE, FISSION
from harness.registry import Registry


class Work(abc.ABC):
    """`step` is repeated on a thread of its own until it fails. `check` follows the restart."""

    def __init__(self, server: Server):
        self.server = server
        self.counts: collections.Counter[str] = collections.Counter()

    @abc.abstractmethod
    def step(self, draw: random.Random) -> None: ...

    @abc.abstractmethod
    def check(self) -> None: ...


class Writes(Work):
    """Creates, replaces and deletes Secrets or ConfigMaps."""

    def __init__(self, server: Server, plural: str):
        super().__init__(server)
        self.path = f"{CORE}/{plural}"
        self.values: dict[str, str] = {}
        # The write that has had no answer, which may or may not have happened. None deletes.
        self.open: tuple[str, str | None] | None = None
        self.version = 0

    def step(self, draw: random.Random) -> None:
        api, name = self.server.kubernetes(), f"written-{draw.randrange(40)}"
        value = base64.b64encode(draw.randbytes(draw.choice([10, 3000, 60_000]))).decode()
        body = {"metadata": {"name": name}, "data": {"value": value}}
        if name in self.values and draw.random() < 0.3:
            self.open = name, None
            api.call("DELETE", f"{self.path}/{name}")
            del self.values[name]
        else:
            self.open = name, value
            method, path = ("PUT", f"{self.path}/{name}") if name in self.values else ("POST", self.path)
            version = int(api.call(method, path, body)["metadata"]["resourceVersion"])
            assert version > self.version, "a resourceVersion was used twice"
            self.values[name], self.version = value, version
        self.open = None
        self.counts["writes"] += 1

    def check(self) -> None:
        items = self.server.kubernetes().call("GET", self.path)["items"]
        stored = {it["metadata"]["name"]: it["data"]["value"] for it in items}
        for name in stored.keys() | self.values.keys():
            found = stored.get(name)
            assert found == self.values.get(name) or (name, found) == self.open, f"{self.path}/{name} is lost"
        self.values, self.open = stored, None


class Uploads(Work):
    def __init__(self, server: Server):
        super().__init__(server)
        self.sums: list[str] = []

    def step(self, draw: random.Random) -> None:
        content = draw.randbytes(draw.randrange(1, 2 << 20))
        self.server.upload(content)
        self.sums.append(hashlib.sha256(content).hexdigest())
        self.counts["uploads"] += 1

    def check(self) -> None:
        for blob in self.server.data_dir.glob("state/artifacts/blobs/*"):
            # The server may be collecting earlier builds.
            with contextlib.suppress(FileNotFoundError):
                assert hashlib.sha256(blob.read_bytes()).hexdigest() == blob.name, f"{blob} is torn"
        while self.sums:
            url = f"{self.server.internal}/v1/archive?id={self.sums.pop()}"
            # It must be there to be deleted.
            web.get(url, method="DELETE", headers=self.server.authorization)


class Builds(Work):
    """Gives one function new source, waits until that serves, and so on."""

    def __init__(self, server: Server):
        super().__init__(server)
        self.source, self.acknowledged, self.sent = Source(server, None, "built"), "0", "0"
        self.source.apply(self.code("0"))

    @staticmethod
    def code(version: str) -> dict:
        return script(
            "mkdir many", "for n in $(seq 200); do echo $n > many/$n; done", f"echo {version} > made"
        )

    def spec(self, version: str) -> dict:
        return self.source.objects(self.code(version))[1]["spec"]

    def step(self, draw: random.Random) -> None:
        self.sent = str(draw.randrange(1 << 60))
        self.source.call("PATCH", {"spec": self.spec(self.sent)})
        self.acknowledged = self.sent
        self.source.wait_for_answer(self.sent)
        self.counts["builds"] += 1

    def check(self) -> None:
        # Some version serves from the first moment.
        self.source.answer()
        stored = self.source.call("GET")["spec"]["source"]["literal"]
        versions = [
            it for it in (self.sent, self.acknowledged) if self.spec(it)["source"]["literal"] == stored
        ]
        assert versions, "the Package's source is lost"
        self.sent = self.acknowledged = versions[0]
        self.source.wait_for_answer(self.sent)
        wait_until(
            lambda: self.server.kubernetes().ready_condition(f"{FISSION}/functions/built")["status"] == "True"
        )


class Pulls(Work):
    def __init__(self, server: Server, registry: Registry):
        super().__init__(server)
        self.registry = registry
        # Each image's layers, and each layer's files.
        self.layers: dict[str, list[dict[str, bytes]]] = {}
        self.acknowledged: set[str] = set()

    def call(self, verb: str, **body) -> str:
        headers = {"Content-Type": "application/json", **self.server.authorization}
        url = f"{self.server.internal}/hearth/v1/images/{verb}"
        return web.get(url, method="POST", body=json.dumps(body).encode(), headers=headers).text

    def step(self, draw: random.Random) -> None:
        layers = [{f"in/{n}": draw.randbytes(draw.randrange(20_000)) for n in range(30)} for _ in range(3)]
        name = self.registry.publish(
            "app", images.image(*map(images.tar_of, layers)), str(draw.getrandbits(60))
        )
        self.layers[name] = layers
        events = self.call("pull", image=name, policy="Always", namespace="default", secrets=[])
        assert "done" in json.loads(events.splitlines()[-1]), events
        self.acknowledged.add(name)
        self.counts["pulls"] += 1

    def check(self) -> None:
        stored = images.stored(self.server)
        assert self.acknowledged <= stored.keys(), "a pulled image is lost"
        for name, layers in self.layers.items():
            for files in layers:
                root = images.layer_root(self.server, images.tar_of(files))
                if name in stored or root.exists():
                    assert all((root / path).read_bytes() == it for path, it in files.items()), (
                        f"{root} is torn"
                    )
        self.call("prune", keep=[apps.SERVER_IMAGE], dryRun=False)
        for kept in (self.layers, self.acknowledged, self.registry.paths):
            kept.clear()


class Load(Work):
    """Calls a warm function, one that starts for each request, and a container with a volume on disk."""

    def __init__(self, server: Server):
        super().__init__(server)
        code = "def main():\n    print('called')\n    return 'fine'\n"
        server.serve("warm", "python", code)
        server.serve("once", "python", code, onceOnly=True)
        container = knative.container(
            apps.load(server), volumeMounts=[{"name": "work", "mountPath": "/work"}]
        )
        server.apply(knative.service("box", container, volumes=[{"name": "work", "emptyDir": {}}]))

    def call(self, name: str) -> None:
        if name == "box":
            Box(self.server, "box").do("write", "/work/file", "text")
        else:
            assert web.get(f"{self.server.gateway}/{name}").text == "fine"

    def step(self, draw: random.Random) -> None:
        self.call(draw.choice(["warm", "warm", "once", "box"]))
        self.counts["requests"] += 1

    def check(self) -> None:
        for name in ("warm", "once", "box"):
            self.call(name)
