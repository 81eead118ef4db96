"""What an instance may take, just under and just over each limit. scripts/test-limits runs these."""

import pytest
from e2e.containers.boxes import Box, mount, steps
from harness import apps, manifests, web
from harness.capped import CODE, KIB

HOLD = """from flask import request

def main():
    return str(len(b"x" * (int(request.args["mib"]) << 20)) >> 20)
"""
FILL_BOTH = """import os
from flask import request

def main():
    with open("/tmp/filler", "wb") as first, open("/dev/shm/filler", "wb") as second:
        try:
            os.posix_fallocate(first.fileno(), 0, 256 << 20)
            os.posix_fallocate(second.fileno(), 0, (int(request.args["mib"]) - 256) << 20)
        except OSError as error:
            return error.strerror
    return "fits"
"""
# Threads with small stacks, since processes would take gigabytes.
CROWD = """import glob, threading

def main():
    threading.stack_size(1 << 16)
    done = threading.Event()
    try:
        for _ in range(1100):
            threading.Thread(target=done.wait).start()
    except RuntimeError:
        return str(len(glob.glob("/proc/[0-9]*/task/*")))
    finally:
        done.set()
    return "never refused"
"""


def test_the_variables(capped_server):
    def objects(size: int) -> list[dict]:
        """Linux takes no single one of over 128 KiB."""
        values = {f"V{number}": "x" * (64 * KIB - 2) for number in range(7)}
        values["V7"] = "x" * (size - 7 * 64 * KIB - 2)
        return manifests.routed_function("a", "python", CODE, env=manifests.variables(**values))

    capped_server.apply(*objects(512 * KIB))
    assert web.get(f"{capped_server.gateway}/a").text == "served"
    assert "pass 512 KiB at V7" in capped_server.apply(*objects(512 * KIB + 1), check=False).stderr


def test_processes_and_threads(capped_server):
    assert "no cgroup of its own" not in capped_server.stderr(), (
        "this test needs a cgroup; see docs/sandbox.md"
    )
    # What starts the worker may count too, and is out of its sight.
    assert 1020 <= int(web.get(capped_server.serve("crowd", "python", CROWD)).text) <= 1024


def test_memory(capped_server):
    url = capped_server.serve("holder", "python", HOLD, resources={"limits": {"memory": "512Mi"}})
    # The interpreter and its libraries need the rest.
    assert web.get(f"{url}?mib=464").text == "464"
    assert web.request(f"{url}?mib=513").reason == "out_of_memory"


def test_tmp_and_shm_together(capped_server):
    url = capped_server.serve("filler", "python", FILL_BOTH)
    assert [web.get(f"{url}?mib={it}").text for it in (511, 513)] == ["fits", "No space left on device"]


@pytest.mark.parametrize(
    ("path", "volume", "mebibytes"),
    [("/file", {}, 512), ("/own/file", {}, 512), ("/own/file", {"sizeLimit": "8Mi"}, 8)],
    ids=["root", "emptyDir", "sizeLimit"],
)
def test_what_a_container_writes_to_memory(capped_server, path, volume, mebibytes):
    apps.load(capped_server)
    volumes = [{"name": "own", "emptyDir": {"medium": "Memory", **volume}}]
    box = Box(capped_server, "box").serve(steps(volumeMounts=[mount("own", "/own")]), volumes=volumes)
    box.do("fill", path, mebibytes - 1)
    assert "no space left" in box.error("fill", path, 2)
