"""Builds the Go programs in tests/apps, and images that hold them."""

import functools
import os
import subprocess

from harness import images
from harness.paths import REPOSITORY
from harness.server import Server

# Knative resolves no tag under this name, so the image needs no registry. A kubelet would pull `latest`.
SERVER_IMAGE = "dev.local/server:1"
ENVIRONMENT_IMAGE = "dev.local/environment:1"
BUILDER_IMAGE = "dev.local/builder:1"


@functools.cache
def program(name: str) -> bytes:
    """Statically linked."""
    output = REPOSITORY / "target/apps" / name
    command = ["go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, f"./{name}"]
    env = {**os.environ, "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    subprocess.run(command, cwd=REPOSITORY / "tests/apps", env=env, check=True)
    return output.read_bytes()


@functools.cache
def layer(name: str) -> bytes:
    return images.tar(images.folder("bin"), images.file(f"bin/{name}", program(name), 0o755))


def image(name: str = "server", *more_layers: bytes, packing: str = "plain", **config) -> images.Blob:
    """Runs /bin/`name`. Keywords are those of an image's configuration, such as `User`."""
    config = {"Entrypoint": [f"/bin/{name}"], "Env": ["PATH=/bin"], **config}
    return images.image(layer(name), *more_layers, config=config, packing=packing)


def load(server: Server, reference: str = SERVER_IMAGE, manifest: images.Blob | None = None) -> str:
    """Imports an image, by default the server's, and returns its name."""
    server.import_image(images.tar_of(images.oci_layout({reference: manifest or image()})))
    return reference
