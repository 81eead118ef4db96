"""Code that cannot be loaded: its cause is shown, and the previous version keeps serving."""

import base64
import gzip
import re

import pytest
from e2e.probe import EXTENSIONS
from harness import manifests
from harness.kubernetes import FISSION

HANDLERS = {
    "python": "def main():\n    return 'broken'\n",
    "node": "module.exports = async () => ({ status: 200, body: 'broken' });\n",
}
# For each language, a faulty line and the runtime's words for it.
FAULTS = {
    "syntax": {"python": ("x = = 1", "SyntaxError"), "node": ("const x = = 1;", "SyntaxError")},
    "import": {
        "python": ("import absent_module", "No module named 'absent_module'"),
        "node": ("require('absent_module');", "Cannot find module 'absent_module'"),
    },
    "throw": {
        "python": ("raise KeyError('no database')", "no database"),
        "node": ("throw new Error('no database');", "no database"),
    },
}
HANGS = {"python": "import time\ntime.sleep(3600)", "node": "for (;;);"}
EXITS = {"python": "import os\nos._exit(7)", "node": "process.exit(7);"}


def with_third_line(language: str, line: str) -> str:
    comment = {"python": "#", "node": "//"}[language]
    return f"{comment} One.\n{comment} Two.\n{line}\n{HANDLERS[language]}"


def names_third_line(text: str, file: str) -> bool:
    return re.search(rf'{re.escape(file)}(:|"?, line )3\b', text) is not None


@pytest.mark.parametrize("fault", FAULTS)
def test_deploy_names_the_cause_file_and_line_and_the_previous_version_serves(probe, tmp_path, fault):
    line, cause = FAULTS[fault][probe.language]
    probe.deploy(tmp_path)
    path = probe.write(tmp_path, code=with_third_line(probe.language, line))
    result = probe.server.run("deploy", path, "--timeout=60", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert names_third_line(result.stderr, path.name), result.stderr
    assert probe.get()["version"] == "first"
    assert probe.deploy(tmp_path, version="mended").get()["version"] == "mended"


@pytest.mark.parametrize("fault", ["syntax", "import"])
def test_the_runtimes_own_error_is_in_apply_status_and_invoke_but_not_in_public(probe, fault):
    line, cause = FAULTS[fault][probe.language]
    file, server = f"main.{EXTENSIONS[probe.language]}", probe.server
    applied = probe.try_apply(code={file: with_third_line(probe.language, line)})
    invoked = server.run("invoke", probe.name, check=False)
    assert (applied.returncode, invoked.returncode) == (1, 1)
    condition = server.kubernetes().ready_condition(f"{FISSION}/functions/{probe.name}")
    assert (condition["status"], condition["reason"]) == ("False", "LoadFailed")
    described = server.run("describe", probe.name).stdout
    for text in applied.stderr, invoked.stderr, condition["message"], described:
        assert cause in text
        assert names_third_line(text, file), text
    public = probe.request()
    assert (public.status, public.reason) == (500, "specialization_failed")
    assert cause not in public.text


@pytest.mark.parametrize("version", ["first", "second"], ids=["same-code", "new-code"])
@pytest.mark.both_backends
def test_a_missing_secret_fails_apply_and_the_previous_version_serves(probe, version):
    objects = probe.apply().objects(version=version, secrets=[{"name": "absent-secret"}])
    # In a larger apply, the Package has time to load before its Function is written.
    environment = objects[0]["metadata"]["name"]
    others = [manifests.package(f"{probe.name}-{number}", environment, "unused") for number in range(30)]
    result = probe.server.apply(*objects, *others, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "absent-secret" in result.stderr
    assert probe.get()["version"] == "first"


def test_every_missing_secret_and_config_map_is_named_at_once(probe):
    result = probe.try_apply(secrets=[{"name": "no-a"}, {"name": "no-b"}], configmaps=[{"name": "no-c"}])
    assert all(f"default/no-{letter} does not exist" in result.stderr for letter in "abc"), result.stderr


@pytest.mark.both_backends
def test_a_missing_entrypoint_is_named(probe):
    files = {f"main.{EXTENSIONS[probe.language]}": HANDLERS[probe.language]}
    result = probe.try_apply(code=files, entrypoint="main.absent_handler")
    assert result.returncode == 1
    assert "absent_handler" in result.stderr


@pytest.mark.both_backends
def test_code_that_exits_while_loading_is_reported_with_its_status(probe):
    result = probe.try_apply(code=with_third_line(probe.language, EXITS[probe.language]))
    assert result.returncode == 1
    assert re.search(r"(status|code) 7\b", result.stderr), result.stderr


def test_specialization_timeout_ends_a_load_that_hangs(probe):
    code = with_third_line(probe.language, HANGS[probe.language])
    result = probe.try_apply(code=code, InvokeStrategy={"ExecutionStrategy": {"SpecializationTimeout": 1}})
    assert result.returncode == 1
    assert probe.status()["reason"] == "LoadTimedOut"
    reply = probe.request()
    assert (reply.status, reply.reason) == (500, "specialization_timeout")


@pytest.mark.parametrize("fault", ["syntax", "secret"])
def test_the_previous_version_still_serves_after_a_crash(private_probe, fault):
    probe = private_probe.apply(env=manifests.variables(ROUND="1"))
    if fault == "syntax":
        failed = probe.try_apply(code=with_third_line(probe.language, FAULTS[fault][probe.language][0]))
    else:
        failed = probe.try_apply(secrets=[{"name": "absent-secret"}])
    assert failed.returncode == 1
    probe.server.kill()
    probe.server.start()
    seen = probe.get("/env")
    assert (seen["version"], seen["env"]["ROUND"]) == ("first", "1")
    probe.wait_for(ready=False)


@pytest.mark.parametrize("language", ["python"])
@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("def main(request): ...", "must take no arguments"),
        ("async def main(): ...", "FastAPI environment"),
        ("import flask; main = flask.Flask('a')", "is a Flask application"),
        ("import my_sibling", "need a folder"),
    ],
)
def test_a_python_function_that_could_never_answer_does_not_load(probe, code, advice):
    result = probe.try_apply(code=code)
    assert (result.returncode, advice in result.stderr) == (1, True), result.stderr


def test_an_archive_that_is_not_a_zip_is_called_so(probe):
    objects = probe.objects()
    objects[1]["spec"]["deployment"]["literal"] = base64.b64encode(gzip.compress(b"code")).decode()
    assert "is a binary or UTF-16 file" in probe.server.apply(*objects, check=False).stderr
