"""A server and commands that the kernel ends if they take too much, and input that would make them."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from harness import knative, manifests, web
from harness.paths import zipped
from harness.server import Server

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CODE = "def main():\n    return 'served'\n"
STREAM_GROWTH = 20 * MIB


def capped(binary: Path, folder: Path, *args: str, memory: int, seconds: int) -> Server:
    """Each process may allocate `memory`. Its time is the CPU's, which a busy machine does not stretch."""
    cap = ["prlimit", f"--data={memory}", f"--cpu={seconds}", "--core=0"]
    return Server(binary, folder, args, prefix=cap, client_prefix=cap)


class Growth:
    """Of the server's peak RSS, from now on."""

    def __init__(self, server: Server):
        self._folder = Path(f"/proc/{server.process.pid}")
        (self._folder / "clear_refs").write_text("5")
        self._before = self._peak()

    def _peak(self) -> int:
        return int(re.search(r"VmHWM:\s+(\d+)", (self._folder / "status").read_text())[1]) * KIB

    @property
    def bytes(self) -> int:
        return self._peak() - self._before


def zeros(size: int) -> Iterator[bytes]:
    return (bytes(min(MIB, size - start)) for start in range(0, size, MIB))


def listing_only(entries: int) -> bytes:
    """A zip that lists so many empty files, and has the body of only the first."""
    first = zipped({"0000000": ""})
    start, end = first.index(b"PK\x01\x02"), first.index(b"PK\x05\x06")
    records = b"".join(first[start : end - 7] + b"%07d" % number for number in range(entries))
    return b"".join(
        [
            first[:start],
            records,
            struct.pack(
                "<4sQHHIIQQQQ", b"PK\x06\x06", 44, 45, 45, 0, 0, entries, entries, len(records), start
            ),
            struct.pack("<4sIQI", b"PK\x06\x07", 0, start + len(records), 1),
            struct.pack("<4sHHHHIIH", b"PK\x05\x06", 0, 0, 0xFFFF, 0xFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0),
        ]
    )


def verdict_on_archive(server: Server, name: str, archive: bytes) -> str:
    """Nothing if its `main.main` serves. It goes straight to the server, past the client's checks."""
    objects = manifests.routed_function(name, "python", CODE, entrypoint="main.main")
    objects[1]["spec"]["deployment"] = server.upload(archive)
    result = server.apply(*objects, check=False)
    if result.returncode == 0:
        assert web.get(f"{server.gateway}/{name}").text == "served"
    server.remove(*objects)
    return result.stderr if result.returncode else ""


def growth_while_streaming(server: Server, name: str, size: int) -> int:
    """Sends `size` bytes to a container of tests/apps/server, and reads as many from it."""
    url = server.apply(knative.service(name)).stdout.strip()
    assert web.get(f"{url}/bulk/count", method="POST", body=b"warm").text == "4"
    growth = Growth(server)
    assert web.get(f"{url}/bulk/count", method="POST", body=zeros(size)).text == str(size)
    with web.Connection(url) as connection:
        flood = connection.send("/bulk/flood").response()
        assert all(flood.read(len(part)) == part for part in zeros(size))
    return growth.bytes
