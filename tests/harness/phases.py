"""A Kubeless runtime that hearth has no worker for: its images, and its entry in the catalogue."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

from harness import images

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


def entry(runtime_id: str, server_image: str, *steps: dict, **fields) -> dict:
    """Its one runtime is `<runtime_id>1`, and runs tests/apps/server, which has no shell."""
    runtime = {"phase": "runtime", "image": server_image, "env": {"PORT": "$(FUNC_PORT)"}}
    version = {"name": runtime_id, "version": "1", "images": [*steps, runtime], **fields}
    return {"ID": runtime_id, "depName": DEPENDENCY_FILE, "fileNameSuffix": SUFFIX, "versions": [version]}
