"""A Function's code in each form, its dependencies, and what a restart leaves undone."""

import io
import json
import random
import shutil
import zipfile

import pytest
from e2e.builds.sources import publish
from harness import wait_until, web
from harness.kubeless import MODULES, Home, checksum, cron_trigger, encoded, function, returning
from harness.origin import Origin
from harness.paths import tarred, zipped

CODE = returning("python", "'served'")
FILES = {"main.py": CODE}
USES_DEPENDENCY = {
    "python": returning("python", "__import__('greeting').TEXT"),
    "node": returning("node", "require('greeting')"),
}
DEPENDENCIES = {"python": "greeting==1.0\n", "node": json.dumps({"dependencies": {"greeting": "1.0.0"}})}


@pytest.fixture(scope="module")
def origin():
    with Origin() as own:
        publish(own)
        yield own


@pytest.fixture
def builder(server, make_server, origin) -> Home:
    """Its builds ask `origin`, which lacks the workers' own libraries. So those are installed first."""
    with Home(server, "kubeless-libraries-" + random.randbytes(4).hex()) as first:
        first.deploy(*(function(it, it, returning(it, "1")) for it in MODULES))
    return Home(make_server("--keep-unused=1", env=origin.settings()), "own")


def holding(name: str, content: str, content_type: str, **spec) -> dict:
    return function(name, "python", "", function=content, function_content_type=content_type, **spec)


def test_every_content_type_is_served(home, origin):
    packed = {"": CODE.encode(), "+zip": zipped(FILES)}
    forms = [*packed.items(), *(("+compressedtar", tarred(FILES, it)) for it in ("gz", "bz2", "xz"))]
    made = [holding("text", CODE, "text", checksum=checksum(CODE.encode())), holding("untyped", CODE, "")]
    for number, (form, content) in enumerate(forms):
        url = origin.put(f"/{home.name}/{number}", content)
        made += [holding(f"url-{number}", url, f"url{form}")]
        made += [holding(f"base64-{number}", encoded(content), f"base64{form}", checksum=checksum(content))]
    home.deploy(*made)
    assert {home.call(it["metadata"]["name"]).text for it in made} == {"served"}
    # Equal files are one artifact, however they came.
    assert len({home.get("Function", it["metadata"]["name"])["status"]["prepared"] for it in made}) == 1


@pytest.mark.parametrize(
    ("content", "content_type", "cause"),
    [
        (
            zipped({"app/main.py": CODE}),
            "zip",
            'module "main", which is not in the archive; that has app/main.py',
        ),
        (CODE.encode(), "zip", "not a readable zip file"),
        (zipped(FILES), "compressedtar", "not a readable tar file"),
        (tarred({"../main.py": CODE}, "gz"), "compressedtar", "outside the archive's folder"),
    ],
    ids=["module", "zip", "tar", "path"],
)
def test_a_bad_archive_is_explained_in_the_status(home, content, content_type, cause):
    ready = home.outcome(holding("it", encoded(content), f"base64+{content_type}"))
    assert (ready["status"], ready["reason"]) == ("False", "ArchiveUnusable") and cause in ready["message"]


def test_a_url_is_checked_against_the_checksum_and_a_new_one_deploys_it_again(home, origin):
    first, second = (returning("python", repr(text)).encode() for text in ("first", "second"))
    url = origin.put(f"/{home.name}", first)
    home.deploy(holding("it", url, "url", checksum=checksum(first)))

    ready = home.outcome(holding("it", url, "url", checksum=checksum(b"other")))
    assert ready["status"] == "False" and checksum(first).removeprefix("sha256:") in ready["message"]
    assert home.call("it").text == "first"

    origin.put(f"/{home.name}", second)
    home.deploy(holding("it", url, "url", checksum=checksum(second)))
    assert home.call("it").text == "second"


