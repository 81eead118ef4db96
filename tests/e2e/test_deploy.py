"""`hearth deploy`."""

import hashlib
import random

import pytest
from e2e.probe import EXTENSIONS, source
from harness import web, write_files, write_zip
from harness.kubernetes import FISSION

CODE = "/userfunc/deployarchive"
MAIN = {"python": "main.py", "node": "index.js"}
TWO_FUNCTIONS = {
    "python": "def left():\n    return 'left'\n\n\ndef right():\n    return 'right'\n",
    "node": """
        exports.left = async () => ({ status: 200, body: "left" });
        exports.right = async () => ({ status: 200, body: "right" });
    """,
}


def test_a_file_is_named_after_itself_and_only_its_url_is_printed(probe, tmp_path):
    result = probe.server.run("deploy", probe.write(tmp_path))
    assert result.stdout == f"{probe.url}\n"
    for method in "GET", "POST", "PUT", "DELETE":
        seen = probe.request("/a/b?c=d", method).json()
        assert (seen["method"], seen["url"]) == (method, "/a/b?c=d")


def test_a_folder_is_packed_without_its_private_and_ignored_files(probe, tmp_path):
    left_out = {".env": "KEY=1", ".git/config": "", "by-git.log": "", "by-hearth.txt": ""}
    rules = {".gitignore": "*.log\n", ".hearthignore": "by-hearth.txt\n"}
    files = {MAIN[probe.language]: source(probe.language), "data/kept.txt": "kept", **rules, **left_out}
    assert probe.server.deploy(write_files(tmp_path / probe.name, files)) == probe.url
    assert probe.get("/file", path=f"{CODE}/data/kept.txt")["content"] == "kept"
    assert [it for it in left_out if probe.get("/file", path=f"{CODE}/{it}")["content"] is not None] == []


@pytest.mark.parametrize("wrapper", ["", "project/"], ids=["flat", "wrapped"])
@pytest.mark.both_backends
def test_a_zip(probe, tmp_path, wrapper):
    files = {wrapper + MAIN[probe.language]: source(probe.language), f"{wrapper}note.txt": "packed"}
    assert probe.server.deploy(write_zip(tmp_path / f"{probe.name}.zip", files)) == probe.url
    assert probe.get("/file", path=f"{CODE}/note.txt")["content"] == "packed"


@pytest.mark.both_backends
def test_code_too_large_for_a_literal_is_uploaded(probe, tmp_path):
    bulk = random.Random(0).randbytes(2 << 20).hex()
    files = {MAIN[probe.language]: source(probe.language), "bulk.txt": bulk}
    probe.server.deploy(write_files(tmp_path / probe.name, files))
    served = probe.get("/file", path=f"{CODE}/bulk.txt")["content"]
    assert hashlib.sha256(served.encode()).digest() == hashlib.sha256(bulk.encode()).digest()


def test_flags_set_the_name_route_and_variables_and_are_not_carried_over(probe, tmp_path):
    path = probe.write(tmp_path).rename(tmp_path / f"other.{EXTENSIONS[probe.language]}")
    url = probe.server.deploy(path, "--name", probe.name, "--route", f"/v1/{probe.name}", "--env", "A=b=c")
    assert url == f"{probe.server.gateway}/v1/{probe.name}"
    assert web.get(f"{url}/env").json()["env"]["A"] == "b=c"
    assert probe.server.deploy(path, "--name", probe.name) == probe.url
    assert "A" not in probe.get("/env")["env"]
    assert web.request(url).status == 404


def test_several_candidates_are_listed_and_the_entrypoint_picks_one(probe, tmp_path):
    folder = write_files(
        tmp_path / probe.name, {f"two.{EXTENSIONS[probe.language]}": TWO_FUNCTIONS[probe.language]}
    )
    undecided = probe.server.run("deploy", folder, check=False)
    assert (undecided.returncode, undecided.stdout) == (1, "")
    assert all(words in undecided.stderr for words in ("two.left", "two.right", "--entrypoint"))
    assert web.get(probe.server.deploy(folder, "--entrypoint", "two.right")).text == "right"


def test_the_language_of_a_file_with_no_extension_can_be_given(probe, tmp_path):
    path = probe.write(tmp_path).rename(tmp_path / probe.name)
    assert "pass --language" in probe.server.run("deploy", path, check=False).stderr
    assert probe.server.deploy(path, "--language", probe.language) == probe.url
    assert probe.get()["version"] == "first"


@pytest.mark.both_backends
def test_the_same_code_restarts_nothing_and_new_code_serves_at_once(probe, tmp_path):
    instance = probe.deploy(tmp_path).get()["instance"]
    assert probe.deploy(tmp_path).get()["instance"] == instance
    assert probe.deploy(tmp_path, version="second").get()["version"] == "second"
    packages = probe.server.kubernetes().names(f"{FISSION}/packages")
    assert len([package for package in packages if package.startswith(f"{probe.name}-")]) == 1


def test_a_new_namespace_serves_with_no_reconfiguration(probe, tmp_path):
    server, namespace = probe.deploy(tmp_path).server, probe.name
    url = server.deploy(probe.write(tmp_path, "second"), "-n", namespace, "--route", f"/in/{namespace}")
    seen = web.get(url).json()
    assert (seen["version"], seen["headers"]["x-fission-function-namespace"]) == ("second", namespace)
    assert (
        web.get(f"{server.internal}/fission-function/{namespace}/{probe.name}").json()["version"] == "second"
    )
    assert probe.get()["version"] == "first"
    server.kubernetes().call("DELETE", f"/api/v1/namespaces/{namespace}")


@pytest.mark.parametrize("file", ["absent.py", "notes.txt", "corrupt.zip", "empty"])
def test_what_is_not_a_function_is_refused_by_name(server, tmp_path, file):
    write_files(tmp_path, {"notes.txt": "hello", "corrupt.zip": b"PK\3\4 no more", "empty/.keep": ""})
    result = server.run("deploy", tmp_path / file, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert file in result.stderr


@pytest.mark.parametrize(
    ("files", "command", "advice"),
    [
        ({"index.js": "", "package.json": '{"a": 1,}'}, ["deploy", "."], "not valid JSON: trailing comma"),
        ({"main.py": "def main(): ..."}, ["deploy", ".", "--entrypoint=main.py"], "write FILE.FUNCTION"),
        ({"main.py": "def main(): ..."}, ["deploy", ".", "--entrypoint=main:main"], "write FILE.FUNCTION"),
        ({"main.py": "def main(): ..."}, ["apply", "main.py"], "use `hearth deploy`"),
        ({"a.jar": "PK"}, ["apply", "a.jar"], "use `hearth deploy`"),
        ({"a.rb": "", "b.php": ""}, ["deploy", "."], "choose with --language: php, ruby"),
        ({"a.go": "package main"}, ["deploy", ".", "--entrypoint=handler"], "an exported function"),
        ({"a.py": "def hello(event, context): ..."}, ["deploy", "a.py"], "run `hearth apply`"),
    ],
)
def test_a_common_slip_gets_its_real_cause(server, tmp_path, files, command, advice):
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    verb, path, *flags = command
    result = server.run(verb, tmp_path / path, *flags, check=False)
    assert (result.returncode, advice in result.stderr) == (1, True), result.stderr
