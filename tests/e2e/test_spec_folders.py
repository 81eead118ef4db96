"""`hearth apply` on Fission's spec folders."""

import base64
import io
import os
import random
import zipfile

import pytest
from e2e.project import BUILDER, HANDLER, Project, archive, documents, package
from harness import manifests, web
from harness.kubernetes import CORE, FISSION

COLLECTIONS = [f"{FISSION}/{it}" for it in ("environments", "packages", "functions", "httptriggers")]


@pytest.fixture
def project(tmp_path, name) -> Project:
    return Project(tmp_path / "project", name).write({"main.py": HANDLER}).function(name, "main.py")


def stored(server, name: str) -> list[str]:
    """The kinds that have an object of this name."""
    return [it.rsplit("/")[-1] for it in COLLECTIONS if name in server.kubernetes().names(it)]


def changes(result) -> set[str]:
    verbs = {line.rsplit(" ")[-1] for line in result.stderr.splitlines()}
    return verbs & {"created", "configured", "unchanged", "pruned"}


def packed(server, project: Project, *include: str, **fields) -> zipfile.ZipFile:
    name = project.name
    project.spec(name, archive(name, *include, **fields), package(name, name))
    server.run("apply", project.root)
    literal = server.kubernetes().call("GET", f"{FISSION}/packages/{name}")["spec"]["deployment"]["literal"]
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(literal)))


def test_a_project_and_its_spec_folder_are_the_same_input(server, project, name):
    project.write({"package.json": "{}", "compose.yaml": "services: {}"})
    url = server.run("apply", project.root).stdout.strip()
    assert web.get(url).text == "first"
    for collection in COLLECTIONS:
        annotations = server.kubernetes().call("GET", f"{collection}/{name}")["metadata"]["annotations"]
        assert annotations == {"fission-name": name, "fission-uid": project.uid}
    assert changes(server.run("apply", project.specs)) == {"unchanged"}
    assert changes(server.run("apply", project.specs / f"{name}.yaml")) == {"unchanged"}
    server.run("apply", project.write({"main.py": HANDLER.replace("first", "second")}).specs)
    assert web.get(url).text == "second"


@pytest.mark.parametrize(
    ("include", "fields", "expected"),
    [
        (["src/*"], {}, [".keep", "a.py", "lib/", "lib/b.py", "lib/b.pyc"]),
        (["src/lib"], {}, ["lib/", "lib/b.py", "lib/b.pyc"]),
        (["./src/a.py", "main.py", "src/*.py"], {}, ["a.py", "main.py"]),
        (["*"], {"rootdir": "src/lib"}, ["b.py", "b.pyc"]),
        (["src/*"], {"exclude": ["*.pyc", "src/.keep"]}, ["a.py", "lib/", "lib/b.py"]),
    ],
)
def test_each_match_goes_to_the_top_of_the_zip(server, project, include, fields, expected):
    project.write(dict.fromkeys(["src/.keep", "src/a.py", "src/lib/b.py", "src/lib/b.pyc"], "#"))
    assert packed(server, project, *include, **fields).namelist() == expected


def test_an_included_folder_is_part_of_the_entrypoint(server, project, name):
    project.write({"app/web.py": HANDLER}).function(name, "app", entrypoint="app.web.main")
    assert web.get(server.run("apply", project.root).stdout.strip()).text == "first"


def test_a_zip_has_execute_bits_and_linked_files_but_no_dates(server, project):
    project.write({"src/build.sh": "true"})
    (project.root / "src/build.sh").chmod(0o700)
    (project.root / "src/shared.py").symlink_to("../main.py")
    (project.root / "src/broken").symlink_to("nowhere")
    content = packed(server, project, "src/*")
    modes = {entry.filename: entry.external_attr >> 16 & 0o777 for entry in content.infolist()}
    assert modes == {"build.sh": 0o755, "shared.py": 0o644}
    assert content.read("shared.py").decode() == HANDLER
    os.utime(project.root / "src/build.sh", (1e9, 1e9))
    again = server.run("apply", project.root)
    assert changes(again) == {"unchanged"}
    assert "src/broken is left out" in again.stderr


def test_a_large_archive_is_uploaded_once(server, project, name):
    code = "import os\ndef main(): return str(os.path.getsize(os.path.dirname(__file__) + '/data'))"
    project.write({"main.py": code, "data": random.Random(1).randbytes(300_000)})
    first = server.run("apply", project.function(name, "main.py", "data").root)
    assert web.get(first.stdout.strip()).text == "300000"
    assert "uploading" in first.stderr
    again = server.run("apply", project.root)
    assert "uploading" not in again.stderr
    assert changes(again) == {"unchanged"}


