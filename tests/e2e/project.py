"""A project with a Fission spec folder, for the tests of `apply` and `check`."""

import json
from pathlib import Path

from harness import manifests, write_files
from harness.paths import Files

BUILDER = {"image": "ghcr.io/fission/python-builder"}
HANDLER = "def main(): return 'first'"


def archive(name: str, *include: str, **fields) -> dict:
    return {"kind": "ArchiveUploadSpec", "name": name, "include": include, **fields}


def package(name: str, environment: str, field: str = "deployment", **spec) -> dict:
    """Its code is the archive of the same name."""
    url = {field: {"type": "url", "url": f"archive://{name}", "checksum": {}}}
    return manifests.package(name, environment, "") | {
        "spec": {"environment": {"name": environment}, **url, **spec}
    }


def documents(*objects: dict) -> str:
    """One line each, with a separator between: object `n` is on line `2n + 1`."""
    return "\n---\n".join(map(json.dumps, objects)) + "\n"


class Project:
    """Starts with a DeploymentConfig and a Python Environment, both called `name`."""

    def __init__(self, root: Path, name: str):
        self.root, self.specs, self.name, self.uid = root, root / "specs", name, f"uid-of-{name}"
        config = {"apiVersion": "fission.io/v1", "kind": "DeploymentConfig", "name": name, "uid": self.uid}
        self.spec("fission-deployment-config", config)
        self.spec("environment", manifests.environment(name, "python", poolsize=0))

    def write(self, files: Files) -> "Project":
        write_files(self.root, files)
        return self

    def spec(self, file: str, *objects: dict) -> "Project":
        return self.write({f"specs/{file}.yaml": documents(*objects)})

    def function(self, name: str, *include: str, entrypoint: str = "", **fields) -> "Project":
        """Writes an archive, a Package, a Function and an HTTPTrigger into `specs/<name>.yaml`."""
        return self.spec(
            name,
            archive(name, *include, **fields),
            package(name, self.name),
            manifests.function(name, self.name, entrypoint=entrypoint),
            manifests.trigger(name),
        )

    def remove(self, file: str) -> "Project":
        (self.specs / f"{file}.yaml").unlink()
        return self
