"""Deploys Go source as Fission's objects."""

import contextlib
import subprocess
from collections.abc import Iterator

from harness import Server, manifests

ENVIRONMENT = "go-tests"


def environment(name: str = ENVIRONMENT, **spec) -> dict:
    defaults = {"poolsize": 1, "builder": {"image": "ghcr.io/fission/go-builder"}}
    return manifests.image_environment(name, "ghcr.io/fission/go-env", **defaults | spec)


def package(hearth: Server, name: str, source: bytes, within: str = ENVIRONMENT, **spec) -> dict:
    manifest = manifests.package(name, within, "")
    manifest["spec"] = {"environment": {"name": within}, "source": hearth.upload(source)} | spec
    return manifest


def routed(name: str, package: str, entrypoint: str, within: str = ENVIRONMENT, **spec) -> list[dict]:
    """A Function that gets the path below `/<name>`."""
    function = manifests.function(name, within, package, entrypoint, **spec)
    return [function, manifests.trigger(name, methods=["GET", "HEAD", "POST"])]


@contextlib.contextmanager
def applied(hearth: Server, *objects: dict, check: bool = True) -> Iterator[subprocess.CompletedProcess]:
    try:
        yield hearth.apply(*objects, check=check)
    finally:
        hearth.remove(*reversed(objects))