def test_a_source_is_built_again_only_when_its_files_change(server, project, name):
    script = "#!/bin/sh\ncat /proc/sys/kernel/random/uuid > made && cp -r $SRC_PKG $DEPLOY_PKG\n"
    code = "import pathlib\ndef main(): return pathlib.Path(__file__).with_name('made').read_text()"
    project.write({"src/build.sh": script, "src/main.py": code})
    (project.root / "src/build.sh").chmod(0o755)
    source = package(name, name, "source", buildcmd="./build.sh") | {"status": {"buildstatus": "pending"}}
    project.spec("environment", manifests.environment(name, "python", poolsize=0, builder=BUILDER))
    project.spec(name, archive(name, "src/*"), source, manifests.function(name, name))
    server.run("apply", project.root)
    first_build = server.run("invoke", name).stdout
    built = server.kubernetes().call("GET", f"{FISSION}/packages/{name}")

    assert changes(server.run("apply", project.write({"src/main.py": code}).root)) == {"unchanged"}
    assert server.kubernetes().call("GET", f"{FISSION}/packages/{name}") == built
    assert built["spec"]["deployment"]["url"]
    assert server.run(
        "apply", project.write({"src/build.sh": script + "exit 1"}).root, check=False
    ).returncode
    assert server.run("invoke", name).stdout == first_build
    server.run("apply", project.write({"src/build.sh": script, "src/more.txt": "more"}).root)
    assert server.run("invoke", name).stdout != first_build


def test_ignored_files_and_other_kinds_are_skipped(server, project, name):
    project.write({"specs/.specignore": "drafts/\n*.old.yaml\n", "specs/values.yaml": "replicas: 2"})
    project.write({"specs/drafts/a.yaml": "a: [", "specs/deep/b.old.yaml": "b: ["})
    project.spec("cache", {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "cache"}})
    project.spec(".hidden/map", manifests.config_map(name))
    said = server.run("apply", project.root).stderr
    assert "Deployment is skipped" in said and "values.yaml:1: is skipped" in said
    assert name in server.kubernetes().names(f"{CORE}/configmaps")


def test_what_fissions_client_forgives_is_only_warned_about(server, project, name):
    code = "import os\ndef main(): return os.environ['LIMIT']"
    runtime = {"image": "fission/python-env", "imagePullPolicy": "Always"}
    runtime["container"] = {"env": [{"name": "LIMIT", "value": 1000}]}
    project.write({"main.py": code}).spec(
        "environment", manifests.environment(name, "python", runtime=runtime)
    )
    result = server.run("apply", project.root)
    assert web.get(result.stdout.strip()).text == "1000"
    assert 'value: counts as the string "1000"' in result.stderr
    assert "imagePullPolicy: unknown field; it is dropped" in result.stderr


def test_an_object_without_a_namespace_takes_its_references_along(server, project, name):
    function = manifests.function(name, name)
    function["spec"]["environment"]["namespace"] = "default"
    project.spec(name, archive(name, "main.py"), package(name, name), function)
    assert "spec.environment.namespace" in server.run("apply", "-n", name, project.root).stderr
    assert server.run("invoke", "-n", name, name).stdout == "first"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([package("p", "e")], "bad.yaml:1: Package p: spec.deployment.url: there is no ArchiveUploadSpec p"),
        ([archive("a", "main.py")], "no Package names archive://a"),
        ([archive("p", "*.rb"), package("p", "e")], 'include[0]: "*.rb" matches nothing'),
        ([archive("p", "[a"), package("p", "e")], "include[0]: is not a pattern"),
        ([archive("p", "main.py", "old/main.py"), package("p", "e")], "would both be main.py"),
        ([archive("p", "empty.py"), package("p", "e")], "is empty"),
        ([manifests.function("f", "e", "absent")], "Package absent is not in the spec folder"),
        ([manifests.trigger("t", "absent")], "Function absent is not in the spec folder"),
        ([manifests.config_map("m")] * 2, "bad.yaml:3: ConfigMap m: is already defined at"),
        ([manifests.trigger("t") | {"kind": "HttpTriger"}], "did you mean HTTPTrigger?"),
        ([{"kind": "DeploymentConfig", "name": "b", "uid": "other"}], "is defined differently"),
        ([manifests.environment("e", "python", poolsise=1)], 'did you mean "poolsize"?'),
        ([manifests.secret("s") | {"data": {"a": "plain text"}}], "must be base64"),
    ],
)
def test_a_bad_file_among_good_ones_applies_nothing(server, project, name, objects, expected):
    project.write({"old/main.py": "#", "empty.py": ""}).spec("bad", *objects)
    result = server.run("apply", project.root, check=False)
    assert (result.returncode, stored(server, name)) == (1, [])
    assert expected in result.stderr


