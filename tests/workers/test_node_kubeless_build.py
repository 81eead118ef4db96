"""The Node.js worker's default build for Kubeless: dependencies and TypeScript."""

import base64
import json
import subprocess

import pytest
from harness.origin import Origin
from harness.paths import write_files
from workers.frames import Kind
from workers.node_kubeless import NODE, SOURCE, KubelessWorker

LOGIN = "someone:a-long-password"
HANDLER = """
    interface Event {
      data: unknown;
    }

    export async function run(event: Event): Promise<string> {
      if (event.data === "throw") throw new RangeError("boom");
      return "OK";
    }
"""


@pytest.fixture
def registry():
    with Origin() as origin:
        origin.publish_module("greeting", "1.0.0", "module.exports = 'hello';")
        yield origin


@pytest.fixture
def build(kubeless_node_libraries, registry, tmp_path):
    """Runs the build as hearth does, with `registry` as the operator's."""

    def run(files, module="handler", **env):
        home = write_files(tmp_path / "home", {".npmrc": f"registry={registry.url}/npm\nfetch-retries=0"})
        own = {
            "PATH": f"{NODE.parent}:/usr/bin:/bin",
            "HOME": home,
            "SRC_PKG": write_files(tmp_path / "source", files),
            "DEPLOY_PKG": tmp_path / "result",
            "HEARTH_SOURCE": SOURCE,
            "HEARTH_LIBRARIES": kubeless_node_libraries.parent,
            "MOD_NAME": module,
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
        }
        command = ["sh", SOURCE / "kubeless/build/build.sh"]
        return subprocess.run(
            command, env=own | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return run


@pytest.fixture
def serve(build, kubeless_node_libraries, tmp_path):
    """Builds, and returns a worker that has loaded the result."""
    with KubelessWorker(kubeless_node_libraries, tmp_path) as worker:

        def build_and_load(files, module="handler", **env):
            built = build(files, module, **env)
            assert built.returncode == 0, built.stdout
            loaded = worker.load_handler(tmp_path / "result", f"{module}.run")
            assert loaded.kind == Kind.LOADED, loaded.text
            return worker

        yield build_and_load


def test_a_lone_typescript_file_needs_no_registry_and_its_stack_names_its_lines(serve, registry):
    worker = serve({"handler.ts": HANDLER})
    assert worker.fetch().text == "OK"
    failure = worker.fetch("/", "POST", body=b"throw").text
    assert failure.splitlines()[0] == "RangeError: boom (handler.ts, line 6)"
    assert "handler.js" not in failure
    assert not registry.hits


def test_development_dependencies_alone_need_no_registry(serve, registry):
    manifest = {"devDependencies": {"@tsconfig/node14": "*"}, "scripts": {"prepare": "false"}}
    settings = {"extends": "@tsconfig/node14/tsconfig.json"}
    files = {
        "handler.ts": HANDLER,
        "package.json": json.dumps(manifest),
        "tsconfig.json": json.dumps(settings),
    }
    assert serve(files).fetch().text == "OK"
    assert not registry.hits


def test_own_files_are_bundled_and_production_dependencies_installed(serve, registry, tmp_path):
    manifest = {
        "dependencies": {"greeting": "1.0.0"},
        "devDependencies": {"unpublished": "1.0.0"},
        "scripts": {"prepare": "false"},
    }
    files = {
        "package.json": json.dumps(manifest, indent=1),
        "tsconfig.json": '{"compilerOptions": {"baseUrl": "src", "paths": {"@lib/*": ["lib/*"]}}}',
        "src/lib/loud.ts": "export const loud = (text: string) => text.toUpperCase();",
        "src/lib/mark.ts": "export default '!';",
        "src/api/user.ts": """
            import type { Request } from "express";
            import greeting from "greeting";
            import { loud } from "@lib/loud";
            import mark from "lib/mark";
            export const run = () => loud(greeting) + mark;
        """,
    }
    assert serve(files, "src/api/user").fetch().text == "HELLO!"
    assert 'require("greeting")' in (tmp_path / "result/src/api/user.js").read_text()
    assert (tmp_path / "result/package.json").read_text() == files["package.json"]
    assert "/npm/unpublished" not in registry.hits


def test_a_package_of_es_modules_gets_one(serve):
    files = {"package.json": '{"type": "module"}', "src/a.ts": f"await null;\n{HANDLER}"}
    assert serve(files, "src/a").fetch().text == "OK"


def test_javascript_beside_typescript_is_kept(serve):
    assert serve({"handler.ts": HANDLER, "handler.js": "exports.run = () => 'mine';"}).fetch().text == "mine"


def test_a_build_that_starts_inside_the_only_folder_finds_the_handler(build, tmp_path):
    assert build({"api/user.ts": HANDLER}, "src/api/user").returncode == 0
    assert (tmp_path / "result/api/user.js").exists()


BROKEN = {
    "syntax": (
        {"handler.ts": "import './lib/a';", "lib/a.ts": "// a\nconst a: = 1;"},
        "lib/a.ts:2:10: error: ",
    ),
    "import": ({"handler.ts": "import './absent';"}, 'handler.ts:1:8: error: Could not resolve "./absent"'),
    "manifest": ({"package.json": "{"}, "package.json is not valid: "),
    "dependency": ({"package.json": '{"dependencies": {"absent": "1"}}'}, "npm could not install"),
}


@pytest.mark.parametrize(("files", "last_line"), BROKEN.values(), ids=BROKEN)
def test_an_error_fails_the_build_and_ends_its_log(build, files, last_line):
    built = build(files)
    assert built.returncode == 1
    assert built.stdout.splitlines()[-1].startswith(last_line)


@pytest.mark.parametrize("separator", [" ", "="])
def test_a_scope_has_its_own_registry_and_login(serve, separator):
    files = {
        "package.json": json.dumps({"dependencies": {"greeting": "1.0.0", "@own/name": "1.0.0"}}),
        "handler.js": "exports.run = () => `${require('greeting')} ${require('@own/name')}`;",
    }
    with Origin(LOGIN) as private:
        private.publish_module("@own/name", "1.0.0", "module.exports = 'you';")
        login = f"//{private.address}/npm/:_auth{separator}{base64.b64encode(LOGIN.encode()).decode()}"
        worker = serve(files, NPM_REGISTRY=f"{private.url}/npm/", NPM_SCOPE="@own", NPM_CONFIG_EXTRA=login)
    assert worker.fetch().text == "hello you"


def test_a_registry_with_no_scope_replaces_the_operator_s_and_peers_may_conflict(build, registry, tmp_path):
    files = {"package.json": json.dumps({"dependencies": {"greeting": "1.0.0", "plugin": "1.0.0"}})}
    with Origin() as own:
        own.publish_module("greeting", "1.0.0", "")
        own.publish_module("plugin", "1.0.0", "", peerDependencies={"greeting": "2"})
        built = build(files, NPM_REGISTRY=f"{own.url}/npm")
    assert built.returncode == 0, built.stdout
    assert (tmp_path / "result/node_modules/plugin").is_dir()
    assert not registry.hits