def test_a_large_archive_runs_and_one_over_the_limit_is_refused_with_both_sizes(home):
    code = returning("python", "str(os.path.getsize('/kubeless/data'))")
    # Stored, so that it is large but quick to pack.
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("main.py", code)
        files.writestr("data", bytes(5 * 10**6))
    home.put(holding("it", encoded(archive.getvalue()), "base64+zip"))
    wait_until(lambda: home.call("it").text == "5000000")
    reply = home.post(holding("over", encoded(bytes(7 * 10**6)), "base64+zip"))
    assert reply.status == 413 and "limit of 8 MiB, with 9.0 MiB" in reply.json()["message"]


def test_an_object_at_the_size_limit_still_gets_a_status(home):
    overhead = len(home.post(cron_trigger("a", payload="")).body)
    assert home.post(cron_trigger("b", payload="x" * ((3 << 20) - overhead - 20))).status == 201
    assert home.verdict("CronJobTrigger", "b")["status"] == "False"


def test_dependencies_are_installed_from_deps_or_from_the_archive(builder):
    python, node = ({MODULES[it]: USES_DEPENDENCY[it]} for it in ("python", "node"))
    made = [
        function(
            "given", "python", python | {"requirements.txt": "overwritten"}, deps=DEPENDENCIES["python"]
        ),
        function(
            "inside",
            "python",
            python | {"requirements.txt": DEPENDENCIES["python"]},
            function_content_type="base64+zip+deps",
        ),
        function("alias", "node14", node | {"package.json": DEPENDENCIES["node"]}, deps=""),
    ]
    builder.deploy(*made, function("unasked", "python", FILES | {"requirements.txt": "never-installed"}))
    assert {builder.call(it["metadata"]["name"]).text for it in made} == {"from a dependency"}
    # Equal code is built once.
    statuses = [builder.get("Function", it)["status"] for it in ("given", "inside")]
    assert sorted("result of an earlier build" in it["buildlog"] for it in statuses) == [False, True]
    assert "requirements.txt is not installed" in builder.log("unasked")


def test_a_failed_build_is_in_the_status_and_the_log_and_can_be_tried_again(builder, origin):
    builder.deploy(function("it", "python", CODE))
    ready = builder.outcome(
        function("it", "python", returning("python", "__import__('late').TEXT"), deps="late")
    )
    assert (ready["reason"], builder.call("it").text) == ("BuildFailed", "served")
    status = builder.get("Function", "it")["status"]
    assert status["buildstatus"] == "failed"
    for text in (ready["message"], status["buildlog"], builder.log("it")):
        assert "No matching distribution found for late" in text

    origin.publish_wheel("late", "1.0", "TEXT = 'at last'")
    retry = {"status": {"buildstatus": "pending", "conditions": None}}
    builder.api.call("PATCH", builder.path("Function", "it") + "/status", retry)
    assert builder.verdict("Function", "it")["status"] == "True"
    assert builder.call("it").text == "at last"


def test_a_restart_repeats_no_download_build_or_trial(builder, origin):
    url = origin.put("/restarted.py", USES_DEPENDENCY["python"].encode())
    builder.deploy(holding("it", url, "url", deps=DEPENDENCIES["python"]))
    # The download itself is needed no longer.
    download = builder.server.data_dir / "state/artifacts/blobs" / checksum(origin.paths["/restarted.py"])[7:]
    assert download.parent.is_dir()
    wait_until(lambda: not download.exists())
    hits, stored = origin.hits.copy(), builder.get("Function", "it")

    builder.restart()
    assert builder.observation("it")["instances"] == 0
    assert builder.call("it").text == "from a dependency"
    assert (origin.hits, builder.get("Function", "it")) == (hits, stored)

    # All is made again from the spec if the store has lost it.
    builder.server.stop()
    shutil.rmtree(builder.server.data_dir / "state/artifacts")
    builder.restart()
    wait_until(lambda: web.request(builder.url("it")).text == "from a dependency")
