"""A small internet: two network namespaces joined by a veth pair, with no link to the real network.

One stands for hearth's machine and the other for the world. Each ends with its last process, and takes
its addresses and mounts with it.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from e2e.sandbox import outside_servers
from harness import PATIENCE

MACHINE_ADDRESS, WORLD_ADDRESS = "198.51.100.1", "198.51.100.2"
WORLD_NAME = "service.outside.test"


@dataclass
class Namespace:
    holder: int

    def enter(self) -> list[str]:
        return ["nsenter", f"--target={self.holder}", "--net", "--mount", "--wd=."]

    def run(self, *command: str | Path) -> str:
        return subprocess.check_output([*self.enter(), *command], text=True, timeout=PATIENCE)


@dataclass
class Internet:
    machine: Namespace
    world: Namespace
    authority: str


@contextlib.contextmanager
def running(*command: str | Path) -> Iterator[int]:
    """For a command that says when it is ready, and ends with its input even if the tests are killed."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n", f"{command} did not start"
        yield process.pid


def make_certificate(pem: Path, subject: str, *options: str | Path) -> str:
    """Writes a key and its certificate to `pem`, and returns the certificate."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
    command = ["openssl", "req", "-x509", "-subj", f"/CN={subject}", *key, *options]
    certificate = subprocess.check_output(command, text=True)
    pem.write_text(pem.read_text() + certificate)
    return certificate


@contextlib.contextmanager
def make_internet(folder: Path) -> Iterator[Internet]:
    signer, site, resolver = folder / "authority.pem", folder / "site.pem", folder / "resolv.conf"
    authority = make_certificate(signer, "Test authority", "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", f"subjectAltName=DNS:{WORLD_NAME}", "-addext", "basicConstraints=CA:FALSE"]
    make_certificate(site, WORLD_NAME, "-CA", signer, *leaf)
    resolver.write_text(f"nameserver {WORLD_ADDRESS}\n")
    resolver.chmod(0o644)

    hold = ["unshare", "--net", "--mount", "--propagation=private", "sh", "-c", "echo ready; exec cat"]
    with running(*hold) as first, running(*hold) as second:
        machine, world = Namespace(first), Namespace(second)
        machine.run(*f"ip link add wire type veth peer name wire netns {world.holder}".split())
        for namespace, address in ((machine, MACHINE_ADDRESS), (world, WORLD_ADDRESS)):
            namespace.run("ip", "address", "add", f"{address}/24", "dev", "wire")
            namespace.run("ip", "link", "set", "wire", "up")
            namespace.run("ip", "link", "set", "lo", "up")
        machine.run("mount", "--bind", resolver, "/etc/resolv.conf")
        servers = [sys.executable, outside_servers.__file__, WORLD_ADDRESS, WORLD_NAME, site]
        with running(*world.enter(), *servers):
            yield Internet(machine, world, authority)
