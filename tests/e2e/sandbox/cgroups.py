"""Reads a process's cgroups, of either version, where they are usually mounted."""

from pathlib import Path

from harness.processes import Process

MOUNTS = Path("/sys/fs/cgroup")


def folder(process: Process, controller: str) -> Path:
    groups = dict(line.split(":", 2)[1:] for line in process.read("cgroup").splitlines())
    for controllers, path in groups.items():
        if controller in controllers.split(","):
            return MOUNTS / controllers / path.lstrip("/")
    return MOUNTS / groups[""].lstrip("/")


def counters(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, file.read_text().splitlines())}


def memory_limit(process: Process) -> int:
    group = folder(process, "memory")
    [file] = (group / name for name in ("memory.max", "memory.limit_in_bytes") if (group / name).exists())
    return int(file.read_text())


def core_limit(process: Process) -> float:
    group = folder(process, "cpu")
    names = ["cpu.max"] if (group / "cpu.max").exists() else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    quota, period = (int(word) for name in names for word in (group / name).read_text().split())
    return quota / period
