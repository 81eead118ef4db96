"""`hearth check`, which needs no server."""

import json
import os
import pty
import subprocess

import pytest
from e2e.project import BUILDER, HANDLER, Project, archive, documents, package
from harness import PATIENCE, manifests, write_files

RUST = manifests.environment("rust", "python", runtime={"image": "ghcr.io/fission/rust-env"})
PYTHON_2 = manifests.environment("old", "python", runtime={"image": "fission/python-env-2.7"})
SOUND = manifests.routed_function("a", "python", HANDLER)


@pytest.fixture
def check(hearth_binary, tmp_path):
    """Runs in `tmp_path`, with no variables."""

    def run(*args: str, **options) -> subprocess.CompletedProcess:
        options = {"stdout": subprocess.PIPE, "env": {}, **options}
        command = [hearth_binary, "check", *args]
        return subprocess.run(command, cwd=tmp_path, text=True, timeout=PATIENCE, **options)

    return run


@pytest.fixture
def judge(check):
    def report(*objects: dict) -> dict:
        result = check("-o", "json", "-", input=documents(*objects))
        report = json.loads(result.stdout)
        assert result.returncode == min(report["errors"], 1)
        return report

    return report


def findings(report: dict) -> list[tuple]:
    return [(it["severity"], it["object"], it["field"]) for it in report["findings"]]


def test_each_finding_is_a_line_with_its_place_and_a_summary_follows(check, tmp_path):
    text = """
        apiVersion: fission.io/v1
        kind: HTTPTrigger
        metadata:
          name: shop
        spec:
          functionref:
            name: shop
          prefix: /shop
          keepPrefx: true
          methods: [GET]
    """
    write_files(tmp_path, {"route.yaml": text})
    result = check(".", "--data-dir", "data")
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "route.yaml:6: warning: HTTPTrigger shop: spec.functionref: "
        "Function shop is not in the input, so it has to be on the server",
        "",
        'route.yaml:9: error: HTTPTrigger shop: spec.keepPrefx: unknown field; did you mean "keepPrefix"?',
        "",
        "Checked 1 object in 1 file: 1 error, 1 warning. `hearth apply` would apply nothing.",
    ]
    assert os.listdir(tmp_path) == ["route.yaml"]


