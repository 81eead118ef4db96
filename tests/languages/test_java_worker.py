"""Java's worker for Fission, driven directly, on every JVM of this machine that is new enough."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import manifests
from harness.catalogue import installed_libraries
from harness.paths import WORKERS, unzip, write_files, zipped, zipped_folder
from workers.frames import Frame, Kind, Worker

pytestmark = [pytest.mark.family("java"), pytest.mark.one_machine]

PROBE = Path(__file__).parent / "java/probe"
MOTTO = "a b=c é"
BROWSER = "text/html,application/xml;q=0.9,*/*;q=0.8"
ORDER = b'{"item":"tea","day":"2020-01-02","note":"hot"}'


def version_of(home: Path) -> str:
    return re.search(r'JAVA_VERSION="([\d.]+)', (home / "release").read_text())[1]


def usual_jvm() -> Path:
    return Path(shutil.which("java")).resolve().parents[1]


def all_jvms() -> list[Path]:
    homes = {it.resolve().parents[1] for it in Path("/usr/lib/jvm").glob("*/bin/java")}
    return sorted(it for it in homes if int(version_of(it).split(".")[0]) >= 17)


@pytest.fixture(scope="module")
def libraries(hearth) -> Path:
    environment = manifests.image_environment("java-libraries", "fission/jvm-env", poolsize=0)
    hearth.apply(environment)
    hearth.remove(environment)
    return installed_libraries("java", version_of(usual_jvm()))


@pytest.fixture(scope="module")
def classes(libraries, tmp_path_factory) -> Path:
    folder = write_files(tmp_path_factory.mktemp("classes"), {"note.txt": "a note"})
    options = ["--release", "17", "-encoding", "UTF-8", "-cp", libraries / "fission/*", "-d", folder]
    subprocess.run(["javac", *options, *PROBE.glob("*.java")], check=True)
    return folder


@contextlib.contextmanager
def started(libraries: Path, home: Path, *options: str, jvm: Path | None = None) -> Iterator[Worker]:
    """With only the modules that a JRE has."""
    env = {"PATH": os.environ["PATH"], "TMPDIR": str(home), "LANG": "C.UTF-8"}
    env["JVM_OPTS"] = "--limit-modules java.se,jdk.unsupported"
    java = (jvm or usual_jvm()) / "bin/java"
    command = ["sh", WORKERS / "java/run.sh", java, libraries, "fission", *options]
    with Worker(command, home / "log", env) as worker:
        yield worker


def pytest_generate_tests(metafunc):
    if "probe" in metafunc.fixturenames:
        # Without Java, the tests are still collected, and fail.
        jvms = all_jvms() or [None]
        metafunc.parametrize("probe", jvms, ids=lambda it: it and it.name, indirect=True, scope="module")


@pytest.fixture(scope="module")
def probe(request, libraries, classes, tmp_path_factory):
    with started(libraries, tmp_path_factory.mktemp("probe"), "--warm", jvm=request.param) as worker:
        assert worker.log() == ""
        outcome = worker.load(classes, "example.Probe", {"MOTTO": MOTTO})
        assert outcome.kind == Kind.LOADED, outcome.text
        yield worker


def post(worker: Worker, content_type: str, body: bytes) -> Frame:
    headers = [("content-type", content_type)] if content_type else []
    return worker.call("/body", method="POST", headers=headers, body=body)


def whole_body(worker: Worker, path: str) -> bytes:
    frames = [worker.call(path)]
    assert frames[0].kind == Kind.RESPONSE, frames[0].text
    while frames[-1].more:
        frames.append(worker.receive())
    return b"".join(it.body for it in frames)


@pytest.mark.parametrize(
    ("content_type", "body", "seen"),
    [
        ("application/json", b'{"b": [1, 2.5], "a": null}', "LinkedHashMap {b=[1, 2.5], a=null}"),
        ("application/cloudevents+json", b"[true]", "ArrayList [true]"),
        ("application/json", b'\xef\xbb\xbf"a"', "String a"),
        ("application/json", b"", "null"),
        ("application/xml", b"<order><item>tea</item></order>", "LinkedHashMap {item=tea}"),
        ("text/plain; charset=ISO-8859-1", b"\xe9", "String é"),
        ("application/x-www-form-urlencoded", b"a=1&b", "String a=1&b"),
        ("image/png", b"png", "byte[] png"),
        ("", b"raw", "byte[] raw"),
    ],
)
def test_a_request_body_is_converted_by_its_type(probe, content_type, body, seen):
    assert post(probe, content_type, body).text == seen


def test_a_body_that_cannot_be_converted_is_refused(probe):
    malformed = post(probe, "application/json", b'{"a":')
    assert (malformed.status, malformed.text[:30]) == (400, "the request's body is not JSON")
    assert post(probe, "text/plain; charset=nonsense", b"a").status == 415


@pytest.mark.parametrize(
    ("path", "accept", "content_type", "body"),
    [
        ("/text", "*/*", "text/plain;charset=UTF-8", "é".encode()),
        ("/text", BROWSER, "text/html;charset=UTF-8", "é".encode()),
        ("/text", "application/json", "application/json", "é".encode()),
        ("/text", "nonsense", "text/plain;charset=UTF-8", "é".encode()),
        ("/latin", "*/*", "text/csv;charset=ISO-8859-1", b"\xe9"),
        ("/bytes", "*/*", "application/octet-stream", b"\1\2"),
        ("/order", "*/*", "application/json", ORDER),
        ("/order", "text/plain", "application/json", ORDER),
        (
            "/order",
            BROWSER,
            "application/xml",
            b"<Order><item>tea</item><day>2020-01-02</day><note>hot</note></Order>",
        ),
    ],
)
def test_a_reply_has_the_type_that_spring_would_choose(probe, path, accept, content_type, body):
    reply = probe.call(path, headers=[("accept", accept)])
    assert (dict(reply.headers)["content-type"], reply.body) == (content_type, body)


def test_head_has_a_length_and_no_body(probe):
    reply = probe.call("/order", method="HEAD")
    assert (dict(reply.headers)["content-length"], reply.body, reply.more) == (str(len(ORDER)), b"", False)


def test_a_resource_is_streamed(probe):
    assert whole_body(probe, "/stream") == bytes(100_000)


def test_the_url_survives_characters_that_java_refuses(probe):
    reply = probe.call("/url/a|b?q={%20}\xc3\xa9%", headers=[("host", "shop.example:8080")])
    assert reply.text == "http://shop.example:8080/url/a%7Cb?q=%7B%20%7D%C3%A9%25"


def test_a_status_exception_is_a_reply(probe):
    reply = probe.call("/gone")
    assert (reply.status, reply.text) == (410, '{"status":410,"message":"sold out"}')


@pytest.mark.parametrize(
    ("path", "summary"),
    [
        ("/parse", r'java.lang.NumberFormatException: For input string: "tea" \(Probe.java, line \d+\)'),
        ("/order-as-png", r"a example.Probe\$Order cannot be sent as image/png; .*"),
        ("/split-header", "the reply's header X-Note has a control character.*"),
    ],
)
def test_a_failure_is_summed_up_in_its_first_line(probe, path, summary):
    failure = probe.call(path)
    assert failure.kind == Kind.FAILED
    assert re.fullmatch(summary, failure.text.splitlines()[0])
    assert "hearth.worker" not in failure.text


def test_a_child_has_the_variables_and_none_of_the_workers_descriptors(probe):
    assert probe.call("/child").text.splitlines() == [MOTTO, "0", "1", "2"]


def test_calls_run_at_once(probe):
    sent = {probe.request("/meet") for _ in range(10)}
    assert {(it.id, it.text) for it in (probe.receive() for _ in sent)} == {(it, "met") for it in sent}


def test_the_heap_does_not_grow_for_garbage(probe):
    assert int(probe.call("/churn").text) < 300


def test_slf4j_reaches_the_log_and_null_is_an_empty_reply(probe):
    reply = probe.call("/log")
    assert (reply.status, reply.body) == (200, b"")
    assert "through SLF4J" in probe.log()


def files_of(classes: Path, prefix: str) -> dict[str, bytes]:
    return {f"{prefix}{it.relative_to(classes)}": it.read_bytes() for it in classes.rglob("*.class")}


def boot_jar(classes: Path) -> bytes:
    folders = {"BOOT-INF/classes/": b"", "BOOT-INF/lib/": b""}
    library = {"BOOT-INF/lib/notes.jar": zipped({"note.txt": "a note"})}
    return zipped(folders | files_of(classes, "BOOT-INF/classes/") | library)


@pytest.mark.parametrize("pack", [zipped_folder, boot_jar])
@pytest.mark.parametrize("arrival", ["as it is", "unpacked", "inside a zip"])
def test_a_ready_jar_runs_however_it_arrives(libraries, classes, tmp_path, pack, arrival):
    code, jar = tmp_path / "deployarchive", pack(classes)
    if arrival == "as it is":
        code.write_bytes(jar)
    elif arrival == "unpacked":
        unzip(jar, code)
    else:
        write_files(code, {"built": jar})
    with started(libraries, tmp_path) as worker:
        outcome = worker.load(code, "example.Probe")
        assert outcome.kind == Kind.LOADED, outcome.text
        assert whole_body(worker, "/resource") == b"a note"


OFFER = "; the code's functions are example.Faulty, example.Probe"


@pytest.mark.parametrize(
    ("entrypoint", "summary"),
    [
        ("", "the entrypoint must name the function's class" + OFFER),
        ("Probe", "the code has no class Probe" + OFFER),
        ("example.Probe$Order", "example.Probe$Order does not implement io.fission.Function" + OFFER),
        (
            "example.Faulty",
            'java.lang.NumberFormatException: For input string: "eighty" (Faulty.java, line 9)',
        ),
    ],
)
def test_a_class_that_cannot_serve_does_not_load(libraries, classes, tmp_path, entrypoint, summary):
    with started(libraries, tmp_path) as worker:
        outcome = worker.load(classes, entrypoint)
        assert (outcome.kind, outcome.text.splitlines()[0]) == (Kind.FAILED, summary)


def test_a_class_for_a_later_java_is_explained(libraries, classes, tmp_path):
    code = shutil.copytree(classes, tmp_path / "code")
    compiled = code / "example/Probe.class"
    content = compiled.read_bytes()
    compiled.write_bytes(content[:6] + (999).to_bytes(2, "big") + content[8:])
    with started(libraries, tmp_path) as worker:
        assert worker.load(code, "example.Probe").text.splitlines()[0].endswith("or run on a later Java")


def test_source_given_as_the_deployment_is_explained(libraries, tmp_path):
    with started(libraries, tmp_path) as worker:
        outcome = worker.load(PROBE / "Probe.java", "example.Probe")
        assert outcome.kind == Kind.FAILED
        assert "give it as a Package's source" in outcome.text
