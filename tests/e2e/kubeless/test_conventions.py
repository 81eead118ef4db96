"""What the workers for Python and Node.js have in common, from the Function to the caller."""

import json
import secrets

import pytest
from harness import PATIENCE, manifests, node, wait_until, web
from harness.kubeless import MODULES, RUNTIMES, Home, deployment, function, http_trigger, returning
from harness.origin import Origin

HANDLERS = {
    "python": """
        import os
        import bottle
        from greetings import greet

        def get(event, context):
            request = event.pop("extensions")["request"]
            if request.query.name == "stranger":
                return bottle.HTTPResponse({"error": "no"}, 403, {"X-Why": "unknown"})
            return {
                "text": greet(request.query.get("name")),
                "is_real": isinstance(request, bottle.BaseRequest),
                "event": event | {"data": repr(event["data"])},
                "context": context,
                "variables": dict(os.environ),
            }
    """,
    "node": """
        const { IncomingMessage } = require("node:http");
        const { greet } = require("./greetings");

        exports.get = async ({ extensions: { request, response }, ...event }, context) => {
          if (request.query.name === "stranger") {
            response.status(403).set("X-Why", "unknown");
            return { error: "no" };
          }
          // Express 5 has no `param`.
          const is_real = request.param("name") === request.query.name && request instanceof IncomingMessage;
          return { text: greet(request.query.name), is_real, event, context, variables: { ...process.env } };
        };
    """,
}
GREETINGS = {
    "python": "def greet(name):\n    return 'hello ' + name.title()",
    "node": "exports.greet = (name) =>\n  'hello ' + name[0].toUpperCase() + name.slice(1);",
}
SUFFIXES = {"python": "py", "node": "js"}
# With a gate in its query, it tells the gate and then computes for ever.
STUCK = {
    "python": """
        import signal, socket

        def handle(event, context):
            query = event["extensions"]["request"].query
            if query.gate:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                connection = socket.create_connection((query.host, int(query.port)))
                connection.sendall(f"{query.gate} stuck\\n".encode())
                while True:
                    pass
            return "well"
    """,
    "node": """
        exports.handle = async (event) => {
          const { gate, host, port } = event.extensions.request.query;
          if (!gate) return "well";
          const connection = require("node:net").connect(port, host);
          await new Promise((sent) => connection.write(`${gate} stuck\\n`, sent));
          for (;;);
        };
    """,
}
# Kubeless's server for Node.js adds it to every reply, and the one for Python to none.
ALLOWED_ORIGIN = {"python": None, "node": "*"}

# Not `language`, of which a test on a cluster takes only one.
each_worker = pytest.mark.parametrize("family", MODULES)


@pytest.fixture(scope="module")
def users(server):
    """Has a Function named after each language, with its handler in a subfolder, and a trigger for it."""

    def user(family: str) -> dict:
        sources = {"user": HANDLERS[family], "greetings": GREETINGS[family]}
        files = {f"src/api/{stem}.{SUFFIXES[family]}": text for stem, text in sources.items()}
        own = deployment(env=manifests.variables(WORD="own"))
        return function(family, family, files, handler="src/api/user.get", timeout="90", deployment=own)

    with Home(server, f"conventions-{secrets.token_hex(2)}") as home:
        home.deploy(*map(user, MODULES), *(http_trigger(it, path=f"{home.name}/{it}") for it in MODULES))
        yield home


@pytest.mark.both_backends
@each_worker
def test_a_handler_gets_the_event_the_context_and_the_variables(users, family, pytestconfig):
    about = {"event-id": "7", "event-type": "a/b", "event-time": "now", "event-namespace": "cli.kubeless.io"}
    headers = about | {"Content-Type": "application/json"}
    reply = web.request(f"{users.url(family)}/a/b?name=ann", "POST", body=b"[1]", headers=headers)
    assert reply.status == 200, reply
    assert reply.headers["Access-Control-Allow-Origin"] == ALLOWED_ORIGIN[family]

    seen, runtime = reply.json(), RUNTIMES[family]
    variables = seen.pop("variables")
    assert seen == {
        "text": "hello Ann",
        "is_real": True,
        "event": about | {"data": {"python": "[1]", "node": [1]}[family]},
        "context": {"function-name": "get", "timeout": 90, "runtime": runtime, "memory-limit": "0"},
    }
    expected = {"MOD_NAME": "src/api/user", "FUNC_HANDLER": "get", "FUNC_PORT": "8080", "FUNC_TIMEOUT": "90"}
    expected |= {"FUNC_RUNTIME": runtime, "FUNC_MEMORY_LIMIT": "0", "KUBELESS_INSTALL_VOLUME": "/kubeless"}
    assert variables.items() >= (expected | {"WORD": "own"}).items()
    if pytestconfig.option.cluster:
        # Variables alone leave a Function in the pool's pods.
        pods = wait_until(lambda: users.server.within(users.name).pods(f"function={family}"))
        assert all(pod.name.startswith(f"kubeless-{family}-") for pod in pods)


