"""Logs and free space, just under and just over each limit. scripts/test-limits runs these."""

import random
from pathlib import Path

import pytest
from e2e.data.small_disk import SmallDisk
from harness import Server, images, manifests, wait_until, web
from harness.capped import GIB, KIB, MIB, capped
from harness.kubernetes import CORE

# Each call leaves a little under 1 MiB in the log.
TALKER = """from flask import request

def main():
    print(("x" * 7900 + "\\n") * 128 + f"end of {request.args['round']}.", flush=True)
    return ""
"""


class Talkers:
    def __init__(self, server: Server, count: int):
        self.server, self.names, self.rounds = server, [f"f{number}" for number in range(count)], 0
        shared = [manifests.environment("python", "python"), manifests.package("talker", "python", TALKER)]
        functions = (manifests.function(name, "python", "talker") for name in self.names)
        server.apply(*shared, *functions, *map(manifests.trigger, self.names))

    def files(self, pattern: str) -> list[Path]:
        return list(self.server.data_dir.glob(f"state/logs/*/default/{pattern}"))

    def talk(self, rounds: int) -> None:
        """Waits for the disk each time, so that no line is lost on its way there."""
        for _ in range(rounds):
            self.rounds += 1
            for name in self.names:
                web.get(f"{self.server.gateway}/{name}?round={self.rounds}")
            wait_until(lambda: all(map(self.is_stored, self.names)))

    def is_stored(self, name: str) -> bool:
        newest = sorted(self.files(f"{name}/*.jsonl"))[-2:]
        return any(f"end of {self.rounds}.".encode() in it.read_bytes() for it in newest)

    def stored(self) -> int:
        return sum(it.stat().st_size for it in self.files("*/*.jsonl"))


@pytest.mark.parametrize(("functions", "rounds", "limit"), [(1, 16, 16 * MIB), (17, 15, 256 * MIB)])
def test_logs(capped_server, functions, rounds, limit):
    talkers = Talkers(capped_server, functions)
    talkers.talk(rounds)
    assert 0.95 * limit < talkers.stored() <= limit and not talkers.files("*/.trimmed")
    talkers.talk(1)
    assert 0.9 * limit < talkers.stored() <= limit and talkers.files("*/.trimmed")


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    with SmallDisk(tmp_path / "disk", 96) as small:
        yield small


@pytest.fixture
def cramped(disk, hearth_binary, tmp_path):
    server = capped(hearth_binary, tmp_path, memory=GIB, seconds=60)
    cap = server.prefix
    disk.hold_data_of(server)
    server.prefix = server.client_prefix = [*disk.prefix, *cap]
    try:
        yield server.start()
    finally:
        server.stop()


def test_the_free_space_for_code(disk, cramped):
    head = b'--end\r\nContent-Disposition: form-data; name="uploadfile"; filename="code"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=end", **cramped.authorization}

    def status(size: int) -> int:
        form = head + bytes(size) + b"\r\n--end--\r\n"
        return web.request(f"{cramped.internal}/v1/archive", "POST", body=form, headers=headers).status

    disk.fill(but=33 * MIB)
    assert status(MIB + 64 * KIB) == 507
    wait_until(lambda: disk.free() > 33 * MIB - 32 * KIB)
    assert status(MIB - 64 * KIB) == 200


def test_the_free_space_for_images(disk, cramped):
    layer = images.tar_of({"a": random.Random(0).randbytes(64 * KIB)})
    archive = images.docker_save(images.image(layer), "a:1")
    disk.fill(but=32 * MIB)
    assert "disk is full" in images.load(cramped, archive, check=False).stderr
    disk.make_room()
    disk.fill(but=33 * MIB)
    images.load(cramped, archive)


def test_the_free_space_for_objects(disk, cramped):
    def status(name: str, free: int) -> int:
        disk.fill(but=free)
        return cramped.kubernetes().request("POST", f"{CORE}/configmaps", manifests.config_map(name)).status

    assert [status("under", 8 * MIB + 64 * KIB), status("over", 8 * MIB - 64 * KIB)] == [201, 507]