def test_a_terminal_gets_wrapped_lines_in_colour(check):
    reader, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "60", "rows", "20"], stdin=terminal, check=True)
    check("-", input=documents(PYTHON_2), stdout=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        lines = [screen.readline().decode().rstrip() for _ in range(3)]
    assert "\x1b[33m" in lines[0] and lines[0].endswith("spec.runtime.image")
    assert all(line.startswith("    ") and len(line) <= 60 for line in lines[1:])


def test_a_difference_is_said_once_for_the_objects_that_it_concerns(judge):
    once = manifests.function("once", "a", "a", onceOnly=True)
    five = manifests.event_trigger("TimeTrigger", "five", "a", cron="0 6 * * *")
    six = manifests.event_trigger("TimeTrigger", "six", "a", cron="0 0 6 * * *")
    differences = {it["subject"]: it for it in judge(*SOUND, once, five, six)["differences"]}
    assert {subject: [place["object"] for place in it["places"]] for subject, it in differences.items()} == {
        "Worker": ["Environment a"],
        "Bursts": ["Function a", "Function once"],
        "Calls by name": ["Function a", "Function once"],
        "onceOnly": ["Function once"],
        "Platform errors": ["HTTPTrigger a"],
        "Five-field cron": ["TimeTrigger five"],
    }
    assert "Python worker" in differences["Worker"]["message"]


def test_an_image_of_ones_own_needs_no_worker(judge):
    container = manifests.container_function("c", {"image": "example.com/app"})
    assert (
        findings(
            judge(RUST, manifests.package("f", "rust", "code"), manifests.function("f", "rust"), container)
        )
        == []
    )


def test_python_2_is_an_error_only_for_a_function_that_needs_it(judge):
    warning = ("warning", "Environment old", "spec.runtime.image")
    assert findings(judge(PYTHON_2)) == [warning]
    with_function = judge(PYTHON_2, manifests.package("f", "old", "code"), manifests.function("f", "old"))
    assert findings(with_function) == [warning, ("error", "Function f", "spec.environment")]


def test_a_source_that_its_environment_cannot_build_is_warned_about(judge):
    source = SOUND[1] | {"spec": {"environment": {"name": "a"}, "source": {"literal": "aGk="}}}
    report = judge(SOUND[0], source)
    assert findings(report) == [("warning", "Package a", "spec.source")]
    assert "has no builder" in report["findings"][0]["message"]
    assert findings(judge(manifests.environment("a", "python", builder=BUILDER), source)) == []


def test_each_absent_object_is_a_warning_on_its_field(judge):
    def variable(name: str, **more) -> dict:
        return {"name": name, "valueFrom": {"secretKeyRef": {"name": name, "key": "k", **more}}}

    env = [variable("needed"), variable("spare", optional=True)]
    report = judge(*SOUND, manifests.function("f", "a", "aa", configmaps=[{"name": "m"}], env=env))
    fields = ["spec.package.packageref", "spec.configmaps[0]", "spec.env[0].valueFrom.secretKeyRef"]
    assert findings(report) == [("warning", "Function f", field) for field in fields]
    assert report["findings"][0]["message"].endswith("did you mean a?")
    assert not any(it["stopsApply"] for it in report["findings"])


def test_absent_code_is_a_warning_that_says_it_stops_apply(check, tmp_path):
    Project(tmp_path, "app").function("f", "src/*.py")
    result = check(".")
    assert result.returncode == 0
    [line] = (it for it in result.stdout.splitlines() if ": warning: " in it)
    assert line.startswith('specs/f.yaml:1: warning: ArchiveUploadSpec f: include[0]: "src/*.py" matches')
    assert line.endswith("[stops apply]")
    write_files(tmp_path, {"src/main.py": HANDLER})
    assert check(".").stdout.endswith("in 3 files: 0 errors, 0 warnings. Ready for `hearth apply`.\n")


def test_outside_a_spec_folder_an_archive_starts_beside_its_file(check, tmp_path):
    objects = documents(archive("p", "main.py"), package("p", "a"), SOUND[0])
    write_files(tmp_path, {"app/all.yaml": objects, "app/main.py": HANDLER})
    assert "0 errors, 0 warnings" in check("app/all.yaml").stdout


def test_two_spec_folders_keep_their_archives_apart(check, tmp_path):
    for name in ("a", "b"):
        code = package("code", name) | {"metadata": {"name": name}}
        project = Project(tmp_path / name, name).write({f"{name}.py": HANDLER})
        project.spec("f", archive("code", f"{name}.py"), code, manifests.function(name, name))
    assert "0 errors, 0 warnings" in check(".").stdout


def test_routes_conflict_as_they_would_on_a_server(judge):
    def route(name: str, path: str, *methods: str) -> dict:
        return manifests.trigger(name, "a", relativeurl=path, methods=methods)

    report = judge(*SOUND, route("z", "/{id}", "GET"), route("y", "/{id}", "PUT"), route("x", "/{n}", "GET"))
    assert findings(report) == [("error", "HTTPTrigger x", "spec.relativeurl")]
    assert "default/z already serves" in report["findings"][0]["message"]
    assert "<stdin>:9" in report["findings"][0]["message"]


def test_a_duplicate_is_an_error_if_it_differs(judge):
    first, other = manifests.config_map("m", a="1"), manifests.config_map("m", a="2")
    assert findings(judge(first, first)) == [("warning", "ConfigMap m", None)]
    assert findings(judge(first, other)) == [("error", "ConfigMap m", None)]


@pytest.mark.parametrize(
    ("document", "field", "expected"),
    [
        (manifests.secret("s") | {"data": {"a": "hunter2!"}}, "data[a]", "must be base64"),
        (manifests.secret("s") | {"stringDta": {}}, "stringDta", 'did you mean "stringData"?'),
        (RUST | {"metadata": {"name": "a", "lables": {}}}, "metadata.lables", 'did you mean "labels"?'),
        (RUST | {"metadata": {"name": "a", "labels": {"v": 1}}}, "metadata.labels.v", "put it in quotes"),
        (RUST | {"metadata": {"name": "a", "labels": {"v": "a b"}}}, "metadata.labels", "Invalid value"),
        (RUST | {"metadata": {"name": "Rust"}}, "metadata.name", "lower-case"),
        (RUST | {"metadata": {"name": "a", "namespace": "A"}}, "metadata.namespace", "is not valid"),
        (RUST | {"metadata": {}}, "metadata.name", "is required"),
        (RUST | {"metadata": "rust"}, "metadata", "must be an object"),
        (RUST | {"apiVersion": "kubeless.io/v1"}, "apiVersion", "as fission.io/v1"),
        (RUST | {"apiVersion": "apps/v1", "kind": "Deployment"}, "kind", "it serves Namespace, Secret"),
        (archive("a", "x", excludes=["y"]), "excludes", 'did you mean "exclude"?'),
        ({"kind": "DeploymentConfig", "name": "a"}, "uid", "is required"),
    ],
)
def test_a_mistake_outside_a_spec_is_one_error_too(judge, document, field, expected):
    [error] = (it for it in judge(document)["findings"] if it["severity"] == "error")
    assert (error["field"], error["line"]) == (field, 1)
    assert expected in error["message"] and "hunter2" not in error["message"]


def test_input_that_cannot_be_read_is_an_error_in_the_report(check, tmp_path):
    write_files(tmp_path, {"broken.yaml": "a: 1\nb: [\n", "latin.yaml": b"a: \xe9", "code/main.py": ""})
    result = check("-o", "json", "absent.yaml", "broken.yaml", "code", "latin.yaml")
    messages = [it["message"] for it in json.loads(result.stdout)["findings"]]
    expected = ["No such file", "invalid YAML", "hearth deploy", "save it as UTF-8"]
    assert result.returncode == 1
    assert all(words in message for words, message in zip(expected, messages, strict=True))


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("```yaml\nkind: Secret\n```\n", 1, "Markdown fence"),
        ("apiVersion:\u00a0v1\nkind: Secret\n", 1, "no-break space"),
        ('// exported\n{\n  "kind": "Secret"\n}\n', 1, "remove the comment"),
        ("spec:\n  cron: @every 5m\n", 2, "starts with @ in quotes"),
        ("spec:\n  cron: */5 * * * *\n", 2, "starts with * in quotes"),
        ("kind: Secret\n{{- if .Values.named }}\nmetadata: {}\n", 2, "render the template"),
    ],
)
def test_a_syntax_error_names_its_likely_cause(check, text, line, advice):
    [finding] = json.loads(check("-o", "json", "-", input=text).stdout)["findings"]
    assert finding["line"] == line and advice in finding["message"], finding


def test_an_empty_file_is_an_error_if_it_is_all_or_was_the_deployment_config(check, tmp_path):
    project = Project(tmp_path, "app").spec("exported")
    assert "specs/exported.yaml: warning: holds no object" in check(".").stdout
    assert check("specs/exported.yaml").returncode == 1
    project.spec("fission-deployment-config")
    assert "config.yaml: error: holds no DeploymentConfig" in check(".").stdout
