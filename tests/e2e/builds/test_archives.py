"""Archives by URL, archives as people make them, and the collection of unused ones."""

import hashlib
import io
import struct
import zipfile

import pytest
from e2e.builds.sources import literal, script
from harness import wait_until, web
from harness.kubernetes import FISSION
from harness.origin import reply
from harness.paths import zipped


def code(answer: str) -> bytes:
    return zipped({"main.py": f"def main():\n    return {answer!r}\n"})


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def by_url(url: str, content: bytes | None = None) -> dict:
    return {
        "type": "url",
        "url": url,
        "checksum": {"type": "sha256", "sum": sha256(content)} if content else {},
    }


@pytest.mark.parametrize("field", ["source", "deployment"])
@pytest.mark.parametrize("has_sum", [True, False], ids=["checksum", "no-checksum"])
def test_a_url_is_fetched_once_and_outlives_its_origin(private_source, field, has_sum):
    source = private_source()
    origin, path, content = source.origin, f"/{source.name}", code("fetched")
    origin.put(path, content)
    url = origin.put(f"{path}/moved", lambda handler: reply(handler, 302, Location=path))
    spec = {field: by_url(url, content if has_sum else None)}
    assert source.apply(None, **spec) == "fetched"
    del origin.paths[path]
    source.server.kill()
    source.server.start()
    assert source.answer() == source.apply(None, **spec) == "fetched"
    assert origin.hits[path] == 1


def test_a_url_that_fails_is_named_without_its_secrets_and_tried_again(source):
    url = f"http://me:hunter2@{source.origin.address}/{source.name}?signature=hunter2"
    said = source.refusal(None, deployment=by_url(url))
    assert f"cannot fetch {source.origin.url}/{source.name}: the server answered 404" in said
    assert "hunter2" not in said + str(source.status())
    source.origin.put(f"/{source.name}", code("at last"))
    source.wait_for_answer("at last")


def test_a_url_is_refused_for_its_checksum_its_size_or_its_redirects(source):
    path, wrong = f"/{source.name}", code("tampered")
    for content, cause in [
        (wrong, f"its checksum is {sha256(wrong)}, and the spec says {sha256(code('meant'))}"),
        (lambda handler: reply(handler, 200, Content_Length=str(1 << 40)), "more than 512 MiB"),
        (lambda handler: reply(handler, 302, Location=path), "redirects more than 10 times"),
    ]:
        assert cause in source.refusal(None, source=by_url(source.origin.put(path, content), code("meant")))
    assert not (source.server.data_dir / "state/artifacts/blobs" / sha256(wrong)).exists()


def link_out() -> bytes:
    buffer, link = io.BytesIO(), zipfile.ZipInfo("up")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(link, "../..")
    return buffer.getvalue()


def oversized() -> bytes:
    """Declares 3 GiB. That bytes which really arrive are counted too is tested without writing gigabytes."""
    archive = bytearray(zipped({"big": "x"}))
    struct.pack_into("<I", archive, archive.index(b"PK\x01\x02") + 24, 3 << 30)
    return bytes(archive)


@pytest.mark.parametrize("field", ["source", "deployment"])
def test_a_bad_archive_is_refused_with_its_cause_and_the_old_version_serves(source, field):
    source.apply(None, deployment=literal(code("old")))
    for content, cause in [
        (zipped({"../evil.py": ""}), 'entry "../evil.py" is outside the archive\'s folder'),
        (link_out(), "may lead out of the archive's folder"),
        (oversized(), "expands to more than 2048 MiB"),
    ]:
        assert cause in source.refusal(None, **{field: literal(content)})
        assert source.answer() == "old"


@pytest.mark.parametrize(
    ("language", "file", "entrypoint"),
    [
        ("python", "app/main.py", ""),
        ("python", "app\\app.py", "app.main"),
        ("python", "app/util.py", "app.util.main"),
        ("python", "app/__init__.py", "app.main"),
        ("node", "app/index.js", ""),
        ("node", "app\\app.js", "app"),
        ("node", "app/util.js", "app/util"),
    ],
)
def test_a_deployment_that_is_wrapped_in_one_folder(source, language, file, entrypoint):
    text = {
        "python": "def main():\n    return 'found'\n",
        "node": "module.exports = async () => ({ status: 200, body: 'found' });",
    }
    files = {file: text[language], "__MACOSX/app/._main": b"\0", ".DS_Store": b"\0"}
    assert source.apply(None, language, entrypoint, deployment=literal(files)) == "found"


def test_only_what_nothing_needs_is_collected(private_source):
    source = private_source("--keep-unused=1")
    store, api = source.server.data_dir / "state/artifacts", source.server.kubernetes()

    def stored(folder: str) -> set[str]:
        return {path.name for path in (store / folder).iterdir()}

    sources, results = [], []
    for answer in "ab":
        source.apply(files := script(f"echo {answer} > made"))
        sources.append(sha256(zipped(files)))
        results.append(source.call("GET")["spec"]["deployment"]["checksum"]["sum"])
    # The first result stays for its ControllerRevision.
    wait_until(lambda: stored("blobs") == stored("unpacked") == {sources[1], *results})
    assert (len(stored("builds")), source.answer()) == (2, "b")

    for kind in "functions", "packages":
        api.call("DELETE", f"{FISSION}/{kind}/{source.name}")
    wait_until(lambda: not stored("blobs") | stored("unpacked") | stored("builds"))


def test_code_is_kept_for_an_instance_that_outlives_its_objects(private_source, origin, name):
    source = private_source("--keep-unused=1", f"--host-port={origin.server_address[1]}")
    release, blobs = origin.hold(f"/{name}"), source.server.data_dir / "state/artifacts/blobs"
    main = f"""
        import urllib.request

        def main():
            urllib.request.urlopen("{origin.url}/{name}")
            import late
            return late.TEXT
    """
    source.server.apply(
        *source.objects(None, deployment=literal({"main.py": main, "late.py": "TEXT = 'kept'"}))
    )
    with web.Connection(f"{source.server.gateway}/{name}") as caller:
        caller.send()
        wait_until(source.builds)
        source.server.run("delete", name)
        # Once this one has gone, so would the function's have, which was needed no later.
        source.server.apply(source.objects(None, deployment=literal(code("later")))[1])
        source.call("DELETE")
        wait_until(lambda: not (blobs / sha256(code("later"))).exists())
        release.set()
        assert caller.reply().text == "kept"
    wait_until(lambda: not any(blobs.iterdir()))
