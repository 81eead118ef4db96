"""Runs the real hearth binary for tests, and talks to it as its users do."""

from harness import manifests, processes, web
from harness.paths import REPOSITORY, cache_dir, write_files, write_zip
from harness.server import Server
from harness.waiting import PATIENCE, wait_until

__all__ = [
    "PATIENCE",
    "REPOSITORY",
    "Server",
    "cache_dir",
    "manifests",
    "processes",
    "wait_until",
    "web",
    "write_files",
    "write_zip",
]
