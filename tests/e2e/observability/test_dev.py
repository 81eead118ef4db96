"""`hearth dev`: each save serves, and nothing that is deployed comes to harm."""

import contextlib
import json
import shutil
import signal
from pathlib import Path

import pytest
from harness import Server, kubeless, manifests, processes, wait_until, web, write_files
from harness.dev import Dev
from harness.kubernetes import FISSION
from harness.origin import Origin


@pytest.fixture
def dev(tmp_path_factory):
    with contextlib.ExitStack() as stops:

        def start(server: Server, *args, output: Path | None = None) -> Dev:
            return stops.enter_context(Dev(server, output or tmp_path_factory.mktemp("dev"), args))

        yield start


def saying(text: str) -> str:
    return f"def main():\n    return {text!r}\n"


def listing(*objects: dict) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def made(server: Server, name: str) -> list[str]:
    kinds = ("environments", "packages", "functions", "httptriggers")
    api = server.kubernetes()
    return [f"{kind}/{it}" for kind in kinds for it in api.names(f"{FISSION}/{kind}") if name in it]


def test_with_no_server_it_follows_every_way_of_saving_and_leaves_nothing_running(make_server, dev, tmp_path):
    file, idle = write_files(tmp_path, {"f.py": saying("first")}) / "f.py", make_server(start=False)
    session = dev(idle, file, "--listen=0")
    assert session.url().endswith("/f")
    session.await_answer("first")

    file.write_text(saying("in place"))
    session.await_answer("in place")
    (write_files(tmp_path, {"f.py.tmp": saying("renamed over")}) / "f.py.tmp").replace(file)
    session.await_answer("renamed over")
    file.rename(tmp_path / "f.py~")
    session.await_message("cannot read")
    file.write_text(saying("moved away and written anew"))
    session.await_answer("moved away and written anew")
    for number in range(200):
        file.write_text(saying(f"burst {number}"))
    session.await_answer("burst 199")

    file.write_text("def main(:\n")
    session.await_message("SyntaxError")
    assert "f.py" in session.stderr().rpartition("error: ")[2]
    assert web.get(session.url()).text == "burst 199"
    file.write_text("def main():\n    print('printed \\x1b[2J')\n    raise KeyError('thrown')\n")
    wait_until(lambda: web.request(session.url()).status == 500)
    wait_until(lambda: "| printed " in session.stdout() and "KeyError: 'thrown'" in session.stdout())
    assert "\x1b" not in session.stdout() + session.stderr()
    assert "SyntaxError" not in session.stdout()

    assert "another `hearth dev` is watching" in idle.run("dev", file, check=False).stderr
    assert not (idle.data_dir / "state").exists()
    family = processes.descendants(session.process.pid)
    assert session.stop() == 0
    wait_until(lambda: not any(it.is_alive() for it in family))


def test_a_folder_may_start_broken_grow_and_be_replaced(server, dev, name, tmp_path):
    folder = write_files(
        tmp_path / name, {"main.py": "from lib.deep.words import main\n", ".gitignore": "*.log"}
    )
    session = dev(server, folder, "--entrypoint=main.main", "--keep", output=folder)
    session.await_message("No module named 'lib'")
    write_files(folder, {"a.log": "", ".main.py.swp": "", "lib/deep/words.py": saying("new folder")})
    session.await_answer("new folder")
    write_files(folder, {"lib/deep/words.py": saying("watched too")})
    session.await_answer("watched too")
    changes = [line for line in session.stderr().splitlines() if line.endswith(" changed")]
    assert {line.split(" ", 1)[1] for line in changes} == {"lib/deep/words.py changed"}

    url = session.url()
    folder.rename(tmp_path / "old")
    write_files(folder, {"main.py": saying("checked out again")})
    wait_until(lambda: web.get(url).text == "checked out again")
    shutil.rmtree(folder)
    (tmp_path / "old").rename(folder)
    session.await_answer("watched too")
    assert session.stop() == 0
    assert web.get(url).text == "watched too"
    server.run("delete", f"{name}-dev")


@pytest.mark.both_backends
def test_a_deployed_function_of_the_same_name_is_left_alone(server, dev, name, tmp_path):
    file = write_files(tmp_path, {f"{name}.py": saying("deployed")}) / f"{name}.py"
    deployed = server.deploy(file)
    before = made(server, name)
    refused = server.run("dev", file, f"--name={name}", check=False)
    assert refused.returncode == 1 and "--replace" in refused.stderr

    session = dev(server, file)
    assert session.url().endswith(f"/{name}-dev")
    file.write_text("def main():\n    print('on screen')\n    return 'draft'\n")
    session.await_answer("draft")
    wait_until(lambda: "| on screen" in session.stdout())
    assert session.stop() == 0
    wait_until(lambda: made(server, name) == before)
    assert web.get(deployed).text == "deployed"


def test_it_replaces_if_asked_and_yields_to_a_deploy(server, dev, name, tmp_path):
    file = write_files(tmp_path, {"f.py": saying("draft")}) / "f.py"
    real = write_files(tmp_path, {"real.py": saying("deployed")}) / "real.py"
    session = dev(server, file, f"--name={name}", "--poll")
    session.await_answer("draft")
    url = server.deploy(real, f"--name={name}")
    file.write_text(saying("later draft"))
    session.await_message("is deployed there already")
    assert session.stop(signal.SIGHUP) == 0
    assert web.get(url).text == "deployed"

    session = dev(server, file, f"--name={name}", "--replace")
    session.await_answer("later draft")
    assert session.stop() == 0
    assert web.get(url).text == "later draft"


