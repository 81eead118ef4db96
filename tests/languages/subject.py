"""Reads each worker's subject."""

import dataclasses
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from languages.rows import ROWS, Row

SUBJECTS = Path(__file__).with_name("subjects")


@dataclass(frozen=True)
class Subject:
    """The fields are those of subject.yaml; see README.md."""

    worker: str
    entrypoint: str
    wrongEntrypoint: str | None
    file: str
    fault: dict[str, str]
    image: str = ""
    builder: str = ""
    runtime: str = ""
    environment: dict = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    cluster: bool = False
    hasIdOnlyAlone: list[str] = field(default_factory=list)
    instead: dict[str, dict] = field(default_factory=dict)

    @classmethod
    def of(cls, worker: str) -> "Subject":
        return cls(worker, **description(worker))

    @property
    def file_name(self) -> str:
        return Path(self.file).name

    def row(self, name: str) -> Row:
        changes = {key: value for key, value in self.instead.get(name, {}).items() if key != "why"}
        return dataclasses.replace(ROWS[name], **changes)

    def prepare(self, folder: Path) -> Path:
        """Returns a copy of the project that is ready to be sent."""
        project = shutil.copytree(SUBJECTS / self.worker / "project", folder / "project")
        if (script := SUBJECTS / self.worker / "prepare.sh").exists():
            subprocess.run(["sh", script], cwd=project, check=True)
        return project


def description(worker: str) -> dict:
    """Empty if the worker has no subject."""
    path = SUBJECTS / worker / "subject.yaml"
    return yaml.safe_load(path.read_text()) if path.exists() else {}
