"""A full disk, and the bound on what code and images take of it."""

import contextlib
import hashlib
import random
import sqlite3

import pytest
from e2e.builds.sources import Source, script
from e2e.containers.boxes import Box
from e2e.data.small_disk import SmallDisk
from harness import Server, apps, images, knative, manifests, wait_until, web, write_files
from harness.kubernetes import CORE, FISSION
from harness.registry import Registry

MIB = 1 << 20
FULL = "disk is full"
draw = random.Random(0).randbytes


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    with SmallDisk(tmp_path / "disk", 160) as small:
        yield small


def upload(server: Server, content: bytes) -> web.Reply:
    head = b'--edge\r\nContent-Disposition: form-data; name="uploadfile"; filename="code"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=edge", **server.authorization}
    return web.request(
        f"{server.internal}/v1/archive", "POST", body=head + content + b"\r\n--edge--\r\n", headers=headers
    )


def test_on_a_full_disk_writes_are_refused_and_all_that_is_there_serves(
    disk, make_server, python_libraries, tmp_path
):
    server = disk.hold_data_of(make_server("--keep-unused=2", start=False)).start()
    api, talker = server.kubernetes(), "def main():\n    print('called')\n    return 'fine'\n"
    server.serve("warm", "python", talker)
    server.serve("cold", "python", talker, onceOnly=True)
    server.deploy(write_files(tmp_path / "large", {"main.py": talker, "bulk": draw(2 * MIB)}))
    server.apply(knative.service("box", knative.container(apps.load(server))))
    apps.load(server, "dev.local/unused:1", images.image(images.tar_of({"bulk": draw(MIB)})))
    source = Source(server, None, "built")
    assert source.apply(script("echo first > made")) == "first"
    for number in range(3):
        api.call("POST", f"{CORE}/configmaps", manifests.config_map(f"bulk-{number}", text="x" * (MIB - 100)))

    def serves() -> None:
        for name in ("warm", "cold", "cold"):
            assert web.get(f"{server.gateway}/{name}").text == "fine"
        assert source.answer() == "first" and Box(server, "box").do("self")

    with Registry() as registry:
        image = registry.publish("app", images.image(images.tar_of({"bulk": draw(MIB)})))
        disk.fill()
        refused = api.request("POST", f"{CORE}/configmaps", manifests.config_map("new"))
        assert (refused.status, FULL in refused.json()["message"]) == (507, True)
        disk.fill()
        refused = upload(server, draw(8 * MIB))
        assert (refused.status, FULL in refused.text) == (507, True)
        assert FULL in server.run("image", "pull", image, check=False).stderr
        assert (
            FULL
            in server.run("deploy", write_files(tmp_path, {"new.py": talker}) / "new.py", check=False).stderr
        )
        # An edit that is acknowledged takes effect, though that needs a new object.
        serving = "/apis/serving.knative.dev/v1/namespaces/default"
        edit = {"spec": {"template": {"metadata": {"annotations": {"edited": "yes"}}}}}
        api.call("PATCH", f"{serving}/services/box", edit)
        wait_until(lambda: len(api.names(f"{serving}/revisions")) == 2)
        serves()
        wait_until(lambda: "cannot store logs" in server.stderr())
        assert "called" in server.logs("warm")

        for stop in (server.kill, server.stop):
            stop()
            disk.fill()
            server.start()
            disk.fill()
            serves()
        server.run("backup", tmp_path / "backup")

        # Whatever filled the disk goes on taking all that is freed.
        api = server.kubernetes()
        for number in range(3):
            disk.fill()
            api.call("DELETE", f"{CORE}/configmaps/bulk-{number}")
        disk.fill()
        server.run("delete", "large")
        wait_until(lambda: disk.free() > 3 * MIB)
        disk.fill()
        assert "dev.local/unused:1" in server.run("image", "prune").stdout
        assert disk.free() >= MIB

        assert (server.data_dir / "state/reserve").stat().st_size > 8 * MIB

        # A build that itself takes the last of the room.
        disk.make_room()
        disk.fill(but=44 * MIB)
        greedy = script("head -c 48M /dev/zero > bulk", "rm bulk", "echo second > made")
        assert "No space left on device" in source.refusal(greedy)
        serves()

        disk.make_room()
        assert source.apply(greedy) == "second"
        server.run("image", "pull", image)
    assert web.get(server.deploy(tmp_path / "new.py")).text == "fine"
    wait_until(lambda: list(server.data_dir.glob("state/logs/*/*/warm/*.jsonl")))
    assert (server.data_dir / "state/reserve").stat().st_size == 16 * MIB
    assert not {"new", "bulk-0"} & set(api.names(f"{CORE}/configmaps"))
    server.stop()
    for path in server.data_dir.glob("state/objects.sqlite*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    with contextlib.closing(sqlite3.connect(tmp_path / "objects.sqlite")) as database:
        assert list(database.execute("PRAGMA integrity_check")) == [("ok",)]


def test_code_images_and_caches_share_one_bound(make_server):
    server = make_server("--max-artifacts=4")
    api, state, slack = server.kubernetes(), server.data_dir / "state", 100 << 10
    refused = upload(server, draw(4 * MIB + 1))
    assert refused.status == 507 and "more than 4 MiB" in refused.text and "--max-artifacts" in refused.text
    under = draw(4 * MIB - slack)
    assert upload(server, under).status == 200

    def archive(size: int) -> bytes:
        return images.tar_of(
            images.oci_layout({"dev.local/a:1": images.image(images.tar_of({"a": bytes(size)}))})
        )

    assert "--max-artifacts" in images.load(server, archive(slack), check=False).stderr
    # What a zip unpacks to counts as well.
    api.call("POST", f"{FISSION}/packages", manifests.package("zip", "none", {"zeros": bytes(slack)}))
    wait_until(lambda: "--max-artifacts" in str(api.call("GET", f"{FISSION}/packages/zip").get("status")))
    api.call("DELETE", f"{FISSION}/packages/zip")

    url = f"{server.internal}/v1/archive?id={hashlib.sha256(under).hexdigest()}"
    web.get(url, method="DELETE", headers=server.authorization)
    cache = write_files(state / "build-caches/default/python", {"download": draw(2 * MIB)})
    assert (
        "--max-artifacts" in images.load(server, archive(3 * MIB), check=False).stderr or not cache.exists()
    )
    # A cache gives way.
    wait_until(lambda: not cache.exists())
    images.load(server, archive(3 * MIB))
    assert list(state.glob("*/tmp/*")) == []