def test_manifests_share_what_is_the_same_and_lose_what_they_no_longer_hold(server, dev, name, tmp_path):
    environment, package, function, trigger = manifests.routed_function(name, "python", saying("first"))
    server.apply(environment)
    file = write_files(tmp_path, {"app.json": listing(environment, package, function, trigger)}) / "app.json"
    session = dev(server, file)
    session.await_answer("first")

    file.write_text("kind: [")
    session.await_message("app.json:1")
    package = manifests.package(name, name, saying("second"))
    file.write_text(listing(manifests.environment(name, "python", poolsize=2), package, function, trigger))
    session.await_message(f"Environment {name} is deployed there already")
    assert web.get(session.url()).text == "first"

    trigger["metadata"]["name"] += "-renamed"
    file.write_text(listing(environment, package, function, trigger))
    session.await_message("ready in", count=2)
    session.await_answer("second")
    assert f"httptriggers/{name}" not in made(server, name)

    session.stop(signal.SIGKILL)
    successor = dev(server, file)
    successor.await_answer("second")
    assert successor.stop() == 0
    assert made(server, name) == [f"environments/{name}"]
    server.remove(environment)


def test_a_spec_folder_follows_the_code_beside_it(server, dev, name, tmp_path):
    objects = manifests.routed_function(name, "python", "")
    objects[1]["spec"]["deployment"] = {"type": "url", "url": "archive://code"}
    config = {"apiVersion": "fission.io/v1", "kind": "DeploymentConfig", "name": name, "uid": name}
    archive = {"kind": "ArchiveUploadSpec", "name": "code", "include": ["main.py"]}
    specs = {"fission-deployment-config.yaml": json.dumps(config), "code.yaml": json.dumps(archive)}
    session = dev(server, write_files(tmp_path / "specs", {**specs, "app.yaml": listing(*objects)}))
    session.await_message("error: ")
    write_files(tmp_path, {"main.py": saying("beside the specs")})
    session.await_answer("beside the specs")


def test_a_knative_service_is_served_and_removed(server, server_image, dev, name, tmp_path):
    service = manifests.knative_service(name, server_image)
    service["spec"]["template"]["spec"]["containers"][0]["args"] = ["box", "say=born"]
    session = dev(server, write_files(tmp_path, {"app.json": listing(service)}) / "app.json")
    session.await_message("ready in")
    wait_until(lambda: "| born" in session.stdout())
    assert session.stop() == 0
    assert session.stderr().endswith(f"Service {name} deleted\n")


SERVICE = {
    "service": "shop",
    "provider": {"name": "kubeless", "runtime": "python3.8"},
    "functions": {"shop": {"handler": "main.handle", "events": [{"http": {"path": "/shop"}}]}},
}
# The list of dependencies, the code, and other files.
PROJECTS = {
    "node": (
        ("package.json", json.dumps({"dependencies": {"greeting": "VERSION"}})),
        ("index.js", "module.exports = async () => ({ status: 200, body: 'WORD ' + require('greeting') });"),
        {},
    ),
    "serverless.yml": (
        ("requirements.txt", "greeting==VERSION"),
        ("main.py", "import greeting\ndef handle(event, context):\n    return 'WORD ' + greeting.TEXT\n"),
        {"serverless.yml": json.dumps(SERVICE)},
    ),
}


@pytest.fixture
def index(server, name, python_libraries, node_libraries):
    """The workers' own libraries are not on it, and so are installed first."""
    server.apply(kubeless.function(name, "python", kubeless.returning("python", "''")))
    server.run("delete", name)
    with Origin() as own:
        own.publish_wheel("greeting", "1.0.0", "TEXT = '1.0.0'")
        own.publish_module("greeting", "1.0.0", "module.exports = '1.0.0';")
        yield own


@pytest.mark.parametrize("project", PROJECTS)
def test_dependencies_are_installed_only_when_their_list_changes(make_server, dev, index, tmp_path, project):
    (list_file, dependencies), (code_file, code), others = PROJECTS[project]
    files = {list_file: dependencies.replace("VERSION", "1.0.0"), code_file: code, **others}
    folder = write_files(tmp_path / "shop", files)
    session = dev(make_server(start=False, env=index.settings()), folder / "".join(others), "--listen=0")
    session.await_answer("WORD 1.0.0")

    asked = index.hits.total()
    write_files(folder, {code_file: code.replace("WORD", "edited")})
    session.await_answer("edited 1.0.0")
    assert index.hits.total() == asked > 0

    if project == "node":
        index.publish_module("greeting", "2.0.0", "module.exports = '2.0.0';")
        write_files(folder, {list_file: dependencies.replace("VERSION", "2.0.0")})
        session.await_answer("edited 2.0.0")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.py"], "not a file or folder"),
        (["app.yaml", "--env=A=1"], "--env is for source code"),
        (["f.py", "--stage=prod"], "are for a serverless.yml"),
        (["f.py", "--listen=TAKEN"], "choose another address with --listen"),
    ],
)
def test_what_no_save_could_mend_ends_it(server, tmp_path, arguments, complaint):
    write_files(tmp_path, {"f.py": saying(""), "app.yaml": ""})
    flags = [it.replace("TAKEN", server.gateway.removeprefix("http://")) for it in arguments[1:]]
    result = server.run("dev", tmp_path / arguments[0], *flags, check=False)
    assert result.returncode == 1 and complaint in result.stderr
