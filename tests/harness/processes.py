"""What /proc says about the processes that a test has started."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    # Tells it from a later process with the same number.
    start_time: int
    parent: int = field(compare=False)
    command: str = field(compare=False)

    def is_alive(self) -> bool:
        return find(self.pid) == self

    def leads_a_namespace(self) -> bool:
        return re.search(r"^NSpid:.*\t1$", self.read("status"), re.MULTILINE) is not None

    def read(self, name: str) -> str:
        """One of its files in /proc, or nothing once it has ended."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")
        return ""


def find(pid: int) -> Process | None:
    """A zombie counts as ended."""
    try:
        state, parent, *rest = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        command = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").strip()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in "ZX" else Process(pid, int(rest[17]), int(parent), command)


def descendants(pid: int) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit() and (process := find(int(entry.name))):
            children.setdefault(process.parent, []).append(process)
    found = children.pop(pid, [])
    for process in found:
        found.extend(children.pop(process.pid, []))
    return found
