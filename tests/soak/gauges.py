"""What a server and the processes that keep its sandboxes hold."""

import contextlib
import os
import re
from pathlib import Path

from harness import Server, processes


def read(server: Server) -> dict[str, float]:
    family = server.descendants()
    keepers = [it for it in family if _is_keeper(it, server.binary)]
    groups = {"server": [processes.find(server.process.pid)], "keepers": keepers}
    gauges = {f"{name} {what}": it for name, group in groups.items() for what, it in _held_by(group).items()}
    return gauges | {"all processes": len(family), "all cgroups": _cgroups(server)}


def _is_keeper(process: processes.Process, binary: Path) -> bool:
    with contextlib.suppress(OSError):
        return not process.leads_a_namespace() and binary.samefile(f"/proc/{process.pid}/exe")
    return False


def _held_by(group: list[processes.Process]) -> dict[str, float]:
    def total(field: str) -> int:
        found = (re.search(rf"^{field}:\s+(\d+)", it.read("status"), re.MULTILINE) for it in group)
        return sum(int(it[1]) for it in found if it)

    descriptors = 0
    for process in group:
        with contextlib.suppress(OSError):
            descriptors += len(os.listdir(f"/proc/{process.pid}/fd"))
    # Pages of files come and go with the machine's cache.
    memory = (total("RssAnon") + total("VmSwap")) / 1024
    return {"MiB": memory, "descriptors": descriptors, "threads": total("Threads")}


def _cgroups(server: Server) -> int:
    """In the hierarchy that has the most. Under v2 the server may have stepped into a child of its group."""
    counts = [0]
    for line in Path(f"/proc/{server.process.pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path("/sys/fs/cgroup", controllers, path.removesuffix("/server").lstrip("/"))
        counts.append(len(list(own.glob(f"hearth-{server.process.pid}/*/cgroup.procs"))))
    return max(counts)
