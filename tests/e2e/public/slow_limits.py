"""The limits that take too long to reach for every run. scripts/test-limits runs these."""

import contextlib
import io
import itertools
import os
import resource
import selectors
import socket
import zipfile
from urllib.parse import urlsplit

import pytest
from harness import PATIENCE, apps, web
from harness.capped import (
    CODE,
    GIB,
    MIB,
    STREAM_GROWTH,
    Growth,
    capped,
    growth_while_streaming,
    listing_only,
    verdict_on_archive,
    zeros,
)

HEAD = "apiVersion: apps/v1\nkind: ControllerRevision\nmetadata: {name: a}\ndata:\n"
ARCHIVE, UNPACKED, ENTRIES, QUEUE = 512 * MIB, 2 * GIB, 200_000, 10_000

WAIT_AT_GATE = """import socket
from flask import request

def main():
    with socket.create_connection((request.args["host"], request.args["port"])) as gate:
        gate.sendall(f"{request.args['gate']} only\\n".encode())
        return gate.recv(1)
"""


@pytest.fixture
def hearth(hearth_binary, tmp_path_factory, gatehouse):
    folder = tmp_path_factory.mktemp("capped")
    server = capped(hearth_binary, folder, f"--host-port={gatehouse.port}", memory=3 * GIB // 2, seconds=300)
    try:
        yield server.start()
    finally:
        server.stop()


def report(growth: int, most: int) -> None:
    print(f"the server's peak RSS grew by {growth / MIB:.1f} MiB")
    assert growth < most


def test_a_gibibyte_streams_through_a_container_both_ways(hearth):
    apps.load(hearth)
    report(growth_while_streaming(hearth, "bulk", GIB), STREAM_GROWTH)


def test_an_upload_through_the_api_listener(hearth):
    api, growth = hearth.kubernetes(), Growth(hearth)
    headers = {"Content-Type": "multipart/form-data; boundary=end", **api.authorization}
    head = b'--end\r\nContent-Disposition: form-data; name="uploadfile"; filename="code"\r\n\r\n'

    def upload(size: int) -> web.Reply:
        form = itertools.chain([head], zeros(size), [b"\r\n--end--\r\n"])
        return web.request(f"{api.url}/v1/archive", "POST", api.tls, body=form, headers=headers)

    assert upload(ARCHIVE).status == 200
    refused = upload(ARCHIVE + 1)
    assert refused.status == 413 and "over 512 MiB" in refused.text
    report(growth.bytes, STREAM_GROWTH)


def test_a_folder_that_packs_to_too_much_is_refused_within_the_cap(hearth, tmp_path):
    (tmp_path / "main.py").write_text(CODE)
    # Deflate looks back less far than this, so it gains nothing.
    noise = os.urandom(MIB)
    with (tmp_path / "noise").open("wb") as file:
        file.writelines(itertools.repeat(noise, 1100))
    said = hearth.run("deploy", tmp_path, "--name=noise", check=False).stderr
    (tmp_path / "noise").unlink()
    assert "more than 512 MiB" in said and ".hearthignore" in said


def test_what_an_archive_unpacks_to(hearth):
    def archive(size: int) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:
            made.writestr("main.py", CODE)
            with made.open("zeros", "w", force_zip64=True) as entry:
                entry.writelines(zeros(size - len(CODE)))
        return buffer.getvalue()

    growth = Growth(hearth)
    assert "expands to more than 2048 MiB" in verdict_on_archive(hearth, "over", archive(UNPACKED + 1))
    assert verdict_on_archive(hearth, "under", archive(UNPACKED)) == ""
    report(growth.bytes, 100 * MIB)


def test_the_entries_of_a_folder(hearth, tmp_path):
    (tmp_path / "main.js").write_text("module.exports = async () => ({ status: 200, body: 'served' })")
    packages = [tmp_path / f"node_modules/package-{number}" for number in range(2000)]
    # With main.js, node_modules and the folders themselves, that is the limit.
    files = (it / f"file-{number}.js" for number in range(100) for it in packages)
    for package in packages:
        package.mkdir(parents=True)
    for file in itertools.islice(files, ENTRIES - 2 - len(packages)):
        file.touch()
    # Node.js reserves far more than it uses, so the server does without the cap here.
    hearth.stop()
    hearth.prefix = ()
    growth = Growth(hearth.start())
    assert web.get(hearth.deploy(tmp_path, "--name=crowd")).text == "served"
    report(growth.bytes, 256 * MIB)
    (tmp_path / "one-more").touch()
    assert "more than 200000 entries" in hearth.run("deploy", tmp_path, "--name=crowd", check=False).stderr


def test_a_list_of_millions_of_entries_is_not_held(hearth):
    growth = Growth(hearth)
    assert "more than 200000 entries" in verdict_on_archive(hearth, "crowd", listing_only(3_000_000))
    report(growth.bytes, 256 * MIB)


@pytest.mark.parametrize(
    ("make", "under", "over", "complaint"),
    [
        (lambda size: "#" * size, 64 * MIB, 64 * MIB + 1, "larger than 64 MiB"),
        (lambda count: HEAD + "- 0\n" * count, 1_999_980, 2_000_000, "2000000 keys and values"),
        (lambda count: HEAD + "- &a 0\n" + "- *a\n" * count, 50_000, 50_001, "50000 aliases"),
    ],
    ids=["size", "values", "aliases"],
)
def test_a_manifest(hearth, make, under, over, complaint):
    taken, refused = (hearth.run("check", "-", stdin=make(it), check=False) for it in (under, over))
    assert taken.returncode in (0, 1) and "limit" not in taken.stdout and "invalid" not in taken.stdout
    assert refused.returncode == 1 and complaint in refused.stdout


def test_the_queue_of_a_function(hearth, gate):
    hearth.serve("line", "python", WAIT_AT_GATE, concurrency=1, requestsPerPod=1, functionTimeout=600)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    address, growth = ("127.0.0.1", urlsplit(hearth.internal).port), Growth(hearth)
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as answered:

        def call() -> None:
            caller = stack.enter_context(socket.create_connection(address, PATIENCE))
            caller.sendall(f"GET /line?{gate.query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            answered.register(caller, selectors.EVENT_READ)

        call()
        gate.arrival()
        for _ in range(QUEUE + 1):
            call()
        [(refused, _)] = answered.select(PATIENCE)
        assert b"capacity_exceeded" in refused.fileobj.recv(4096)
        answered.unregister(refused.fileobj)
        assert hearth.function("line")["instances"] == 1 and not answered.select(0)
        report(growth.bytes, 512 * MIB)
