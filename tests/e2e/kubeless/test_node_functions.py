"""Kubeless's Node.js functions through the whole of hearth: replies, dependencies and TypeScript."""

import json

import pytest
from harness import wait_until
from harness.kubeless import Home, deployment, function
from harness.origin import Origin, tarball

TYPESCRIPT = """
    type Event = { data: { fail?: boolean }; extensions: { response: any } };

    export const handle = async ({ data, extensions }: Event): Promise<string> => {
      if (data.fail) throw new RangeError("boom");
      extensions.response.status(403).set("X-Why", "no");
      return "forbidden";
    };
"""


@pytest.mark.both_backends
def test_typescript_is_bundled_and_dependencies_are_installed(home):
    package = {"package/package.json": '{"version": "1.0.0"}', "package/index.js": "exports.text = 'hello';"}
    files = {
        "src/api/user.ts": "import { text } from 'greeting'; export const get = (): string => text;",
        "greeting.tgz": tarball(package),
    }
    deps = json.dumps({"dependencies": {"greeting": "file:greeting.tgz"}})
    home.deploy(
        function("lone", "node", {"main.ts": TYPESCRIPT}),
        function("whole", "node", files, handler="src/api/user.get", deps=deps),
    )
    assert home.call("whole").text == "hello"
    reply = home.call("lone")
    assert (reply.status, reply.headers["x-why"], reply.text) == (403, "no", "forbidden")


def test_an_exception_is_a_500_that_any_origin_may_read_and_its_stack_names_the_typescript(home):
    home.deploy(function("it", "node", {"src/main.ts": TYPESCRIPT}, handler="src/main.handle"))
    reply = home.call("it", "POST", body=b'{"fail": true}', headers={"Content-Type": "application/json"})
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (500, "*")
    assert "boom" not in reply.text
    wait_until(lambda: "RangeError: boom (src/main.ts, line 4)" in home.server.logs("it", home.name))


def test_a_compile_error_is_in_the_status(home):
    ready = home.outcome(function("it", "node", {"main.ts": "// a\nconst a: = 1;"}))
    assert (ready["status"], ready["reason"]) == ("False", "BuildFailed")
    assert "main.ts:2:10: error: " in home.get("Function", "it")["status"]["buildlog"]


def test_the_function_s_variables_choose_its_registry(make_server):
    with Origin() as registry:
        registry.publish_module("greeting", "1.0.0", "module.exports = 'hello';")
        home = Home(make_server("--host-port", str(registry.server_address[1])), "own")
        own = deployment(env=[{"name": "NPM_REGISTRY", "value": f"{registry.url}/npm"}])
        code, deps = "exports.handle = () => require('greeting');", '{"dependencies": {"greeting": "1"}}'
        home.deploy(function("it", "node", code, deps=deps, deployment=own))
    assert home.call("it").text == "hello"


def test_the_runtime_for_cloud_events_gets_one(home):
    code = "exports.handle = (event, context) => [event.eventID, event.data, context.runtime];"
    home.deploy(function("it", "nodejsCE8", code))
    reply = home.call("it", "POST", body=b"text", headers={"CE-EventID": "7", "Content-Type": "text/plain"})
    assert json.loads(reply.text) == ["7", "text", "nodejsCE8"]