@pytest.mark.both_backends
@each_worker
def test_a_handler_chooses_its_status_and_an_exception_is_no_200(users, family):
    url = f"{users.server.gateway}/{users.name}/{family}"
    refused = web.request(f"{url}?name=stranger")
    assert (refused.status, refused.headers["X-Why"], refused.json()) == (403, "unknown", {"error": "no"})

    failed = web.request(url)
    assert (failed.status, failed.reason) == (500, "function_error") and "Error" not in failed.text
    assert failed.headers["Access-Control-Allow-Origin"] == ALLOWED_ORIGIN[family]
    wait_until(lambda: f"(src/api/greetings.{SUFFIXES[family]}, line 2)" in users.log(family))


@pytest.mark.both_backends
@each_worker
def test_health_and_metrics_are_answered_beside_the_handler(users, family):
    url, label = users.url(family), {"python": "PATCH", "node": "src/api/user-PATCH"}[family]
    assert web.get(f"{url}/healthz").text == "OK"
    assert [web.request(f"{url}?{query}", "PATCH").status for query in ("name=a", "")] == [200, 500]
    metrics = web.get(f"{url}/metrics").text
    for name, value in (("calls_total", 2), ("failures_total", 1), ("duration_seconds_count", 2)):
        assert f'function_{name}{{method="{label}"}} {value}' in metrics


def test_only_node_answers_a_preflight(users):
    asked = {"Origin": "http://a.example", "Access-Control-Request-Method": "PUT"}
    allowed = users.call("node", "OPTIONS", headers=asked | {"Access-Control-Request-Headers": "x-a"})
    values = [allowed.headers[f"Access-Control-Allow-{it}"] for it in ("Origin", "Methods", "Headers")]
    assert (allowed.status, values) == (200, ["*", "PUT", "x-a"])
    assert users.call("python", "OPTIONS", headers=asked).status == 405


@pytest.mark.both_backends
@each_worker
def test_the_status_says_what_an_old_version_runs_on(users, family):
    message = users.verdict("Function", family)["message"]
    assert f"{RUNTIMES[family]} runs on " in message
    assert {"python": "Python", "node": "Node.js"}[family] in message


@pytest.mark.both_backends
def test_a_call_that_times_out_gets_408_and_its_process_is_ended(home, gate, language):
    home.deploy(function("slow", language, STUCK[language], timeout="2"))
    reply = web.request(f"{home.url('slow')}?{gate.query}")
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (408, ALLOWED_ORIGIN[language])
    connection = gate.arrival().connection
    connection.settimeout(PATIENCE)
    assert connection.recv(1) == b""
    assert home.call("slow").text == "well"


@pytest.mark.parametrize(
    ("family", "code", "error"),
    [
        ("python", "import absent", "ModuleNotFoundError: No module named 'absent' (main.py, line 1)"),
        ("python", "def handel(a, b): pass", "main.py has no function 'handle'; it defines handel"),
        ("node", "require('absent');", "Cannot find module 'absent' (main.js, line 1)"),
        ("node", "exports.handel = () => 1;", 'exports no function named "handle"; it exports: handel'),
    ],
    ids=["python-import", "python-name", "node-import", "node-name"],
)
def test_a_failed_load_shows_the_runtime_s_own_error(users, name, family, code, error):
    ready = users.outcome(function(name, family, code))
    assert (ready["status"], ready["reason"]) == ("False", "LoadFailed")
    assert error in ready["message"]


def test_without_mounts_a_variable_leads_to_the_code(make_server):
    home = Home(make_server("--isolation=landlock"), "own")
    code = returning("python", "open(os.environ['KUBELESS_INSTALL_VOLUME'] + '/word').read()")
    home.deploy(function("it", "python", {"main.py": code, "word": "found"}))
    assert home.call("it").text == "found"


@pytest.mark.both_backends
def test_a_function_s_variables_choose_where_its_dependencies_come_from(request, make_server):
    is_cluster = request.config.option.cluster
    with Origin(host=node.ADDRESS) if is_cluster else Origin() as origin:
        origin.publish_wheel("greeting", "1.0", "TEXT = 'from a wheel'")
        origin.publish_module("@acme/greeting", "1.0.0", "module.exports = 'from a module';")
        if is_cluster:
            home = request.getfixturevalue("home")
        else:
            home = Home(make_server(f"--host-port={origin.server_address[1]}"), "own")

        def variables(**values: str) -> dict:
            return deployment(env=manifests.variables(no_proxy=origin.server_address[0], **values))

        home.deploy(
            function(
                "python",
                "python",
                returning("python", "__import__('greeting').TEXT"),
                # As in Kubeless's tutorial. Python has a module of that name too.
                handler="test.handle",
                deps="greeting==1.0",
                deployment=variables(PIP_INDEX_URL=f"{origin.url}/pip", PIP_TRUSTED_HOST=origin.address),
            ),
            function(
                "node",
                "node",
                {"src/it.ts": "import text from '@acme/greeting'; export const get = (): string => text;"},
                handler="src/it.get",
                deps=json.dumps({"dependencies": {"@acme/greeting": "1"}}),
                deployment=variables(NPM_REGISTRY=f"{origin.url}/npm", NPM_SCOPE="@acme"),
            ),
        )
    assert [home.call(it).text for it in MODULES] == ["from a wheel", "from a module"]
