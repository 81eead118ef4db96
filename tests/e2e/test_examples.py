"""Every folder in examples/ works as a newcomer would try it."""

import json

from harness import REPOSITORY, apps, wait_until, web
from harness.origin import Origin
from harness.server import COMMAND_TIMEOUT

EXAMPLES = REPOSITORY / "examples"


def test_every_example_has_a_test_here():
    untested = [it.name for it in EXAMPLES.iterdir() if it.is_dir() and f"test_{it.name}" not in globals()]
    assert untested == []


def test_hello(make_server):
    server = make_server(EXAMPLES / "hello")
    wait_until(lambda: server.stdout().endswith("\n") or "error" in server.stderr(), COMMAND_TIMEOUT)
    assert server.stdout() == f"{server.gateway}/hello\n"
    assert web.get(server.stdout().strip()).text == "Hello, world!\n"
    assert web.get(f"{server.gateway}/hello?name=Ada").text == "Hello, Ada!\n"


def test_echo(make_server):
    url = make_server().deploy(EXAMPLES / "echo")
    body, headers = json.dumps({"a": 1}).encode(), {"Content-Type": "application/json"}
    reply = web.request(f"{url}/below?q=2", "PATCH", body=body, headers=headers)
    assert reply.json() == {"method": "PATCH", "path": "/below", "query": {"q": "2"}, "body": {"a": 1}}


def test_greeter(make_server):
    url = make_server().run("apply", EXAMPLES / "greeter").stdout.strip().format(name="Ada")
    assert web.get(url, headers={"X-Token": "example"}).text == "Good day, Ada!\n"
    assert web.request(url).status == 401


def test_specs(make_server):
    server = make_server(EXAMPLES / "specs")
    wait_until(lambda: server.stdout().count("\n") == 2 or "error" in server.stderr(), COMMAND_TIMEOUT)
    assert server.stdout() == f"{server.gateway}/clock\n{server.gateway}/words\n"
    assert web.get(f"{server.gateway}/clock").json()["now"].endswith("Z")
    assert web.request(f"{server.gateway}/words", "POST", body=b"to be, To go").json()["to"] == 2
    assert "0 errors, 0 warnings" in server.run("check", EXAMPLES / "specs").stdout


def test_render(make_server, python_libraries):
    with Origin() as index:
        index.publish_wheel("markdown", "3.7", "def markdown(text):\n    return f'<p>{text}</p>'\n")
        url = make_server(env=index.settings()).deploy(EXAMPLES / "render")
    assert web.request(url, "POST", body=b"Hi").text == "<p>Hi</p>\n"


def test_split(make_server):
    server = make_server()
    # An imported image is used as it is, so the tests' own stands in and no registry is asked.
    apps.load(server, "ghcr.io/knative/helloworld-go:latest")
    server.stop()
    server.args = [EXAMPLES / "split"]
    server.start()
    wait_until(lambda: server.stdout().count("\n") == 2 or "error" in server.stderr(), COMMAND_TIMEOUT)
    main, new = server.stdout().split()
    assert new == main.replace("//", "//new-")
    assert (web.get(main).status, web.get(new).status) == (200, 200)
    rows = [line.split() for line in server.run("describe", "split").stdout.splitlines()]
    assert ["80%", "split-old"] in rows


def test_todos(make_server):
    url = make_server().run("apply", EXAMPLES / "todos", "--stage", "prod").stdout.strip()
    added = web.request(url, "POST", body=b'{"do": "shop"}', headers={"Content-Type": "application/json"})
    assert (added.status, added.json()) == (201, {"stage": "prod", "todos": [{"do": "shop"}]})
    assert web.get(url).status == 200
