"""What users bring, just under and just over each limit of docs/limits.md, with memory and time capped.

The limits that take long to reach are in slow_limits.py.
"""

import base64
import json
import os

import pytest
from harness import apps, images, kubeless, manifests, web
from harness.capped import (
    CODE,
    GIB,
    KIB,
    MIB,
    STREAM_GROWTH,
    Growth,
    capped,
    growth_while_streaming,
    listing_only,
    verdict_on_archive,
)
from harness.kubernetes import CORE, FISSION
from harness.paths import zipped

RECORDS = "/apis/apps/v1/namespaces/default/controllerrevisions"
KUBELESS = "/apis/kubeless.io/v1beta1/namespaces/default/functions"
# Of a kind that `check` passes over, so that only the reading is tried.
HEAD = "apiVersion: apps/v1\nkind: ControllerRevision\nmetadata: {name: a}\ndata:\n"
IMAGE_MIB = 12

FILL_TMP = """import os
from flask import request

def main():
    with open("/tmp/filler", "wb") as file:
        try:
            os.posix_fallocate(file.fileno(), 0, int(request.args["mib"]) << 20)
        except OSError as error:
            return error.strerror
        finally:
            os.remove(file.name)
    return "fits"
"""


@pytest.fixture(scope="module")
def hearth(hearth_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    server = capped(hearth_binary, folder, f"--max-image-size={IMAGE_MIB}", memory=GIB, seconds=120)
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.fixture(autouse=True)
def modest(hearth):
    growth = Growth(hearth)
    yield
    assert hearth.is_running() and growth.bytes < 256 * MIB


def record(data: object) -> dict:
    return {"metadata": {"name": "a"}, "data": data}


def nested(levels: int) -> str:
    return "[" * levels + "]" * levels


def literal(size: int) -> dict:
    package = manifests.package("a", "a", "")
    package["spec"]["deployment"]["literal"] = base64.b64encode(bytes(size)).decode()
    return package


def send(hearth, method: str, path: str, media_type: str, body: str) -> web.Reply:
    api = hearth.kubernetes()
    headers = {"Content-Type": media_type, **api.authorization}
    return web.request(f"{api.url}{path}?dryRun=All", method, api.tls, body=body.encode(), headers=headers)


@pytest.mark.parametrize(
    ("path", "make", "under", "over", "complaint"),
    [
        (RECORDS, lambda size: record("x" * size), 3 * MIB - KIB, 3 * MIB, "limit of 3 MiB"),
        (
            KUBELESS,
            lambda size: kubeless.function("a", "python", "#" * size),
            8 * MIB - 4 * KIB,
            8 * MIB,
            "limit of 8 MiB",
        ),
        (f"{CORE}/secrets", lambda size: manifests.secret("a", k="x" * size), MIB, MIB + 1, str(MIB)),
        (f"{CORE}/configmaps", lambda size: manifests.config_map("a", k="x" * size), MIB, MIB + 1, str(MIB)),
        (f"{FISSION}/packages", literal, 256 * KIB, 256 * KIB + 1, str(256 * KIB)),
        (RECORDS, lambda levels: record(json.loads(nested(levels))), 99, 101, "100"),
    ],
    ids=["object", "kubeless", "secret", "configmap", "literal", "nesting"],
)
def test_an_object(hearth, path, make, under, over, complaint):
    taken, refused = (
        send(hearth, "POST", path, "application/json", json.dumps(make(it))) for it in (under, over)
    )
    assert taken.status == 201, taken
    assert refused.status in (400, 413, 422) and complaint in refused.json()["message"], refused


def test_the_operations_of_a_patch(hearth):
    def patch(count: int) -> web.Reply:
        operations = json.dumps([{"op": "test", "path": "/kind", "value": "Namespace"}] * count)
        return send(hearth, "PATCH", CORE, "application/json-patch+json", operations)

    assert patch(10_000).status == 200
    assert "10000" in patch(10_001).json()["message"]


def test_the_head_of_a_request_to_the_api(hearth):
    api = hearth.kubernetes()

    def status(headers: dict[str, str]) -> int:
        return web.request(f"{api.url}/version", tls=api.tls, headers=api.authorization | headers).status

    assert [status({"X": "a" * size}) for size in (63 * KIB, 64 * KIB)] == [200, 431]
    # With Host, Accept-Encoding and Authorization.
    assert [status({f"X-{n}": "a" for n in range(count - 3)}) for count in (100, 101)] == [200, 431]


def laughs(levels: int) -> str:
    """Expands to 10 ** levels values."""
    lines = [f"  a{n}: &a{n} [{','.join([f'*a{n - 1}' if n else 'x'] * 10)}]\n" for n in range(levels)]
    return HEAD + "".join(lines)


def repeated(times: int) -> str:
    """Expands to a little under `times` MiB."""
    return f"{HEAD}  a: &a {'x' * (MIB - KIB)}\n  b: [{','.join(['*a'] * (times - 1))}]\n"


def deep(levels: int) -> str:
    return f"{HEAD}  a: {nested(levels - 2)}\n"


@pytest.mark.parametrize(
    ("make", "under", "over", "complaint"),
    [
        (deep, 64, 65, "64 levels"),
        (deep, 64, 100_000, "levels"),
        (laughs, 4, 30, "100000 values under anchors"),
        (repeated, 64, 65, "64 MiB of text"),
        (lambda count: "---\n" * count, 20_000, 20_001, "20000 documents"),
        (
            lambda count: '{"apiVersion": "v1", "kind": "List", "items": []}\n' * count,
            20_000,
            20_001,
            "20000 documents",
        ),
    ],
    ids=["nesting", "absurd-nesting", "nested-aliases", "long-aliases", "documents", "json-documents"],
)
def test_a_manifest(hearth, make, under, over, complaint):
    taken, refused = (hearth.run("check", "-", stdin=make(it), check=False) for it in (under, over))
    assert taken.returncode in (0, 1) and "limit" not in taken.stdout and "invalid" not in taken.stdout
    assert refused.returncode == 1 and "<stdin>:" in refused.stdout and complaint in refused.stdout


@pytest.mark.parametrize(
    ("make", "under", "over", "complaint"),
    [(deep, 64, 65, "64 levels"), (laughs, 4, 30, "under anchors"), (repeated, 3, 4, "3 MiB of text")],
)
def test_yaml_that_is_sent_to_the_api(hearth, make, under, over, complaint):
    taken, refused = (send(hearth, "POST", RECORDS, "application/yaml", make(it)) for it in (under, over))
    assert taken.status == 201, taken
    assert refused.status == 400 and complaint in refused.text and "by line" in refused.text


def test_json_that_would_take_gigabytes_and_an_endless_file_are_refused_unparsed(hearth, tmp_path):
    refused = hearth.run("check", "-", stdin='{"a": [' + "0," * (30 * MIB) + "0]}", check=False)
    assert "more than 2000000 keys and values" in refused.stdout
    (endless := tmp_path / "endless.yaml").touch()
    os.truncate(endless, 100 * GIB)
    assert "larger than 64 MiB" in hearth.run("check", endless, check=False).stdout


def test_the_paths_in_an_archive(hearth):
    def paths(more: int) -> list[str]:
        return ["n" * (255 + more), "d/" * (127 + more) + "f", ("p" * 199 + "/") * 10 + "f" * (48 + more)]

    assert verdict_on_archive(hearth, "paths", zipped({"main.py": CODE} | dict.fromkeys(paths(0), ""))) == ""
    for path in paths(1):
        verdict = verdict_on_archive(hearth, "paths", zipped({"main.py": CODE, path: ""}))
        assert path[:100] in verdict and "2048 bytes in 128 levels" in verdict


def test_an_archive_of_too_many_entries_is_refused_before_it_is_unpacked(hearth):
    assert "more than 200000 entries" in verdict_on_archive(hearth, "crowd", listing_only(200_001))


def test_a_folder_that_is_too_large_is_refused_before_it_is_packed(hearth, tmp_path):
    (tmp_path / "main.py").write_text(CODE)
    (tmp_path / "dump.sql").touch()
    os.truncate(tmp_path / "dump.sql", 2 * GIB + 1)
    said = hearth.run("deploy", tmp_path, "--name=dump", check=False).stderr
    assert "dump.sql" in said and "more than 2048 MiB" in said and ".hearthignore" in said


def test_an_image(hearth):
    def said(*layers: bytes) -> str:
        result = images.load(hearth, images.docker_save(images.image(*layers), "a:1"), check=False)
        return result.stderr if result.returncode else ""

    under, over = (images.tar_of({"zeros": bytes(IMAGE_MIB * MIB + more)}) for more in (-64 * KIB, 1))
    assert said(under) == "" and f"more than {IMAGE_MIB} MiB" in said(over)
    # test_container_runtime.py runs one of 128.
    assert "128" in said(*(images.tar_of({str(number): ""}) for number in range(129)))


def test_tmp(hearth):
    url = hearth.serve("filler", "python", FILL_TMP)
    assert [web.get(f"{url}?mib={it}").text for it in (511, 513)] == ["fits", "No space left on device"]


def test_bodies_stream_through_a_container(hearth):
    apps.load(hearth)
    assert growth_while_streaming(hearth, "bulk", 96 * MIB) < STREAM_GROWTH
