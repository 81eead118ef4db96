"""Kubeless runtimes that hearth has no worker for: their images, and their entries in kubeless-config."""

import contextlib
import functools
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from harness import apps, images, kubeless, web
from harness.kubeless import Home
from harness.waiting import wait_until

SETTINGS = "/api/v1/namespaces/kubeless/configmaps/kubeless-config"
TOOLS_IMAGE = "dev.local/tools:1"
SUFFIX, DEPENDENCY_FILE = ".txt", "needs"


@functools.cache
def tools_image() -> images.Blob:
    """This machine's shell, and a few programs."""
    programs = {f"/bin/{name}": shutil.which(name) for name in ("sh", "cat", "chmod", "id")}
    linked = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True, check=False).stdout
    files = programs | {path: path for path in re.findall(r"\s(/\S+) \(0x", linked)}
    entries = [images.file(path[1:], Path(source).read_bytes(), 0o755) for path, source in files.items()]
    return images.image(images.tar(*entries), config={"Env": ["PATH=/bin"]}, packing="plain")


def step(phase: str, command: str, image: str = TOOLS_IMAGE, **fields) -> dict:
    return {"phase": phase, "image": image, "command": command, **fields}


def serving(image: str = apps.SERVER_IMAGE, **env: str) -> dict:
    """The phase `runtime`, for an image of tests/apps/server, which has no shell."""
    return {"phase": "runtime", "image": image, "env": {"PORT": "$(FUNC_PORT)", **env}}


def entry(runtime_id: str, *steps: dict, **fields) -> dict:
    """Its one runtime is `<runtime_id>1`. Keywords are fields of that version."""
    version = {"name": runtime_id, "version": "1", "images": steps, **fields}
    return {"ID": runtime_id, "depName": DEPENDENCY_FILE, "fileNameSuffix": SUFFIX, "versions": [version]}


def own_image(name: str, image: str = apps.SERVER_IMAGE, *, pod: dict | None = None, **container) -> dict:
    """A Function that has nothing but a `deployment`, which runs an image of tests/apps/server."""
    container["env"] = [{"name": "PORT", "value": "8080"}, *container.get("env", [])]
    spec = {"deployment": kubeless.deployment(pod, image=image, **container)}
    return {"apiVersion": kubeless.API_VERSION, "kind": "Function", "metadata": {"name": name}, "spec": spec}


def autoscaler(function: str, **spec) -> dict:
    """As Kubeless's CLI writes one, for half of the CPU that is requested."""
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}}]
    target = {"apiVersion": "apps/v1beta1", "kind": "Deployment", "name": function}
    return {
        "apiVersion": "autoscaling/v2beta1",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": function},
        "spec": {"scaleTargetRef": target, "metrics": metrics} | spec,
    }


def configure(home: Home, **keys: object) -> web.Reply:
    """Changes kubeless-config, and may be refused. Keywords have _ for -, and all but text becomes JSON."""
    data = {key.replace("_", "-"): it if isinstance(it, str) else json.dumps(it) for key, it in keys.items()}
    return home.api.request("PATCH", SETTINGS, {"data": data})


def offer(home: Home, *entries: dict) -> None:
    """Puts them in the catalogue, in place of those with their IDs."""
    present = json.loads(home.api.call("GET", SETTINGS)["data"]["runtime-images"])
    by_id = {it["ID"]: it for it in (*present, *entries)}
    reply = configure(home, runtime_images=list(by_id.values()))
    assert reply.status == 200, reply
    # A cluster's webhook hears of it a moment later.
    trial = kubeless.function("trial", f"{entries[0]['ID']}{entries[0]['versions'][0]['version']}", "code")
    wait_until(lambda: home.api.request("POST", f"{home.path('Function')}?dryRun=All", trial).status == 201)


@contextlib.contextmanager
def settings_restored(home: Home) -> Iterator[None]:
    wait_until(lambda: home.api.request("GET", SETTINGS).status == 200)
    before = home.api.call("GET", SETTINGS)["data"]
    try:
        yield
    finally:
        added = dict.fromkeys(home.api.call("GET", SETTINGS)["data"])
        home.api.call("PATCH", SETTINGS, {"data": added | before})


def box(home: Home, function: str, action: str, **query: str):
    """What tests/apps/server says of its container. `None` if it could not do that."""
    reply = web.request(f"{home.url(function)}/box/{action}?{urlencode(query)}")
    assert reply.status in (200, 409), reply
    return reply.json() if reply.status == 200 else None


def variables(home: Home, function: str) -> dict[str, str]:
    return dict(it.split("=", 1) for it in box(home, function, "self")["env"])
