"""What a killed server may have left."""

import os
from pathlib import Path

from harness import Server, processes

UNFINISHED = ["state/.tmp*", "state/artifacts/tmp/*", "state/images/tmp/*", "state/instances/*"]


def cgroups_beneath_ours(pid: int) -> list[str]:
    """A server makes its group in the one that it was started in."""
    ours = {line.split(":", 2)[2].lstrip("/") for line in Path("/proc/self/cgroup").read_text().splitlines()}
    top = Path("/sys/fs/cgroup")
    places = [tree / own / f"hearth-{pid}" for tree in [top, *top.iterdir()] for own in ours | {""}]
    return [str(place) for place in places if os.path.isdir(place)]


def orphans(server: Server, known: list[processes.Process]) -> list[processes.Process]:
    """Also those that began too late to be known, which are in the server's cgroup or name its folder."""

    def is_its(process: processes.Process) -> bool:
        in_group = f"/hearth-{server.process.pid}/" in process.read("cgroup").replace("\n", "/")
        return process in known or in_group or str(server.data_dir) in process.command

    everyone = (processes.find(int(it.name)) for it in Path("/proc").iterdir() if it.name.isdigit())
    return list(filter(is_its, filter(None, everyone)))


def mounts(server: Server) -> list[str]:
    return [it for it in Path("/proc/self/mountinfo").read_text().splitlines() if str(server.folder) in it]


def unfinished_files(server: Server) -> list[Path]:
    return [path for pattern in UNFINISHED for path in server.data_dir.glob(pattern)]
