"""A static hello server, as a program and as an image."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path

from bench.install import WORK
from bench.processes import output_of

NAME = "dev.local/hello:1"
PROGRAM = WORK / "hello"
ARCHIVE = WORK / "hello.tar"


def build() -> None:
    source = Path(__file__).with_name("hello")
    output_of(["env", "CGO_ENABLED=0", "go", "-C", source, "build", "-buildvcs=false", "-o", PROGRAM, "."])
    layer = _tar({"hello": PROGRAM.read_bytes()})
    config = {
        "os": "linux",
        "architecture": output_of(["go", "env", "GOARCH"]),
        "config": {"Entrypoint": ["/hello"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [NAME], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    ARCHIVE.write_bytes(_tar({"layer.tar": layer, **documents}))


def _tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