def test_prune_removes_what_left_this_folder_and_nothing_else(server, project, name, tmp_path):
    old, foreign, loose = f"{name}-old", f"{name}-foreign", f"{name}-loose"
    timer = manifests.event_trigger("TimeTrigger", old, cron="@daily")
    elsewhere = manifests.secret(old) | {"metadata": {"name": old, "namespace": name}}
    server.run("apply", project.function(old, "main.py").spec("more", timer, elsewhere).root)
    server.run("apply", Project(tmp_path / "other", foreign).root)
    server.apply(manifests.function(loose, name, old))

    project.remove(old).remove("more")
    assert changes(server.run("apply", project.root)) == {"unchanged"}
    result = server.run("apply", "--prune", project.root)
    pruned = [line.removesuffix(" pruned") for line in result.stderr.splitlines() if line.endswith(" pruned")]
    kinds = ["TimeTrigger ", "HTTPTrigger ", "Function ", "Package ", f"Secret {name}/"]
    assert pruned == [kind + old for kind in kinds]
    assert f"Function {loose} is not this spec folder's" in result.stderr
    assert [stored(server, it) for it in (old, foreign, loose)] == [[], ["environments"], ["functions"]]
    assert web.get(result.stdout.strip()).text == "first"

    server.run("apply", "--prune", project.remove(name).remove("environment").root)
    assert stored(server, name) == []


def test_a_route_passes_to_a_renamed_function_only_once_that_serves(server, project, name):
    url, new = server.run("apply", project.root).stdout.strip(), f"{name}-new"
    function, route = manifests.function(new, name), manifests.trigger(new, prefix=f"/{name}")
    project.spec(name, archive(new, "main.py"), package(new, name), function, route)
    failed = server.run("apply", "--prune", project.write({"main.py": "def main(:"}).root, check=False)
    assert failed.returncode == 1 and "nothing is pruned" in failed.stderr
    assert web.get(url).text == "first"
    server.run("apply", "--prune", project.write({"main.py": HANDLER.replace("first", "second")}).root)
    assert (web.get(url).text, stored(server, name)) == ("second", ["environments"])


def test_prune_spares_a_copy_of_the_folder_in_another_namespace(server, tmp_path, name):
    project = Project(tmp_path, name).spec("map", manifests.config_map(name))
    server.run("apply", project.root)
    result = server.run("apply", "--prune", "-n", name, project.root)
    assert ("pruned" in changes(result), "namespace default holds another copy" in result.stderr) == (
        False,
        True,
    )
    assert stored(server, name) == ["environments"]


def test_a_strict_check_fails_for_what_would_stop_apply(server, project):
    (project.root / "main.py").unlink()
    assert [
        server.run("check", *flags, project.root, check=False).returncode for flags in ([], ["--strict"])
    ] == [0, 1]


def test_prune_is_refused_where_it_could_take_too_much(server, project, name, tmp_path):
    server.run("apply", project.spec("part/map", manifests.config_map(name)).root)
    (tmp_path / "plain.yaml").write_text(documents(manifests.config_map(f"{name}-plain")))
    for path, expected in [
        (tmp_path / "plain.yaml", "the input has no DeploymentConfig"),
        (project.specs / "fission-deployment-config.yaml", "only a part"),
        (project.specs / "part", "only a part"),
        (project.remove("environment").root, f"Environment {name} is no longer in the spec folder"),
    ]:
        result = server.run("apply", "--prune", path, check=False)
        assert result.returncode == 1 and expected in result.stderr, result.stderr
    assert len(stored(server, name)) == len(COLLECTIONS)
    assert f"{name}-plain" not in server.kubernetes().names(f"{CORE}/configmaps")


def test_what_the_folder_did_not_make_is_replaced_only_with_adopt(server, project, name):
    server.apply(manifests.environment(name, "python", poolsize=0))
    refused = server.run("apply", project.root, check=False)
    assert "environment.yaml:1" in refused.stderr and "--adopt" in refused.stderr
    assert (refused.returncode, stored(server, name)) == (1, ["environments"])
    server.run("apply", "--adopt", project.root)
    assert changes(server.run("apply", project.root)) == {"unchanged"}


def test_what_fissions_client_has_stamped_is_no_change(server, project, name):
    server.run("apply", project.root)
    stamp = {"spec": {"package": {"packageref": {"resourceversion": "41"}}}}
    server.kubernetes().call("PATCH", f"{FISSION}/functions/{name}", stamp)
    assert changes(server.run("apply", project.root)) == {"unchanged"}


def test_an_environment_without_a_worker_keeps_nothing_else_out(server, project, name):
    old = manifests.environment(f"{name}-old", "python", runtime={"image": "fission/python-env-2.7"})
    result = server.run("apply", project.spec("old", old).root)
    assert "its functions cannot run" in result.stderr
    assert web.get(result.stdout.strip()).text == "first"
    ready = server.kubernetes().ready_condition(f"{FISSION}/environments/{name}-old")
    assert (ready["status"], ready["reason"]) == ("False", "RuntimeUnavailable")
    assert "is Python 2" in ready["message"]
