"""What a build is given, and what becomes of its result."""

import base64
import hashlib
import io
import json
import zipfile

import pytest
from e2e.builds.sources import COPY, LOGIN, PASSWORD, PROJECTS, READER, Source, publish, script
from harness import manifests, web, write_files
from harness.origin import Origin, wheel

USERS_SCRIPTS = {
    "python": "#!/bin/sh\nset -euxo pipefail\n"
    "pip3 install -r ${SRC_PKG}/requirements.txt -t ${SRC_PKG} && cp -r ${SRC_PKG} ${DEPLOY_PKG}\n",
    "node": "#!/bin/sh\ncd ${SRC_PKG}\n"
    '[[ -f package.json ]] && npm install && cp -r "${SRC_PKG}" ${DEPLOY_PKG}\n',
}
SINGLE_FILES = {
    "python": b"def main():\n    return 'alone'\n",
    "node": b"module.exports = async () => ({ status: 200, body: 'alone' });",
}


def deployment(source) -> bytes:
    """Downloaded as `fission pkg getdeploy` does it."""
    archive = source.call("GET")["spec"]["deployment"]
    url = f"{source.server.internal}/v1/archive?id={archive['checksum']['sum']}"
    assert archive["type"] == "url" and url.partition("/v1/")[2] in archive["url"]
    content = web.get(url, headers=source.server.kubernetes().authorization).body
    assert hashlib.sha256(content).hexdigest() == archive["checksum"]["sum"]
    return content


def test_the_default_build_installs_dependencies(source, language):
    assert source.apply(PROJECTS[language], language, builder={"command": "/build"}) == "from a dependency"
    status = source.status()
    assert status["buildstatus"] == "succeeded"
    assert {it["type"]: it["status"] for it in status["conditions"]} == {
        "Ready": "True",
        "BuildSucceeded": "True",
    }
    assert set(PROJECTS[language]) < set(zipfile.ZipFile(io.BytesIO(deployment(source))).namelist())
    assert source.server.run("logs", "--build", source.name).stdout == status["buildlog"]


def test_fastapi_builds_as_python_does(source, server):
    # The worker's own libraries are not on the local index.
    server.apply(manifests.environment(source.name, "python-fastapi", poolsize=0))
    files = PROJECTS["python"] | {"app.py": "import main\ndef handle(request): return main.main()"}
    assert source.apply(files, "python-fastapi", "app.handle") == '"from a dependency"'


def test_a_script_that_was_written_for_fission(source, language):
    files = PROJECTS[language] | {"build.sh": USERS_SCRIPTS[language]}
    assert source.apply(files, language) == "from a dependency"


def test_deploy_installs_what_a_folder_lists(builder, language, name, tmp_path):
    files = dict(PROJECTS[language])
    if language == "node":
        lists = {"dependencies": {"greeting": "1.0.0"}, "devDependencies": {"tester": "file:tester"}}
        uninstallable = {"name": "tester", "scripts": {"install": "exit 1"}}
        files |= {"package.json": json.dumps(lists), "tester/package.json": json.dumps(uninstallable)}
    folder = write_files(tmp_path / name, files)
    assert web.get(builder.deploy(folder)).text == "from a dependency"
    assert "unchanged" in builder.run("deploy", folder).stderr


def test_deploy_shows_a_failed_build_and_tries_it_again(builder, origin, name, tmp_path):
    folder = write_files(tmp_path / name, {"main.py": "def main():\n    return 'old'\n"})
    url = builder.deploy(folder)
    write_files(
        folder, {"requirements.txt": "late\n", "main.py": "from late import TEXT\ndef main(): return TEXT"}
    )
    failed = builder.run("deploy", folder, check=False)
    assert failed.returncode == 1 and "No matching distribution found for late" in failed.stderr
    assert web.get(url).text == "old"
    origin.publish_wheel("late", "1.0", "TEXT = 'new'")
    assert web.get(builder.deploy(folder)).text == "new"


def test_bytecode_does_not_depend_on_the_times_that_an_archive_loses(source):
    source.apply(PROJECTS["python"] | {"extra.py": ""})
    archive = zipfile.ZipFile(io.BytesIO(deployment(source)))
    compiled = {
        name.split("/")[1].split(".")[0]: name for name in archive.namelist() if name.endswith(".pyc")
    }
    assert {"main", "greeting"} <= set(compiled)
    is_by_hash = 1
    assert all(archive.read(name)[4] & is_by_hash for name in compiled.values())


def test_a_build_starts_in_its_source_with_its_arguments_variables_and_files(source):
    source.server.apply(
        manifests.config_map(source.name, key="file"), manifests.secret(source.name, K="s3cret")
    )
    overlays = {
        "container": {"env": manifests.variables(A="container")},
        "podspec": {"containers": [{"name": "builder", "envFrom": [{"secretRef": {"name": source.name}}]}]},
    }
    files = script(
        'test "$PWD" = "$SRC_PKG"',
        'test ! -e "$DEPLOY_PKG"',
        f'echo "$2 $A $K $(cat /configs/default/{source.name}/key)" | tee made',
    )
    options = {"builder": overlays, "buildcmd": "./build.sh a  *", "configmaps": [{"name": source.name}]}
    assert source.apply(files, **options) == "* container s3cret file"
    assert "* container **** file" in source.status()["buildlog"]
    source.server.apply(manifests.config_map(source.name, key="edited"))
    assert source.answer() == "* container s3cret edited"


def test_a_build_gets_the_builders_volumes(source):
    source.server.apply(manifests.secret(source.name, login="s3cret"))
    overlays = {
        "container": {"volumeMounts": [{"name": "login", "mountPath": "/etc/index"}]},
        "podspec": {"volumes": [{"name": "login", "secret": {"secretName": source.name}}]},
    }
    assert source.apply(script("tee made < /etc/index/login"), builder=overlays) == "s3cret"
    assert "s3cret" not in source.status()["buildlog"]


def test_a_single_file_is_built_into_a_folder_that_holds_it(source, language):
    assert source.apply(SINGLE_FILES[language], language) == "alone"
    assert zipfile.ZipFile(io.BytesIO(deployment(source))).namelist() == ["deployarchive"]


def test_with_keeparchive_the_result_is_one_file_as_it_is(source):
    def apply(line: str):
        objects = source.objects({"a.py": SINGLE_FILES["python"], "build.sh": line})
        objects[0]["spec"]["keeparchive"] = True
        return source.server.apply(*objects, check=False)

    assert "with the Environment's keeparchive it must be one file" in apply(COPY).stderr
    assert apply("cp a.py $DEPLOY_PKG").returncode == 0
    assert (source.answer(), deployment(source)) == ("alone", SINGLE_FILES["python"])


def test_source_that_was_zipped_on_windows_with_its_folder(source):
    files = {"app\\main.py": READER, "app\\tools\\make.sh": b"#!/bin/bash\r\necho windows > made\r\n"}
    files["app\\build.sh"] = f"#!/bin/sh\r\n./tools/make.sh\r\n{COPY}\r\n".encode()
    assert source.apply(files, buildcmd="./build.sh") == "windows"


@pytest.mark.parametrize("entrypoint", ["main.main", "app.main.main"])
def test_source_that_was_zipped_on_macos_with_its_folder(source, entrypoint):
    files = {f"app/{name}": text for name, text in PROJECTS["python"].items()}
    files |= {"__MACOSX/app/._main.py": b"\0", ".DS_Store": b"\0"}
    assert source.apply(files, entrypoint=entrypoint) == "from a dependency"


@pytest.mark.parametrize(
    ("files", "command", "cause"),
    [
        ({"build.sh": "true"}, "./build.sh", "made nothing at $DEPLOY_PKG"),
        ({"build.sh": "ln -s $SRC_PKG $DEPLOY_PKG"}, "./build.sh", "$DEPLOY_PKG is a link"),
        ({"build.sh": "truncate -s 3G big; mv $SRC_PKG $DEPLOY_PKG"}, "./build.sh", "more than 2048 MiB"),
        ({"a.sh": ""}, "./build.sh", "the source has no file ./build.sh; its top holds a.sh"),
        ({"a.sh": ""}, "no-such-tool", "not found"),
    ],
    ids=["nothing", "link", "huge", "no-script", "no-program"],
)
def test_a_build_without_a_usable_result_says_why(source, files, command, cause):
    assert cause in source.refusal(files, buildcmd=command)


def test_a_link_out_of_the_result_is_left_out_and_named(source):
    assert source.apply(script("ln -s /etc/passwd outside", "echo 1 > real", "ln -s real made")) == "1"
    assert '"outside" is left out' in source.status()["buildlog"]


def test_a_build_uses_the_operators_proxy_and_folder_of_wheels(make_server, origin, name, tmp_path):
    wheels = write_files(tmp_path / "wheels", dict([wheel("local", "1.0", "")]))
    with Origin() as index, Origin() as proxy:
        publish(proxy)
        server = make_server(env=origin.settings(), start=False)
        server.env = {key: value for key, value in server.env.items() if "proxy" not in key.lower()}
        server.env |= {
            "PIP_INDEX_URL": f"{index.url}/pip",
            "PIP_FIND_LINKS": str(wheels),
            "http_proxy": proxy.url,
        }
        files = PROJECTS["python"] | {"requirements.txt": "greeting\nlocal\n"}
        assert Source(server.start(), index, name).apply(files) == "from a dependency"
        assert not index.hits


def test_the_operators_credentials_reach_neither_log_nor_status_nor_function(source, language):
    show = "cat ~/.npmrc ~/.config/pip/pip.conf 2>/dev/null; env"
    files = PROJECTS[language] | {"build.sh": f"{show}\nbuild"}
    assert source.apply(files, language) == "from a dependency"
    log = source.status()["buildlog"]
    assert "****" in log
    said = source.refusal(files | {"build.sh": f"({show}) > copy\n{COPY}"}, language)
    assert "copy in the result holds a credential" in said
    source.apply(files, language)
    archive = zipfile.ZipFile(io.BytesIO(deployment(source)))
    seen = log + said + json.dumps(source.call("GET")) + source.server.stderr()
    seen += "".join(archive.read(name).decode("latin-1") for name in archive.namelist())
    assert PASSWORD not in seen and base64.b64encode(LOGIN.encode()).decode() not in seen
